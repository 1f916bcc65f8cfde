package ports

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

// vault keeps real copies, as the keeper does.
type vault struct {
	mu    sync.Mutex
	items map[string]keeper.Item
	// lazy leaves deleted items open, like a keeper that has not got to them yet.
	lazy    bool
	deleted []int
}

func newVault(t testing.TB) *vault {
	v := &vault{items: map[string]keeper.Item{}}
	t.Cleanup(v.close)
	return v
}

func (v *vault) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, item := range v.items {
		closeAll(item.FDs)
	}
	closeAll(v.deleted)
	v.items, v.deleted = map[string]keeper.Item{}, nil
}

func (v *vault) Put(name string, data []byte, fds ...int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	item := keeper.Item{Data: data, FDs: v.items[name].FDs}
	if len(fds) > 0 {
		closeAll(item.FDs)
		item.FDs = dupAll(fds)
	}
	v.items[name] = item
}

func (v *vault) Delete(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lazy {
		v.deleted = append(v.deleted, v.items[name].FDs...)
	} else {
		closeAll(v.items[name].FDs)
	}
	delete(v.items, name)
}

func (v *vault) Take(prefix string) map[string]keeper.Item {
	v.mu.Lock()
	defer v.mu.Unlock()
	taken := map[string]keeper.Item{}
	for name, item := range v.items {
		if strings.HasPrefix(name, prefix) {
			taken[name] = keeper.Item{Data: item.Data, FDs: dupAll(item.FDs)}
		}
	}
	return taken
}

func dupAll(fds []int) (copies []int) {
	for _, fd := range fds {
		copied, _ := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		copies = append(copies, copied)
	}
	return copies
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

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
