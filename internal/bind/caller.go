package bind

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/ports"
)

// caller is a thread that waits in bind or listen on a TCP socket.
type caller struct {
	thread, pid int
	fd          int // the socket's number in the caller
	inode       uint64
	ipv6        bool
	flags       uint64 // as for open(2)
	privileged  bool
	// copy is the caller's socket in this process, or -1 where pidfd_getfd
	// is forbidden, as it is by Docker.
	copy int
}

// inspect describes the thread behind a notification. It returns errContinue
// for a socket that cannot be shared.
func inspect(n *notification) (*caller, error) {
	c := &caller{thread: int(n.thread), fd: int(int32(n.args[0])), copy: -1}
	socket := c.path("fd/" + strconv.Itoa(c.fd))
	var name [32]byte
	size, err := unix.Getxattr(socket, "system.sockprotoname", name[:])
	if os.IsPermission(err) {
		return nil, err
	} else if err != nil {
		return nil, errContinue
	}
	protocol, ipv6 := strings.CutSuffix(strings.TrimRight(string(name[:size]), "\x00"), "v6")
	if protocol != "TCP" && protocol != "MPTCP" || !c.shares("net") {
		return nil, errContinue
	}
	var st unix.Stat_t
	if err := unix.Stat(socket, &st); err != nil {
		return nil, err
	}
	status, err := os.ReadFile(c.path("status"))
	if err != nil {
		return nil, err
	}
	info, err := os.ReadFile(c.path("fdinfo/" + strconv.Itoa(c.fd)))
	if err != nil {
		return nil, err
	}
	c.ipv6, c.inode = ipv6, st.Ino
	c.pid = int(field(string(status), "\nTgid:", 10))
	c.flags = field(string(info), "flags:", 8)
	c.privileged = field(string(status), "\nCapEff:", 16)&(1<<unix.CAP_NET_BIND_SERVICE) != 0 && c.shares("user")
	if c.copy, err = c.borrow(c.fd); err == nil && (unix.Fstat(c.copy, &st) != nil || st.Ino != c.inode) {
		c.close() // the thread has descriptors of its own
	}
	return c, nil
}

func (c *caller) close() {
	if c.copy >= 0 {
		unix.Close(c.copy)
		c.copy = -1
	}
}

func (c *caller) path(name string) string { return fmt.Sprintf("/proc/%d/%s", c.thread, name) }

// shares reports whether the caller is in the daemon's namespace of that kind.
func (c *caller) shares(namespace string) bool {
	theirs, _ := os.Readlink(c.path("ns/" + namespace))
	ours, _ := os.Readlink("/proc/self/ns/" + namespace)
	return theirs == ours
}

// borrow copies one of the caller's descriptors.
func (c *caller) borrow(fd int) (int, error) {
	process, err := unix.PidfdOpen(c.pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	if fd, err = unix.PidfdGetfd(process, fd, 0); err != nil {
		return -1, err
	}
	return fd, nil
}

// option reads a flag of the caller's socket, or assumes one if it cannot.
func (c *caller) option(level, name int, assumed bool) bool {
	value, err := unix.GetsockoptInt(c.copy, level, name)
	if err != nil {
		return assumed
	}
	return value != 0
}

// address reads the argument of bind. One that the kernel would refuse gives
// errContinue, so that the kernel does.
func (c *caller) address(pointer uint64, length int32) (ports.Address, error) {
	raw := make([]byte, unix.SizeofSockaddrInet6)
	family, needed := uint16(unix.AF_INET), int32(unix.SizeofSockaddrInet4)
	if c.ipv6 {
		family, needed = unix.AF_INET6, unix.SizeofSockaddrInet6-4 // the scope is optional
	}
	if length < needed {
		return ports.Address{}, errContinue
	}
	memory, err := os.Open(c.path("mem"))
	if err != nil {
		return ports.Address{}, err
	}
	defer memory.Close()
	_, err = memory.ReadAt(raw[:min(int(length), len(raw))], int64(pointer))
	if err != nil || binary.NativeEndian.Uint16(raw) != family {
		return ports.Address{}, errContinue
	}
	a := ports.Address{Network: ports.TCP, Port: int(binary.BigEndian.Uint16(raw[2:])), IP: netip.AddrFrom4([4]byte(raw[4:]))}
	if c.ipv6 {
		a.IP = netip.AddrFrom16([16]byte(raw[8:]))
		if scope := binary.NativeEndian.Uint32(raw[24:]); scope != 0 && a.IP.IsLinkLocalUnicast() {
			a.IP = a.IP.WithZone(strconv.Itoa(int(scope)))
		}
		a.V6Only = c.option(unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, false)
	}
	return a, nil
}

// field reads the number after a label in a /proc file, or 0.
func field(text, label string, base int) uint64 {
	_, rest, _ := strings.Cut(text, label)
	for word := range strings.FieldsSeq(rest) {
		number, _ := strconv.ParseUint(word, base, 64)
		return number
	}
	return 0
}
