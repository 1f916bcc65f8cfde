package ports

import (
	"errors"
	"net"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

func openTable(t testing.TB, v keeper.Vault) *Table {
	table := NewTable(v)
	t.Cleanup(table.Close)
	return table
}

func at(t testing.TB, network, host string, port int) Address {
	t.Helper()
	a, err := Parse(network, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func acquire(t testing.TB, u *User, a Address) *Socket {
	t.Helper()
	s, err := u.Acquire(a)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func refuse(t testing.TB, u *User, a Address, want unix.Errno) {
	t.Helper()
	if _, err := u.Acquire(a); !errors.Is(err, want) || !errors.Is(u.Refused(), want) {
		t.Fatalf("acquiring %s gave %v, want %v", a, err, want)
	}
}

// reaches reports whether a connection to the address lands on s.
func reaches(s *Socket, network, address string) bool {
	conn, err := net.Dial(network, address)
	if err != nil {
		return false
	}
	defer conn.Close()
	return accepts(s)
}

func accepts(s *Socket) bool {
	probe := []unix.PollFd{{Fd: int32(s.FD()), Events: unix.POLLIN}}
	for _, err := unix.Poll(probe, 5000); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll(probe, 5000)
	}
	fd, _, err := unix.Accept4(s.FD(), unix.SOCK_CLOEXEC)
	return err == nil && unix.Close(fd) == nil
}

func queueLimit(t testing.TB, s *Socket) int {
	t.Helper()
	info, err := unix.GetsockoptTCPInfo(s.FD(), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		t.Fatal(err)
	}
	return int(info.Sacked) // what the field means for a listener
}

func needIPv6(t testing.TB) {
	l, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("needs IPv6 on loopback")
	}
	l.Close()
}
