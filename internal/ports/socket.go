package ports

import (
	"errors"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// backlog is as long as the kernel allows: it caps it at net.core.somaxconn.
const backlog = math.MaxInt32

// Socket is one socket that an app's workers share.
type Socket struct {
	table  *Table
	fd     atomic.Int64
	inode  uint64
	record socketRecord // only Data changes, under the table's lock
}

// socketRecord is what the next daemon needs besides the descriptor.
type socketRecord struct {
	App   uint32  `json:"app"`
	Asked Address `json:"asked"`
	Port  int     `json:"port,omitempty"` // the real one, also when port 0 was asked for
	File  fileID  `json:"file,omitzero"`
	Data  []byte  `json:"data,omitempty"`
}

// FD returns the table's descriptor, or -1 once it is closed. Do not close it.
func (s *Socket) FD() int { return int(s.fd.Load()) }

// Dup returns a descriptor that the caller owns, and that stays good whatever
// happens to the table meanwhile.
func (s *Socket) Dup() (int, error) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return unix.FcntlInt(uintptr(s.FD()), unix.F_DUPFD_CLOEXEC, 0)
}

// Key names the socket, the same for every worker and every daemon.
func (s *Socket) Key() string { return strconv.FormatUint(s.inode, 10) }

// Inode is the number by which /proc knows the socket.
func (s *Socket) Inode() uint64 { return s.inode }

// Address returns the address that the socket is bound to.
func (s *Socket) Address() Address {
	a := s.record.Asked
	a.Port, a.Index = s.record.Port, 0
	return a
}

func (s *Socket) String() string { return s.Address().String() }

// Fixed reports whether the app chose the address, rather than the kernel.
func (s *Socket) Fixed() bool { return s.record.Asked.Network == Unix || s.record.Asked.Port != 0 }

// Port returns the bound port, or 0 for a Unix socket.
func (s *Socket) Port() int { return s.record.Port }

// Data returns what all workers share about this socket, such as TLS ticket
// keys. The first data that is offered stays.
func (s *Socket) Data(first []byte) []byte {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	if len(s.record.Data) == 0 && len(first) > 0 && s.FD() >= 0 {
		s.record.Data = append([]byte(nil), first...)
		s.table.saveSocket(s)
	}
	return s.record.Data
}

// RestoreBacklog undoes a worker's listen(2), which shortens the queue for all.
func (s *Socket) RestoreBacklog() {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.restoreBacklog()
}

func (s *Socket) restoreBacklog() {
	if s.accepting() {
		_ = unix.Listen(s.FD(), backlog) // cannot fail on a socket that listens
	}
}

func (s *Socket) accepting() bool {
	on, _ := unix.GetsockoptInt(s.FD(), unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	return on == 1
}

// Busy reports whether one of the socket's connections may have moved data
// within the given time. Linux keeps that time only for TCP.
func (s *Socket) Busy(within time.Duration) bool {
	if network := s.record.Asked.Network; network != TCP {
		return network == Unix
	}
	family, err := unix.GetsockoptInt(s.FD(), unix.SOL_SOCKET, unix.SO_DOMAIN)
	busy := false
	if err == nil {
		err = dump(func(m []byte) { busy = busy || quietFor(m) < within }, inetQuery(byte(family), stateEstablished, s.Port()))
	}
	return busy || err != nil
}

// newSocket opens an unbound socket that suits the address.
func newSocket(a Address) (int, error) {
	kind := unix.SOCK_STREAM | unix.SOCK_CLOEXEC
	if a.Network == UDP {
		kind = unix.SOCK_DGRAM | unix.SOCK_CLOEXEC
	}
	switch {
	case a.Network == Unix:
		return unix.Socket(unix.AF_UNIX, kind, 0)
	case a.IP.Is4():
		return unix.Socket(unix.AF_INET, kind, 0)
	}
	fd, err := unix.Socket(unix.AF_INET6, kind, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) && !a.IP.IsValid() {
		return unix.Socket(unix.AF_INET, kind, 0)
	}
	if err == nil {
		setFlag(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, a.V6Only)
	}
	return fd, err
}

func bindIP(fd int, a Address) error {
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return err
	}
	if a.Network == TCP || a.ReuseAddr {
		// Connections of an earlier run may linger on a TCP port.
		setFlag(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, true)
	}
	return unix.Bind(fd, a.sockaddr(family))
}

// beside lets fd bind or listen on a port that the neighbours occupy. They
// admit it only meanwhile, so that no stranger can join them later.
func beside(neighbours []*Socket, fd int, do func() error) error {
	admit := func(on bool) {
		setFlag(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, on)
		for _, s := range neighbours {
			setFlag(s.FD(), unix.SOL_SOCKET, unix.SO_REUSEPORT, on)
		}
	}
	if len(neighbours) > 0 {
		admit(true)
		defer admit(false)
	}
	return do()
}

// setFlag drops errors: an option that did not take shows when bind fails.
func setFlag(fd, level, option int, on bool) {
	value := 0
	if on {
		value = 1
	}
	_ = unix.SetsockoptInt(fd, level, option, value)
}

// awaitFree waits for the keeper to close its copy of a UDP socket, which,
// unlike a listener, cannot be made to give up its port.
func awaitFree(a Address) {
	fd, err := newSocket(a)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for pause := 100 * time.Microsecond; pause < 200*time.Millisecond; pause *= 2 {
		if !errors.Is(bindIP(fd, a), unix.EADDRINUSE) {
			return
		}
		time.Sleep(pause)
	}
}
