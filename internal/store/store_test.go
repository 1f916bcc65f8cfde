package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

func open(t *testing.T, path string) (*Store, string) {
	t.Helper()
	s, apps, err := Open(path, false)
	testenv.Check(t, err)
	t.Cleanup(s.Close)
	return s, string(bytes.Join(apps, []byte(" ")))
}

func synced(s *Store) error {
	done := make(chan error)
	s.Sync(true, func(err error) { done <- err })
	return <-done
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "pmgo.db") }

func TestAppsComeBackInOrder(t *testing.T) {
	path := newPath(t)
	s, _ := open(t, path)
	s.Put(300, "c")
	s.Put(2, "old")
	s.Put(1, "a")
	testenv.Check(t, synced(s))
	s.Put(2, "b")
	s.Put(1, nil)
	s.Close()
	if _, apps := open(t, path); apps != `"b" "c"` {
		t.Errorf("the apps are %s", apps)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v", info.Mode())
	}
}

func TestFailedWriteIsKeptForTheNext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "late", "pmgo.db")
	s, _ := open(t, path)
	s.Put(1, "a")
	s.Put(2, "undone")
	if err := synced(s); !errors.Is(err, os.ErrNotExist) || s.Err() == nil || s.SetAside([]any{"a"}) == nil {
		t.Fatalf("a write to no folder gives %v", err)
	}
	s.Put(2, nil)
	testenv.Check(t, os.Mkdir(filepath.Dir(path), 0o700))
	testenv.Check(t, errors.Join(synced(s), s.Err()))
	s.Close()
	if _, apps := open(t, path); apps != `"a"` {
		t.Errorf("the apps are %s", apps)
	}
}

func TestSetAside(t *testing.T) {
	path := newPath(t)
	s, _ := open(t, path)
	s.Put(1, "a")
	testenv.Check(t, s.SetAside([]any{"a"}))
	if s.Put(1, "stopping"); synced(s) == nil {
		t.Error("a write that was dropped counts as done")
	}
	s.Close()

	s, apps := open(t, path)
	testenv.Check(t, s.SetAside(nil))
	if aside, _ := s.List(Aside); apps != "" || !s.Killed() || len(aside.Apps) != 1 {
		t.Fatalf("the apps are %q, with %q aside", apps, aside.Apps)
	}
	s.Close()

	// Apps that the user has since started and deleted must not bring it back at boot.
	s, _ = open(t, path)
	s.Put(1, "b")
	testenv.Check(t, synced(s))
	s.Put(1, nil)
	s.Close()
	if s, _ = open(t, path); s.Killed() {
		t.Error("the store still counts as killed")
	}
}

func TestEventsMatchAPlainList(t *testing.T) {
	random, path := rand.New(rand.NewPCG(1, 0)), newPath(t)
	s, _ := open(t, path)
	var all []*pb.Event
	for len(all) < 2*MaxEvents {
		for range random.IntN(800) {
			all = append(all, &pb.Event{Time: int64(len(all) + 1), App: fmt.Sprint(random.IntN(9)), Id: int32(random.IntN(3) - 1)})
			s.Append(all[len(all)-1])
		}
		switch random.IntN(4) {
		case 0:
			testenv.Check(t, synced(s))
		case 1:
			s.Close()
			s, _ = open(t, path)
		}
		after, limit := len(all)-random.IntN(min(len(all), MaxEvents)+1), random.IntN(300)
		want := slices.DeleteFunc(slices.Clone(all[after:]), func(e *pb.Event) bool { return e.App != "3" || e.Id != -1 })
		got, last := s.Events(uint64(after), limit, func(app string, id int32) bool { return app == "3" && id == -1 })
		if want = want[max(0, len(want)-limit):]; int(last) != len(all) || !slices.EqualFunc(got, want, func(a, b *pb.Event) bool { return a.Time == b.Time }) {
			t.Fatalf("%d after %d of %d gives %d events, want %d", limit, after, len(all), len(got), len(want))
		}
	}
	testenv.Check(t, synced(s))
	if kept, _ := s.Events(0, len(all), nil); len(kept) != MaxEvents {
		t.Errorf("%d events are kept", len(kept))
	}
}

func TestUnreadableFileIsRefusedAndLeftAlone(t *testing.T) {
	path := newPath(t)
	s, _ := open(t, path)
	for id := range uint32(200) {
		s.Put(id, strings.Repeat("x", 500))
	}
	s.Close()
	whole, err := os.ReadFile(path)
	testenv.Check(t, err)
	db, err := bbolt.Open(path, 0o600, nil)
	testenv.Check(t, err)
	testenv.Check(t, errors.Join(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("99")) }), db.Close()))
	newer, err := os.ReadFile(path)
	testenv.Check(t, err)

	metas := 2 * os.Getpagesize()
	for name, c := range map[string]struct {
		file  []byte
		cause string
	}{
		"empty":        {nil, "damaged"},
		"text":         {bytes.Repeat([]byte("text"), 9000), "damaged"},
		"cut short":    {whole[:3*metas], "damaged"},
		"zeroed pages": {append(slices.Clone(whole[:metas]), make([]byte, len(whole)-metas)...), "damaged"},
		"newer":        {newer, `format "99"`},
	} {
		path := newPath(t)
		testenv.Check(t, os.WriteFile(path, c.file, 0o600))
		if _, _, err := Open(path, true); err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gives %v", name, err)
		}
		if now, _ := os.ReadFile(path); !bytes.Equal(now, c.file) {
			t.Errorf("%s was changed", name)
		}
	}
}
