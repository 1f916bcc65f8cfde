package ports

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// watch has the kernel report a shutdown(2) of s, and nothing else: new
// connections do not wake the daemon.
func (t *Table) watch(s *Socket) error {
	if t.hangups == nil {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return err
		}
		_ = unix.SetNonblock(fd, true) // so that Go's poller waits, not a thread
		t.hangups = os.NewFile(uintptr(fd), "hangups")
		go t.awaitHangups(t.hangups)
	}
	return t.control(unix.EPOLL_CTL_ADD, s)
}

// unwatch is needed because epoll forgets a socket only when every copy is closed.
func (t *Table) unwatch(s *Socket) { _ = t.control(unix.EPOLL_CTL_DEL, s) }

func (t *Table) control(op int, s *Socket) error {
	event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLET, Fd: int32(s.FD())}
	return unix.EpollCtl(int(t.hangups.Fd()), op, s.FD(), &event)
}

func (t *Table) awaitHangups(hangups *os.File) {
	conn, err := hangups.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(epoll uintptr) bool { // until Close
		var events [16]unix.EpollEvent
		for {
			n, err := unix.EpollWait(int(epoll), events[:], 0)
			if n == 0 || err != nil && err != unix.EINTR {
				return false
			}
			t.repairAll()
		}
	})
}

func (t *Table) repairAll() {
	t.mu.Lock()
	notice := t.notice
	texts := map[*Socket]string{}
	for _, s := range t.sockets {
		if text := t.repair(s); text != "" {
			texts[s] = text
		}
	}
	t.mu.Unlock()
	for s, text := range texts {
		if notice != nil {
			notice(s.record.App, text)
		}
	}
}

// repair makes s listen again if a worker has shut it down, and says what it did.
func (t *Table) repair(s *Socket) string {
	probe := []unix.PollFd{{Fd: int32(s.FD()), Events: unix.POLLRDHUP}}
	if _, err := unix.Poll(probe, 0); err != nil || probe[0].Revents&(unix.POLLHUP|unix.POLLRDHUP) == 0 {
		return ""
	}
	// Only TCP forgets a shutdown.
	if s.record.Asked.Network == TCP && beside(t.overlapping(s.Address()), s.FD(), s.listenAgain) == nil {
		return fmt.Sprintf("a worker shut down the shared socket %s, which dropped its queue; it listens again", s)
	}
	t.forget(s)
	return fmt.Sprintf("a worker shut down the shared socket %s for good; reload the app to give every worker a new one", s)
}

func (s *Socket) listenAgain() error {
	// A shutdown gives back a port that the kernel chose. Any other is still bound.
	if err := bindIP(s.FD(), s.Address()); err != nil && !s.Fixed() && !errors.Is(err, unix.EINVAL) {
		return err
	}
	return unix.Listen(s.FD(), backlog)
}
