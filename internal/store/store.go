// Package store keeps the daemon's state in one bbolt file: a record for each
// app, the saved and set-aside lists, and the latest events.
//
// Writers never wait. What they hand over is written in one transaction with
// whatever else has come meanwhile, and is kept for another try if that fails.
package store

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	pb "github.com/pmgo/pmgo/proto"
)

const (
	// linger gathers the writes that nobody waits for.
	linger = 50 * time.Millisecond
	// retryPause follows a write that failed.
	retryPause = 2 * time.Second
)

var errEnding = errors.New("the daemon is ending")

// Store may be called from any goroutine.
type Store struct {
	path    string
	durable bool
	// db is nil until there is a file.
	db atomic.Pointer[bbolt.DB]
	// writing is held from taking a batch to its outcome, and comes before mu.
	writing sync.Mutex

	mu sync.Mutex
	// apps holds the records not yet written; nil deletes one.
	apps map[uint32]any
	// events are those not yet written, and end with number lastEvent.
	events    []*pb.Event
	lastEvent uint64
	news      chan struct{}
	waiters   []func(error)
	timer     *time.Timer
	due       time.Time
	err       error
	// sealed: the apps have been set aside, and no more are taken.
	killed, sealed, closed bool
}

// Open returns the store at path, with each app's JSON in the order of their ids.
// Unless durable, it need not survive a crash of the machine.
func Open(path string, durable bool) (s *Store, apps [][]byte, err error) {
	s = &Store{path: path, durable: durable, apps: map[uint32]any{}}
	if apps, err = s.load(); err != nil {
		return nil, nil, err
	}
	return s, apps, nil
}

// Put replaces an app's record, or with nil deletes it. The record must not change.
func (s *Store) Put(id uint32, record any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.sealed {
		s.apps[id] = record
		s.flushSoon()
	}
}

// Sync calls done, from another goroutine, once all that came before is on disk
// or has failed. After Close it never does.
func (s *Store) Sync(urgent bool, done func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if urgent && s.sealed {
		go done(errEnding)
		return
	}
	s.waiters = append(s.waiters, done)
	if urgent {
		s.flushIn(0)
	} else {
		s.flushSoon()
	}
}

// Err says why the last write failed, until one succeeds.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// HasRoom reports whether the last write succeeded, and the disk is not nearly full.
func (s *Store) HasRoom() bool {
	const plenty = 64 << 20
	var disk unix.Statfs_t
	return s.Err() == nil && unix.Statfs(filepath.Dir(s.path), &disk) == nil && disk.Bavail*uint64(disk.Bsize) >= plenty
}

// flushSoon is for what nobody waits for. The caller holds s.mu.
func (s *Store) flushSoon() {
	if s.err == nil {
		s.flushIn(linger)
	} else {
		s.flushIn(retryPause)
	}
}

// flushIn sees that a flush begins within d. The caller holds s.mu.
func (s *Store) flushIn(d time.Duration) {
	due := time.Now().Add(d)
	if s.closed || s.timer != nil && s.due.Before(due) {
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer, s.due = time.AfterFunc(d, func() { _ = s.flush(nil) }), due
}

// flush writes what is pending, and then in the same transaction runs also, if not nil.
func (s *Store) flush(also func(*bbolt.Tx) error) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return errEnding
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	apps, events, last, waiters := s.apps, s.events, s.lastEvent, s.waiters
	s.apps, s.waiters, s.timer = map[uint32]any{}, nil, nil
	s.mu.Unlock()

	if len(apps)+len(events) > 0 || also != nil {
		err = s.update(func(tx *bbolt.Tx) error {
			if err := errors.Join(putApps(tx, apps), putEvents(tx, events, last)); err != nil || also == nil {
				return err
			}
			return also(tx)
		})
	}

	s.mu.Lock()
	if s.err = err; err == nil {
		s.dropEvents(last)
	} else {
		for id, record := range apps {
			if _, newer := s.apps[id]; !newer {
				s.apps[id] = record
			}
		}
		s.flushSoon()
	}
	s.mu.Unlock()
	for _, done := range waiters {
		done(err)
	}
	return err
}

func putApps(tx *bbolt.Tx, apps map[uint32]any) error {
	bucket := tx.Bucket(appsBucket)
	for id, record := range apps {
		if record == nil {
			if err := bucket.Delete(appKey(id)); err != nil {
				return err
			}
			continue
		}
		data, err := json.Marshal(record)
		if err == nil {
			err = errors.Join(bucket.Put(appKey(id), data), tx.Bucket(metaBucket).Delete(killedKey))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close writes what is pending, if it can.
func (s *Store) Close() {
	_ = s.flush(nil)
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	if db := s.db.Load(); db != nil {
		db.Close()
	}
}
