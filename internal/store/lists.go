package store

import (
	"encoding/json"
	"errors"
	"time"

	"go.etcd.io/bbolt"
)

// ListName names a copy of the apps.
type ListName string

// Saved is the user's copy, and Aside the apps as they stood at the last kill.
const (
	Saved ListName = "saved"
	Aside ListName = "aside"
)

// List is a copy of the apps. Its time is zero if there is none.
type List struct {
	Time time.Time
	Apps [][]byte
}

type storedList[App any] struct {
	Time time.Time `json:"time"`
	Apps []App     `json:"apps"`
}

// List reads a copy.
func (s *Store) List(name ListName) (list List, err error) {
	db := s.db.Load()
	if db == nil {
		return list, nil
	}
	var stored storedList[json.RawMessage]
	err = guard(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			if data := tx.Bucket(metaBucket).Get([]byte(name)); data != nil {
				return json.Unmarshal(data, &stored)
			}
			return nil
		})
	})
	if err != nil {
		return list, Damaged(s.path, err)
	}
	list.Time = stored.Time
	for _, data := range stored.Apps {
		list.Apps = append(list.Apps, data)
	}
	return list, nil
}

func putList(tx *bbolt.Tx, name ListName, records []any) error {
	data, err := json.Marshal(storedList[any]{time.Now(), records})
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put([]byte(name), data)
}

// SaveList replaces the Saved list.
func (s *Store) SaveList(records []any) error {
	return s.flush(func(tx *bbolt.Tx) error { return putList(tx, Saved, records) })
}

// ForgetSaved deletes the Saved list.
func (s *Store) ForgetSaved() error {
	return s.flush(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Delete([]byte(Saved)) })
}

// SetAside moves the apps to the Aside list, and takes no more of them. With
// none, the list stays as it was.
func (s *Store) SetAside(records []any) error {
	s.seal(true)
	if len(records) == 0 {
		return nil
	}
	err := s.flush(func(tx *bbolt.Tx) error {
		deleted := tx.DeleteBucket(appsBucket)
		_, created := tx.CreateBucket(appsBucket)
		return errors.Join(deleted, created, putList(tx, Aside, records), tx.Bucket(metaBucket).Put(killedKey, []byte{1}))
	})
	s.seal(err == nil)
	return err
}

func (s *Store) seal(sealed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = sealed
}

// Killed reports whether, at Open, no app had been put since the last SetAside.
func (s *Store) Killed() bool { return s.killed }
