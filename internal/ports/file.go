package ports

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// fileID tells a socket's own file from whatever later takes its path.
type fileID struct {
	Device uint64 `json:"device"`
	Inode  uint64 `json:"inode"`
}

func identify(path string) fileID {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return fileID{}
	}
	return fileID{st.Dev, st.Ino}
}

// spare names a second link to a socket's file. Many servers delete their
// path before they listen, which would cut off every other worker for good.
func spare(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".pmgo")
}

// bindPath binds fd to a Unix address, in place of a file that nobody serves.
func bindPath(fd int, a Address) (fileID, error) {
	if len(a.Path) > maxPath {
		return fileID{}, fmt.Errorf("%w (at most %d bytes)", unix.ENAMETOOLONG, maxPath)
	}
	if a.isFile() && stale(a) {
		_ = unix.Unlink(a.Path) // bind reports a file that stays
	}
	if err := unix.Bind(fd, a.sockaddr(unix.AF_UNIX)); err != nil || !a.isFile() {
		return fileID{}, err
	}
	if identify(spare(a.Path)) != (fileID{}) {
		_ = unix.Unlink(spare(a.Path))
	}
	_ = unix.Link(a.Path, spare(a.Path)) // without it, a deleted path gets a new socket
	return identify(a.Path), nil
}

func stale(a Address) bool {
	if identify(a.Path) == (fileID{}) {
		return false
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return errors.Is(unix.Connect(fd, a.sockaddr(unix.AF_UNIX)), unix.ECONNREFUSED)
}

// relink puts a deleted path back, and reports whether it leads to the socket.
func (s *Socket) relink() bool {
	path := s.record.Asked.Path
	if identify(spare(path)) == s.record.File {
		_ = unix.Link(spare(path), path) // fails when the path is still there
	}
	return identify(path) == s.record.File
}

// OpenToAll lets every user read or write the socket's file, if it has one.
func (s *Socket) OpenToAll(read, write bool) {
	// By descriptor, or a worker could swap the path for a link to any file.
	fd, err := unix.Open(s.record.Asked.Path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || (fileID{st.Dev, st.Ino}) != s.record.File {
		return
	}
	if read {
		st.Mode |= 0o444
	}
	if write {
		st.Mode |= 0o222
	}
	_ = unix.Chmod(fmt.Sprintf("/proc/self/fd/%d", fd), st.Mode&0o777) // it is ours, or we are root
}

func (s *Socket) removeFiles() {
	path := s.record.Asked.Path
	for _, name := range []string{path, spare(path)} {
		if identify(name) == s.record.File {
			_ = unix.Unlink(name) // the next bind removes a stale file
		}
	}
}

// actAs runs do with another user's rights over files, so that the kernel
// decides what that user may create or remove, and the files are theirs.
func actAs(cred *syscall.Credential, do func() error) error {
	if cred == nil || os.Geteuid() != 0 {
		return do()
	}
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	groups := make([]int, len(cred.Groups))
	for i, group := range cred.Groups {
		groups[i] = int(group)
	}
	// Unlike their namesakes in package syscall, these change one thread only.
	become := func(uid, gid int, groups []int) error {
		return errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err = become(int(cred.Uid), int(cred.Gid), groups); err == nil {
		err = do()
	}
	if undo := become(0, os.Getegid(), own); undo != nil {
		return undo
	}
	return err
}
