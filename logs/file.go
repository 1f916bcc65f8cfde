package logs

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fifoPatience is how long a FIFO or terminal may take to accept a batch before
// lines are dropped rather than the app held up.
const fifoPatience = time.Second

// A file is one log path, shared by all who write to it. Collector.mu guards
// users; the rest belongs to whoever has the turn.
type file struct {
	turn
	path  string
	users int

	out *os.File
	// problem is why out is nil after refresh.
	problem error
	// special is a FIFO, a device or the daemon's own output: it has no size,
	// and is neither rotated nor closed when idle.
	special bool
	inode   uint64
	size    int64
	used    bool
	// clock is the latest time in a cursor into it, or in an archive's name.
	clock time.Time
	// dated says that the clock has been held against the archives on disk.
	dated bool
	// retry is when to try again after a rotation failed.
	retry time.Time

	line openLine
	// A long line keeps other streams out until reserved, so as to stay whole.
	opened, reserved time.Time
	reserver         streamID
	behind           []*stream
	// saved says that the vault holds line.
	saved bool

	loss
}

// A loss counts dropped lines that have yet to be marked in their file.
type loss struct {
	dropped uint64
	cause   error
}

// An openLine is the unfinished line at the end of a file.
type openLine struct {
	// Stream may continue it.
	Stream streamID `json:"stream"`
	// End is what any other must write first; it is empty if no line is open.
	End string `json:"end"`
}

// refresh makes out the file that the path names now, whatever logrotate or a
// user has done to it since the last batch.
func (f *file) refresh() {
	f.used = true
	if f.out != nil && f.special {
		return
	}
	var st unix.Stat_t
	if f.out == nil || unix.Stat(f.path, &st) != nil || st.Ino != f.inode {
		f.close()
		if f.problem = f.open(&st); f.problem != nil || f.special {
			return
		}
	}
	if st.Ino == f.inode && st.Size == f.size {
		return
	}
	f.inode, f.size = st.Ino, st.Size
	last := []byte{'\n'}
	if f.size > 0 {
		_, _ = f.out.ReadAt(last, f.size-1)
	}
	if last[0] == '\n' {
		f.line = openLine{}
	} else if f.line.End == "" {
		f.line.End = "\n"
	}
}

// reopen is refresh for a file that may stay quiet, and so is not kept open.
func (f *file) reopen() {
	var st unix.Stat_t
	if unix.Stat(f.path, &st) == nil && (f.out == nil || st.Ino == f.inode) {
		return
	}
	if f.refresh(); !f.special {
		f.close()
	}
}

func (f *file) open(st *unix.Stat_t) error {
	fd, err := openLog(f.path)
	if err != nil {
		return err
	}
	if err := unix.Fstat(fd, st); err != nil {
		unix.Close(fd)
		return err
	}
	f.out = os.NewFile(uintptr(fd), f.path)
	if f.special = !regular(st) || ownDescriptor(f.path) != 0; f.special {
		f.inode, f.size = 0, 0
	}
	return nil
}

func openLog(path string) (int, error) {
	if fd := ownDescriptor(path); fd != 0 {
		return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	p, err := locate(path, true)
	if err != nil {
		return -1, err
	}
	defer p.close()
	return p.openToAppend()
}

func (f *file) close() {
	if f.out != nil {
		f.out.Close()
		f.out = nil
	}
}

// append writes as many whole lines of text as it can, and returns the rest.
func (f *file) append(text []byte) (rest []byte, err error) {
	if len(text) == 0 {
		return nil, nil
	}
	if f.out == nil {
		return text, f.problem
	}
	if f.special {
		wait := fifoPatience
		if f.cause != nil {
			wait = 100 * time.Microsecond
		}
		_ = f.out.SetWriteDeadline(time.Now().Add(wait))
	}
	n, err := f.out.Write(text)
	if err != nil {
		kept := len(wholeLines(text[:n]))
		if kept > 0 {
			f.line = openLine{}
		}
		if kept < n && (f.special || f.out.Truncate(f.size+int64(kept)) != nil) {
			f.line = openLine{End: "\n"}
		}
		n, err = kept, cause(err)
	}
	if !f.special {
		f.size += int64(n)
	}
	return text[n:], err
}

func cause(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("its reader is too slow")
	}
	if path, ok := errors.AsType[*os.PathError](err); ok {
		return path.Err
	}
	return err
}

// room is how many more bytes fit before the file is due to be rotated.
func (f *file) room(r Rotation, now time.Time) int64 {
	if r.MaxSize <= 0 || f.special || f.out == nil || now.Before(f.retry) {
		return 1 << 62
	}
	return r.MaxSize - f.size
}
