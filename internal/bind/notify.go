package bind

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is struct seccomp_notif: a call that waits for its answer.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// injection is struct seccomp_notif_addfd.
type injection struct {
	id      uint64
	flags   uint32
	source  uint32
	target  uint32
	fdFlags uint32
}

// listener is the daemon's end of a filter.
type listener int

// errContinue answers a call by letting the kernel run it as it was made.
var errContinue = errors.New("continue")

func (l listener) ioctl(request uintptr, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// pending reports whether a call waits. receive ignores O_NONBLOCK, and would
// hold a thread otherwise.
func (l listener) pending() bool {
	for {
		probe := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
		// The kernel also reports a signal to this thread as POLLERR.
		if _, err := unix.Poll(probe, 0); err != unix.EINTR && probe[0].Revents != unix.POLLERR {
			return probe[0].Revents&unix.POLLIN != 0
		}
	}
}

func (l listener) receive() (n notification, err error) {
	err = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
	return n, err
}

// waiting reports whether the caller still waits, which proves that what was
// read under its thread id was really its own.
func (l listener) waiting(id uint64) bool {
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id)) == nil
}

// replace makes the caller's descriptor target a copy of source.
func (l listener) replace(id uint64, target, source int, closeOnExec bool) error {
	request := injection{id: id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(source), target: uint32(target)}
	if closeOnExec {
		request.fdFlags = unix.O_CLOEXEC
	}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}

// respond ends the call with success, or with the errno in the outcome. Any
// other outcome leaves the call to the kernel.
func (l listener) respond(id uint64, outcome error) {
	r := response{id: id}
	if errno, failed := errors.AsType[unix.Errno](outcome); failed {
		r.errno = -int32(errno)
	} else if outcome != nil {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // the caller may be gone
}
