package proc

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// maxFDs is how many descriptors one message can carry (SCM_MAX_FD).
const maxFDs = 253

// forker is a thread with a descriptor table of its own, which is nearly empty.
// A fork copies the table and exec closes it all again, so from any other
// thread a start would cost more for every app that runs already.
type forker struct {
	// socket takes a child's descriptors to the thread, and jobs what it should
	// do with them.
	socket int
	jobs   chan func(fds []int, err error)
}

func newForker() (*forker, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	f := &forker{socket: pair[0], jobs: make(chan func([]int, error), 1)}
	go OnSpareThread(func() error { //nolint:errcheck // it never returns
		shedDescriptors(pair[1])
		for {
			fds, err := receiveFDs(pair[1])
			(<-f.jobs)(fds, err)
		}
	})
	return f, nil
}

// fork is for one goroutine at a time.
func (f *forker) fork(c Command) (pid int, err error) {
	if c.FromThisThread || len(c.FDs) > maxFDs {
		return c.fork()
	}
	if err := unix.Sendmsg(f.socket, []byte{0}, unix.UnixRights(c.FDs...), nil, 0); err != nil {
		return 0, err
	}
	done := make(chan struct{})
	f.jobs <- func(fds []int, lost error) {
		defer close(done)
		if c.FDs, err = fds, lost; err == nil {
			pid, err = c.fork()
		}
		for _, fd := range fds {
			unix.Close(fd)
		}
	}
	<-done
	return pid, err
}

func receiveFDs(socket int) (fds []int, err error) {
	control := make([]byte, unix.CmsgSpace(4*maxFDs))
	var size, flags int
	for err = unix.EINTR; err == unix.EINTR; { //nolint:errorlint // a bare errno
		_, size, flags, _, err = unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	}
	if headers, _ := unix.ParseSocketControlMessage(control[:size]); len(headers) > 0 {
		fds, _ = unix.ParseUnixRights(&headers[0])
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	return fds, err
}

// shedDescriptors gives the calling thread a table with only the standard
// streams, keep, and the poller that Go's runtime may use from any thread. Where
// a sandbox forbids that, the thread goes on sharing the process's.
func shedDescriptors(keep int) {
	// A timer makes the runtime open its poller, if it has not yet.
	time.AfterFunc(time.Hour, func() {}).Stop()
	const none = ^uint(0)
	if unix.CloseRange(none, none, unix.CLOSE_RANGE_UNSHARE) != nil {
		return
	}
	for _, fd := range numbersIn("/proc/thread-self/fd") {
		file, _ := os.Readlink("/proc/thread-self/fd/" + strconv.Itoa(fd))
		if fd > 2 && fd != keep && file != "anon_inode:[eventpoll]" && file != "anon_inode:[eventfd]" {
			unix.Close(fd)
		}
	}
}
