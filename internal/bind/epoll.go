package bind

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/proc"
)

// watch is the caller's socket as one of its epoll instances knows it. Netty
// and Asio register a socket before they bind it, and a registration stays
// with the socket, not with its number.
type watch struct {
	epoll int
	event unix.EpollEvent
}

func (c *caller) watches() []watch {
	var found []watch
	entries, _ := os.ReadDir(c.path("fd")) // a caller that is gone watches nothing
	for _, entry := range entries {
		if link, _ := os.Readlink(c.path("fd/" + entry.Name())); link != "anon_inode:[eventpoll]" {
			continue
		}
		epoll, _ := strconv.Atoi(entry.Name())
		info, _ := os.ReadFile(c.path("fdinfo/" + entry.Name()))
		for line := range strings.Lines(string(info)) {
			if strings.HasPrefix(line, "tfd:") && field(line, "tfd:", 10) == uint64(c.fd) && field(line, "ino:", 16) == c.inode {
				data := field(line, "data:", 16)
				event := unix.EpollEvent{Events: uint32(field(line, "events:", 16)), Fd: int32(data), Pad: int32(data >> 32)}
				found = append(found, watch{epoll, event})
			}
		}
	}
	return found
}

// rewatch registers the shared socket as the caller's own was. epoll files it
// under the number that it has in this process, which must be the caller's, so
// this takes a thread with a descriptor table of its own.
func (c *caller) rewatch(w watch, shared int) error {
	return proc.OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_FILES); err != nil {
			return err
		}
		epoll, err := c.borrow(w.epoll)
		if err != nil {
			return err
		}
		if epoll, err = unix.FcntlInt(uintptr(epoll), unix.F_DUPFD, c.fd+1); err != nil {
			return err
		}
		displaced, _ := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD, c.fd+1) // the number may be free
		// While any copy of the old socket is open, it would report a hangup.
		_ = controlAs(uintptr(epoll), unix.EPOLL_CTL_DEL, uintptr(c.copy), uintptr(c.fd), uintptr(displaced), nil)
		if errno := controlAs(uintptr(epoll), unix.EPOLL_CTL_ADD, uintptr(shared), uintptr(c.fd), uintptr(displaced), &w.event); errno != 0 {
			return errno
		}
		return nil
	})
}

// controlAs is epoll_ctl on fd under another number, which it then gives back.
// That may be the runtime's own, so no scheduler code may run in between.
//
//go:nosplit
//go:norace
func controlAs(epoll, op, fd, number, displaced uintptr, event *unix.EpollEvent) syscall.Errno {
	_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, fd, number, 0, 0, 0, 0) // fails if they are the same
	_, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_CTL, epoll, op, number, uintptr(unsafe.Pointer(event)), 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, displaced, number, 0, 0, 0, 0)
	return errno
}
