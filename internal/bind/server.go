package bind

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/ports"
)

// markEvery is how many calls may pass before their id is noted again.
const markEvery = 64

// Server answers the calls of one process tree.
type Server struct {
	file   *os.File
	user   *ports.User
	notice func(string)
	closed atomic.Bool
	// answering is held from a call's claim until the caller has the socket.
	answering sync.Mutex

	// The rest belongs to the serving goroutine.
	named   map[int]bool // ports that the tree bound by number; listen cannot tell
	holders []int        // processes that were given a shared socket
	noticed bool
}

// Serve answers the calls that arrive on listener with the user's sockets.
// notice hears, once, when a process cannot be helped.
func Serve(listener int, user *ports.User, notice func(string)) *Server {
	_ = unix.SetNonblock(listener, true) // so that Go's poller waits, not a thread
	s := &Server{file: os.NewFile(uintptr(listener), "seccomp"), user: user, notice: notice, named: map[int]bool{}}
	s.rescue(listener)
	go s.serve()
	return s
}

// Close waits for the call in hand, and closes the listener.
func (s *Server) Close() {
	s.closed.Store(true)
	s.file.Close()
}

// BetweenCalls runs do while no call is being answered.
func (s *Server) BetweenCalls(do func()) {
	s.answering.Lock()
	defer s.answering.Unlock()
	do()
}

// rescue ends a call that a dead daemon took and never answered. The kernel
// does not offer it again, but ids count up, so it lies just past the mark.
// This matters long after boot too: glibc binds a socket to look up a name.
func (s *Server) rescue(fd int) {
	l, mark := listener(fd), s.user.Mark()
	for ahead := uint64(0); mark != 0 && ahead < 4*markEvery; ahead++ {
		if l.waiting(mark + ahead) {
			l.respond(mark+ahead, errContinue)
		}
	}
}

func (s *Server) serve() {
	conn, err := s.file.SyscallConn()
	for err == nil && !s.closed.Load() {
		_ = conn.Read(func(fd uintptr) bool {
			s.drain(fd)
			return false
		})
		// A signal can make the listener report an error, which Go's poller
		// repeats until the next call arrives.
		if err = conn.Control(s.drain); err == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (s *Server) drain(fd uintptr) {
	l := listener(fd)
	for !s.closed.Load() && l.pending() {
		n, err := l.receive()
		if err == nil {
			if n.id-s.user.Mark() >= markEvery {
				s.user.SetMark(n.id)
			}
			s.BetweenCalls(func() { l.respond(n.id, s.answer(l, &n)) })
		} else if !errors.Is(err, unix.ENOENT) { // ENOENT: the caller gave up
			return
		}
	}
}

// answer decides a call. A signal can restart one at any point, so a call that
// has already had its effect succeeds again.
func (s *Server) answer(l listener, n *notification) error {
	c, err := inspect(n)
	if err != nil {
		return s.giveUp(n, err)
	}
	defer c.close()
	if slices.ContainsFunc(s.user.Held(), func(held *ports.Socket) bool { return held.Inode() == c.inode }) {
		return nil // also keeps listen from shortening everyone's backlog
	}
	bound, _ := ports.Bound(c.copy, ports.TCP) // no copy reads as unbound
	call := ports.Call{
		Address:    bound,
		FD:         c.copy,
		Blocking:   c.flags&unix.O_NONBLOCK == 0,
		Privileged: c.privileged,
		Again:      c.option(unix.SOL_SOCKET, unix.SO_REUSEPORT, true),
		Pids:       s.holders,
	}
	var shared *ports.Socket
	if n.number == unix.SYS_BIND {
		shared, err = s.bind(l, n, c, call)
	} else {
		shared, err = s.listen(l, n, call)
	}
	if shared == nil {
		return err
	}
	s.remember(c.pid)
	if shared.Inode() == c.inode {
		return nil
	}
	return s.swap(l, n, c, shared)
}

func (s *Server) bind(l listener, n *notification, c *caller, call ports.Call) (*ports.Socket, error) {
	wanted, err := c.address(n.args[1], int32(n.args[2]))
	switch bound := call.Address.Port; {
	case err != nil:
		return nil, s.giveUp(n, err)
	case wanted.Port == 0, bound != 0 && bound != wanted.Port, !l.waiting(n.id):
		return nil, errContinue
	case bound != 0:
		return nil, nil
	}
	call.Address = wanted
	shared, err := s.user.Bind(call)
	if err == nil {
		s.named[wanted.Port] = true
	}
	return shared, err
}

func (s *Server) listen(l listener, n *notification, call ports.Call) (*ports.Socket, error) {
	if !s.named[call.Address.Port] || !l.waiting(n.id) {
		return nil, errContinue
	}
	call.Privileged = true // it has its port already, and may have given up its rights since
	return s.user.Listen(call)
}

// swap puts the shared socket in the place of the caller's.
func (s *Server) swap(l listener, n *notification, c *caller, shared *ports.Socket) error {
	fd, err := shared.Dup()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	watches := c.watches()
	if err := l.replace(n.id, c.fd, fd, c.flags&unix.O_CLOEXEC != 0); err != nil {
		return err
	}
	for _, w := range watches {
		if err := c.rewatch(w, fd); err != nil {
			s.tell(fmt.Sprintf("process %d may not see connections on %s, because it polled its socket before binding it (%v); declare the port under listen:", c.pid, shared, err))
		}
	}
	return nil
}

func (s *Server) remember(pid int) {
	s.holders = slices.DeleteFunc(s.holders, func(held int) bool { return held == pid || unix.Kill(held, 0) == unix.ESRCH })
	s.holders = append(s.holders, pid)
}

// giveUp leaves a call to the kernel, and says so if the caller is closed to pmgo.
func (s *Server) giveUp(n *notification, cause error) error {
	if os.IsPermission(cause) {
		s.tell(fmt.Sprintf("cannot share the ports of process %d, which pmgo may not inspect (%v); declare them under listen:", n.thread, cause))
	}
	return errContinue
}

func (s *Server) tell(text string) {
	if !s.noticed && s.notice != nil {
		s.noticed = true
		go s.notice(text) // Close waits for this goroutine, and its caller may be who listens
	}
}
