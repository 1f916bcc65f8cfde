package ports

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Values of Address.Network.
const (
	TCP  = "tcp"
	UDP  = "udp"
	Unix = "unix"
)

// maxPath is the room in sockaddr_un, less the closing NUL.
const maxPath = 107

// Address is where a worker wants to listen.
type Address struct {
	Network string `json:"network"`
	// IP is zero for every address of both families.
	IP     netip.Addr `json:"ip,omitzero"`
	Port   int        `json:"port,omitempty"`
	V6Only bool       `json:"v6only,omitempty"`
	// ReuseAddr lets other programs bind a UDP port too, as multicast needs.
	ReuseAddr bool `json:"reuse_addr,omitempty"`
	// Path is absolute, or starts with @ for an abstract name.
	Path string `json:"path,omitempty"`
	// Index tells a worker's port-0 sockets apart.
	Index int `json:"index,omitempty"`
}

// Parse reads an address spelt as for net.Listen, or a bare port. With no
// network, a path means Unix and anything else TCP.
func Parse(network, address string) (Address, error) {
	a, err := parse(network, address)
	if err != nil {
		return Address{}, fmt.Errorf(`cannot listen on %q: %w; write ":8080", "127.0.0.1:8080" or an absolute path`, address, err)
	}
	return a.normal(), nil
}

func parse(network, address string) (Address, error) {
	isPath := strings.HasPrefix(address, "/") || strings.HasPrefix(address, "@")
	switch {
	case isPath && (network == "" || network == Unix):
		return Address{Network: Unix, Path: address}, nil
	case network == Unix:
		return Address{}, errors.New("the path is not absolute")
	case network == "":
		network = TCP
	}
	if _, err := strconv.Atoi(address); err == nil {
		address = ":" + address
	}
	var at netip.AddrPort
	if strings.HasPrefix(network, UDP) {
		resolved, err := net.ResolveUDPAddr(network, address)
		if err != nil {
			return Address{}, err
		}
		at = resolved.AddrPort()
	} else {
		resolved, err := net.ResolveTCPAddr(network, address)
		if err != nil {
			return Address{}, err
		}
		at = resolved.AddrPort()
	}
	a := Address{Network: network[:len(TCP)], IP: at.Addr(), Port: int(at.Port()), V6Only: strings.HasSuffix(network, "6")}
	if !a.IP.IsValid() && strings.HasSuffix(network, "4") {
		a.IP = netip.IPv4Unspecified()
	}
	return a, nil
}

// normal gives each address one spelling, so that == compares them.
func (a Address) normal() Address {
	if a.Network == Unix {
		if name, abstract := strings.CutPrefix(a.Path, "\x00"); abstract {
			a.Path = "@" + name
		}
		return Address{Network: Unix, Path: a.Path}
	}
	a.IP = a.IP.Unmap()
	switch everywhere := !a.IP.IsValid() || a.IP == netip.IPv6Unspecified(); {
	case !everywhere:
		a.V6Only = false
	case a.V6Only:
		a.IP = netip.IPv6Unspecified()
	default:
		a.IP = netip.Addr{}
	}
	if a.Port != 0 {
		a.Index = 0
	}
	return a
}

// String spells the address for people. A wildcard that IPv4 reaches is ":3000".
func (a Address) String() string {
	if a.Network == Unix {
		return a.Path
	}
	host := ""
	if a.IP.IsValid() && a.IP != netip.IPv4Unspecified() {
		host = a.IP.String()
	}
	text := net.JoinHostPort(host, strconv.Itoa(a.Port))
	if a.Network == UDP {
		text += "/udp"
	}
	return text
}

// overlaps reports whether one connection could be meant for both addresses.
func (a Address) overlaps(b Address) bool {
	if a.Network != b.Network || a.Port != b.Port || a.Path != b.Path {
		return false
	}
	return a.covers(b) || b.covers(a)
}

func (a Address) covers(b Address) bool {
	return !a.IP.IsValid() || a.IP == b.IP || a.IP.IsUnspecified() && a.IP.BitLen() == b.IP.BitLen()
}

// isFile reports whether binding the address makes a file.
func (a Address) isFile() bool { return a.Network == Unix && !strings.HasPrefix(a.Path, "@") }

// sockaddr spells the address for a socket of the given family.
func (a Address) sockaddr(family int) unix.Sockaddr {
	switch family {
	case unix.AF_UNIX:
		return &unix.SockaddrUnix{Name: a.Path}
	case unix.AF_INET:
		sa := &unix.SockaddrInet4{Port: a.Port}
		if a.IP.Is4() {
			sa.Addr = a.IP.As4()
		}
		return sa
	}
	sa := &unix.SockaddrInet6{Port: a.Port, Addr: a.IP.As16()}
	if zone := a.IP.Zone(); zone != "" {
		index, _ := strconv.Atoi(zone)
		if link, err := net.InterfaceByName(zone); err == nil {
			index = link.Index
		}
		sa.ZoneId = uint32(index)
	}
	return sa
}

// Bound returns the IP address that a socket of the given network is bound to.
func Bound(fd int, network string) (Address, error) {
	sa, err := unix.Getsockname(fd)
	a := Address{Network: network}
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		a.IP, a.Port = netip.AddrFrom4(sa.Addr), sa.Port
	case *unix.SockaddrInet6:
		a.IP, a.Port = netip.AddrFrom16(sa.Addr), sa.Port
		if sa.ZoneId != 0 {
			a.IP = a.IP.WithZone(strconv.Itoa(int(sa.ZoneId)))
		}
		only, _ := unix.GetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
		a.V6Only = only == 1
	}
	return a.normal(), err
}
