package ports

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/e2e"
	"github.com/pmgo/pmgo/internal/testenv"

	"github.com/pmgo/pmgo/internal/keeper/keepertest"
)

// shortDir is short enough for a socket, and open to other users.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "ports")
	if err = errors.Join(err, os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func path(name string) Address { return Address{Network: Unix, Path: name} }

func TestOnlyAStaleFileIsReplaced(t *testing.T) {
	t.Parallel()
	dir, worker := shortDir(t), openTable(t, keepertest.New(t)).User(1, 1, nil)
	stranger, err := net.ListenUnix(Unix, &net.UnixAddr{Name: dir + "/s"})
	if err = errors.Join(err, os.WriteFile(dir+"/data", []byte("precious"), 0o600)); err != nil {
		t.Fatal(err)
	}
	refuse(t, worker, path(dir+"/data"), unix.EADDRINUSE)
	refuse(t, worker, path(dir+"/s"), unix.EADDRINUSE)
	refuse(t, worker, path(dir+"/"+strings.Repeat("x", maxPath)), unix.ENAMETOOLONG)
	stranger.SetUnlinkOnClose(false)
	stranger.Close()
	s := acquire(t, worker, path(dir+"/s"))
	if !reaches(s, Unix, dir+"/s") {
		t.Error("the path does not lead to the socket")
	}
	worker.Release(s)
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != "data" {
		t.Errorf("the folder holds %v", left)
	}
}

func TestWorkerDeletesThePathBeforeListening(t *testing.T) {
	t.Parallel()
	table, a := openTable(t, keepertest.New(t)), path(shortDir(t)+"/s")
	s := acquire(t, table.User(1, 1, nil), a)
	os.Remove(a.Path)
	if acquire(t, table.User(1, 2, nil), a) != s || !reaches(s, Unix, a.Path) {
		t.Error("the first worker is cut off")
	}
	os.Remove(a.Path)
	os.Remove(spare(a.Path))
	if !reaches(acquire(t, table.User(1, 3, nil), a), Unix, a.Path) {
		t.Error("a lost file was not replaced")
	}
}

func TestShutDownUnixSocketIsReplaced(t *testing.T) {
	t.Parallel()
	table, a, notices := openTable(t, keepertest.New(t)), path(shortDir(t)+"/s"), make(chan string, 1)
	table.Notify(func(_ uint32, text string) { notices <- text })
	_ = unix.Shutdown(acquire(t, table.User(1, 1, nil), a).FD(), unix.SHUT_RD)
	if text := <-notices; !strings.Contains(text, "reload") || !reaches(acquire(t, table.User(1, 2, nil), a), Unix, a.Path) {
		t.Errorf("no new socket after %q", text)
	}
}

func TestPathsUnderAnotherUser(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	roots, theirs := shortDir(t), shortDir(t)
	if err := os.Chown(theirs, e2e.Nobody, e2e.Nobody); err != nil {
		t.Fatal(err)
	}
	worker := openTable(t, keepertest.New(t)).User(1, 1, &syscall.Credential{Uid: e2e.Nobody, Gid: e2e.Nobody})
	refuse(t, worker, path(roots+"/s"), unix.EACCES)
	acquire(t, worker, path(theirs+"/s"))
	if _, err := worker.Declare(path(roots + "/s")); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{roots, theirs} {
		var st unix.Stat_t
		if err := unix.Stat(dir+"/s", &st); err != nil || st.Uid != e2e.Nobody || st.Gid != e2e.Nobody {
			t.Errorf("%s/s belongs to %d:%d (%v)", dir, st.Uid, st.Gid, err)
		}
	}
}
