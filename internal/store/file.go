package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// format changes when an older pmgo could misread the file.
const format = "1"

// The file's layout.
var (
	// metaBucket holds formatKey, killedKey, and the lists under their names.
	metaBucket = []byte("meta")
	// appsBucket maps an app's id, in four big-endian bytes, to its JSON.
	appsBucket = []byte("apps")
	// eventsBucket maps an eventKey to a protobuf Event.
	eventsBucket = []byte("events")

	formatKey = []byte("format")
	// killedKey is there from SetAside until the next app is put.
	killedKey = []byte("killed")
)

func appKey(id uint32) []byte { return binary.BigEndian.AppendUint32(nil, id) }

// Damaged is the error for a store that cannot be read.
func Damaged(path string, cause error) error {
	return fmt.Errorf("cannot read the store %q: it is damaged (%w); restore it from a backup, or move it away to start with no apps", path, cause)
}

func openFile(path string, noSync bool) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 5 * time.Second, NoSync: noSync, NoGrowSync: noSync})
}

// guard turns bbolt's panics and faults on a damaged file into errors.
func guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return do()
}

// load opens the file, if there is one. It writes nothing.
func (s *Store) load() (apps [][]byte, err error) {
	switch info, err := os.Stat(s.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && info.Size() == 0:
		return nil, Damaged(s.path, errors.New("it is empty"))
	}
	var found string
	err = guard(func() error {
		db, err := openFile(s.path, !s.durable)
		if err != nil {
			return err
		}
		s.db.Store(db)
		return db.View(func(tx *bbolt.Tx) error {
			meta := tx.Bucket(metaBucket)
			if meta == nil {
				return errors.New("it is not pmgo's")
			}
			if found = string(meta.Get(formatKey)); found != format {
				return nil
			}
			s.killed = meta.Get(killedKey) != nil
			if key, _ := tx.Bucket(eventsBucket).Cursor().Last(); key != nil {
				s.lastEvent = eventKey(key).number()
			}
			return tx.Bucket(appsBucket).ForEach(func(_, data []byte) error {
				apps = append(apps, bytes.Clone(data))
				return nil
			})
		})
	})
	if db := s.db.Load(); db != nil && (err != nil || found != format) {
		db.Close()
	}
	_, unopened := errors.AsType[*fs.PathError](err)
	switch {
	case unopened, errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("cannot open the store %q: %w", s.path, err)
	case err != nil:
		return nil, Damaged(s.path, err)
	case found != format:
		return nil, fmt.Errorf("cannot read the store %q: it has format %q, and this pmgo knows only %q; run the newer pmgo that wrote it", s.path, found, format)
	}
	return apps, nil
}

// update runs one transaction. The first makes the file.
func (s *Store) update(write func(*bbolt.Tx) error) error {
	err := guard(func() error {
		if db := s.db.Load(); db != nil {
			return db.Update(write)
		}
		return s.create(write)
	})
	if err != nil {
		return fmt.Errorf("%q cannot be written: %w", s.path, err)
	}
	return nil
}

// create gives the file its name only once it is whole, so a crash or a full
// disk leaves none that looks damaged.
func (s *Store) create(write func(*bbolt.Tx) error) (err error) {
	draft := s.path + ".new"
	_ = os.Remove(draft)
	defer os.Remove(draft)
	db, err := openFile(draft, true)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, appsBucket, eventsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return errors.Join(tx.Bucket(metaBucket).Put(formatKey, []byte(format)), write(tx))
	})
	if err == nil && s.durable {
		err = db.Sync()
	}
	if err == nil {
		err = os.Rename(draft, s.path)
	}
	if err != nil {
		db.Close()
		return err
	}
	db.NoSync, db.NoGrowSync = !s.durable, !s.durable
	if s.db.Store(db); !s.durable {
		return nil
	}
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
