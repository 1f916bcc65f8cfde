package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// WritePidFile makes this worker the one that its instance's pid file names.
func (w *Worker) WritePidFile() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return
	}
	path := w.record.PidFile
	err := writePid(path, w.Pid())
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		err = writePid(path, w.Pid())
	}
	if err != nil && w.job.Spec.PidFile != "" {
		w.job.Notice(fmt.Sprintf("cannot write the pid file: %v", err))
	}
}

// The folder may be the app's, so a link there must not lead root elsewhere,
// nor a FIFO hold it up.
const pidFileFlags = unix.O_NOFOLLOW | unix.O_NONBLOCK

func writePid(path string, pid int) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|pidFileFlags, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(strconv.Itoa(pid))
	return err
}

// removePidFile leaves alone a file that names a successor.
func (w *Worker) removePidFile() {
	fd, err := unix.Open(w.record.PidFile, unix.O_RDONLY|unix.O_CLOEXEC|pidFileFlags, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var text [16]byte
	if n, err := unix.Read(fd, text[:]); err == nil && string(text[:n]) == strconv.Itoa(w.Pid()) {
		_ = unix.Unlink(w.record.PidFile)
	}
}
