package store

import (
	"encoding/binary"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	pb "github.com/pmgo/pmgo/proto"
)

// MaxEvents is how many of the latest events are kept.
const MaxEvents = 10_000

// Filter selects events by their app and instance. Nil selects all.
type Filter func(app string, id int32) bool

// An eventKey is the event's number, instance and app, so that a search need
// decode only what it finds.
type eventKey []byte

func keyOf(number uint64, e *pb.Event) eventKey {
	key := binary.BigEndian.AppendUint64(nil, number)
	return append(binary.BigEndian.AppendUint32(key, uint32(e.Id)), e.App...)
}

func (k eventKey) number() uint64 { return binary.BigEndian.Uint64(k) }

func (k eventKey) passes(filter Filter) bool {
	return filter == nil || filter(string(k[12:]), int32(binary.BigEndian.Uint32(k[8:])))
}

// Append adds an event, which must not change. Events are numbered from 1.
func (s *Store) Append(event *pb.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastEvent++
	s.events = append(s.events[max(0, len(s.events)+1-MaxEvents):], event)
	if s.news != nil {
		close(s.news)
		s.news = nil
	}
	s.flushSoon()
}

// dropEvents forgets those up to a number, which are on disk. The caller holds s.mu.
func (s *Store) dropEvents(written uint64) {
	if unwritten := int(s.lastEvent - written); unwritten < len(s.events) {
		s.events = slices.Clone(s.events[len(s.events)-unwritten:])
	}
}

// News returns what the next Append will close.
func (s *Store) News() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.news == nil {
		s.news = make(chan struct{})
	}
	return s.news
}

// LastEvent is the latest event's number.
func (s *Store) LastEvent() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastEvent
}

// Events returns, oldest first, up to limit of the latest events that come
// after a number, and the number to go on from.
func (s *Store) Events(after uint64, limit int, filter Filter) (events []*pb.Event, last uint64) {
	s.mu.Lock()
	pending, last := s.events, s.lastEvent
	s.mu.Unlock()
	next := last
	for _, e := range slices.Backward(pending) {
		if next > after && len(events) < limit && (filter == nil || filter(e.App, e.Id)) {
			events = append(events, e)
		}
		next--
	}
	if db := s.db.Load(); db != nil && next > after && len(events) < limit {
		// An event that cannot be read is not worth failing a call for.
		_ = guard(func() error {
			return db.View(func(tx *bbolt.Tx) error {
				cursor := tx.Bucket(eventsBucket).Cursor()
				for key, data := cursor.Last(); key != nil && eventKey(key).number() > after && len(events) < limit; key, data = cursor.Prev() {
					if eventKey(key).number() > next || !eventKey(key).passes(filter) {
						continue
					}
					if e := new(pb.Event); proto.Unmarshal(data, e) == nil {
						events = append(events, e)
					}
				}
				return nil
			})
		})
	}
	slices.Reverse(events)
	return events, last
}

// putEvents writes events that end with number last, and drops the oldest.
func putEvents(tx *bbolt.Tx, events []*pb.Event, last uint64) error {
	bucket := tx.Bucket(eventsBucket)
	bucket.FillPercent = 1
	for i, e := range events {
		data, err := proto.Marshal(e)
		if err != nil {
			continue
		}
		if err := bucket.Put(keyOf(last-uint64(len(events)-1-i), e), data); err != nil {
			return err
		}
	}
	var old [][]byte
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && eventKey(key).number()+MaxEvents <= last; key, _ = cursor.Next() {
		old = append(old, key)
	}
	for _, key := range old {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
