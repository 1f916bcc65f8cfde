package proc

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
)

// backlog lets the thread go from one fork to the next with no sleep between.
const backlog = 16

// forker is a thread with a descriptor table of its own, which is nearly empty.
// A fork copies the table and exec closes it all again, so from any other
// thread a start would cost more for every app that runs already.
type forker struct {
	// sending keeps jobs in the order of their descriptors, which go by socket.
	sending sync.Mutex
	socket  int
	jobs    chan job
}

type job struct {
	do   func(fds []int) error
	done chan error
}

func newForker() (*forker, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	f := &forker{socket: pair[0], jobs: make(chan job, backlog)}
	go OnSpareThread(func() error { //nolint:errcheck // it never returns
		shedDescriptors(pair[1])
		for {
			f.serve(pair[1])
		}
	})
	return f, nil
}

// run calls do on the thread, with copies of fds that last as long as the call.
func (f *forker) run(fds []int, do func(fds []int) error) error {
	j := job{do, make(chan error, 1)}
	f.sending.Lock()
	if err := unix.Sendmsg(f.socket, []byte{0}, unix.UnixRights(fds...), nil, 0); err != nil {
		j.done <- err
	} else {
		f.jobs <- j
	}
	f.sending.Unlock()
	return <-j.done
}

func (f *forker) serve(socket int) {
	fds, err := receiveFDs(socket)
	j := <-f.jobs
	if err == nil {
		err = j.do(fds)
	}
	descriptor.CloseAll(fds)
	j.done <- err
}

func receiveFDs(socket int) (fds []int, err error) {
	control := descriptor.Room(descriptor.MaxPassed)
	var size, flags int
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, size, flags, _, err = unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	return descriptor.In(control[:size]), err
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
