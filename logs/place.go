package logs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	fileMode   = 0o640
	folderMode = 0o755
	maxLinks   = 40
)

// A place is a name in an open folder. All work on log files goes through one,
// so that nobody can swap in a symlink between a check and its use.
type place struct {
	dir  int
	name string
	// magic marks a link under /proc to a pipe, which only the kernel can follow.
	magic bool
}

// locate resolves path, and makes its folders if asked to. Root follows another
// user's symlink only to what that user owns, or keeps in a folder of their own.
func locate(path string, create bool) (place, error) {
	links := 0
	// Most folders exist and are reached through no link, which takes one call.
	folder, name := filepath.Split(path)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if name != "" {
		if dir, err := unix.Openat2(unix.AT_FDCWD, folder, &how); err == nil {
			return place{dir: dir, name: name}.follow(&links)
		}
	}
	return walk(unix.AT_FDCWD, path, create, &links)
}

func walk(from int, path string, create bool, links *int) (place, error) {
	start := "."
	if strings.HasPrefix(path, "/") {
		start = "/"
	}
	p := place{dir: from, name: start}
	for name := range strings.FieldsFuncSeq(path+"/", func(r rune) bool { return r == '/' }) {
		dir, err := p.enter(create)
		if p.dir != from {
			p.close()
		}
		if err != nil {
			return place{}, err
		}
		if p, err = (place{dir: dir, name: name}).follow(links); err != nil {
			return place{}, err
		}
	}
	if p.dir == from {
		return place{}, unix.EISDIR
	}
	return p, nil
}

func (p place) enter(create bool) (int, error) {
	dir, err := p.open(unix.O_PATH | unix.O_DIRECTORY)
	if !create || !errors.Is(err, unix.ENOENT) {
		return dir, err
	}
	if err := unix.Mkdirat(p.dir, p.name, folderMode); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return p.enter(false)
}

// follow gives p up for where it leads, which is p unless it is a symlink.
func (p place) follow(links *int) (place, error) {
	if st, err := p.stat(); err != nil || st.Mode&unix.S_IFMT != unix.S_IFLNK {
		return p, nil
	}
	target, owner, err := p.readLink()
	if err == nil && p.leadsToPipe(target) {
		p.magic = true
		return p, nil
	}
	defer p.close()
	if err != nil {
		return place{}, err
	}
	if *links++; *links > maxLinks {
		return place{}, unix.ELOOP
	}
	to, err := walk(p.dir, target, false, links)
	if err == nil && owner != 0 && os.Geteuid() == 0 && !to.belongsTo(owner) {
		to.close()
		return place{}, fmt.Errorf("the symlink %q belongs to user %d and leads to %q, which does not", p.name, owner, target)
	}
	return to, err
}

// readLink takes the target and the owner from one and the same link.
func (p place) readLink() (target string, owner uint32, err error) {
	link, err := p.open(unix.O_PATH)
	if err != nil {
		return "", 0, err
	}
	defer unix.Close(link)
	var st unix.Stat_t
	if err := unix.Fstat(link, &st); err != nil {
		return "", 0, err
	}
	buf := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(link, "", buf)
	return string(buf[:max(n, 0)]), st.Uid, err
}

func (p place) leadsToPipe(target string) bool {
	var fs unix.Statfs_t
	return strings.HasPrefix(target, "pipe:") && unix.Fstatfs(p.dir, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}

func (p place) belongsTo(user uint32) bool {
	if p.magic {
		return false
	}
	if st, err := p.stat(); err == nil && st.Uid == user {
		return true
	}
	st, err := p.sibling(".").stat()
	return err == nil && st.Uid == user && p.name != ".."
}

func (p place) sibling(name string) place { return place{dir: p.dir, name: name} }

func (p place) stat() (st unix.Stat_t, err error) {
	err = unix.Fstatat(p.dir, p.name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st, err
}

// open never waits for the other end of a FIFO.
func (p place) open(flags int) (int, error) {
	if !p.magic {
		flags |= unix.O_NOFOLLOW
	}
	return unix.Openat(p.dir, p.name, flags|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, fileMode)
}

// openToAppend also asks to read: a file's last byte tells whether it ends in
// mid-line, and a FIFO then needs no reader yet.
func (p place) openToAppend() (int, error) {
	fd, err := p.open(unix.O_RDWR | unix.O_APPEND | unix.O_CREAT)
	if errors.Is(err, unix.EACCES) {
		return p.open(unix.O_WRONLY | unix.O_APPEND | unix.O_CREAT)
	}
	return fd, err
}

// errNotAFile says that a path is a device or FIFO, which keeps no history.
var errNotAFile = errors.New("not a regular file")

// openRegular leaves anything else unopened, as its other end would notice.
func (p place) openRegular(flags int) (*os.File, unix.Stat_t, error) {
	st, err := p.stat()
	if err != nil {
		return nil, st, err
	}
	if !regular(&st) {
		return nil, st, errNotAFile
	}
	fd, err := p.open(flags)
	if err != nil {
		return nil, st, err
	}
	return os.NewFile(uintptr(fd), p.name), st, nil
}

func (p place) remove() error { return unix.Unlinkat(p.dir, p.name, 0) }

func (p place) rename(name string) error { return unix.Renameat(p.dir, p.name, p.dir, name) }

func (p place) close() { unix.Close(p.dir) }

func regular(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFREG }

func checkWritable(path string) error {
	p, err := locate(path, true)
	if err != nil {
		return err
	}
	defer p.close()
	// Opening and closing a FIFO would end its reader.
	if st, err := p.stat(); err == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO {
		return unix.Faccessat(p.dir, p.name, unix.W_OK, 0)
	}
	fd, err := p.openToAppend()
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
