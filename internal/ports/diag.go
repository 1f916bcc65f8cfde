package ports

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h and linux/unix_diag.h.
const (
	stateEstablished = 1
	stateListen      = 10

	inetRequestSize = 56
	inetReplySize   = 72
	inetAttrInfo    = 2
	inetAttrV6Only  = 11

	unixRequestSize = 24
	unixReplySize   = 16
	unixShowName    = 1
	unixAttrName    = 0
)

// diagListeners returns the host's listening TCP and Unix sockets, by inode.
func diagListeners() (map[uint64]Address, error) {
	found := map[uint64]Address{}
	err := dump(func(m []byte) {
		read := inetListener
		if m[0] == unix.AF_UNIX {
			read = unixListener
		}
		inode, a := read(m)
		found[inode] = a
	}, inetQuery(unix.AF_INET, stateListen, 0), inetQuery(unix.AF_INET6, stateListen, 0), unixQuery(stateListen))
	return found, err
}

// dump asks the kernel for the sockets that match each query. Unlike
// /proc/net/tcp, that does not spell out every connection on the host.
func dump(each func(socket []byte), queries ...[]byte) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for _, query := range queries {
		err = errors.Join(err, ask(fd, query, each))
	}
	return err
}

func ask(fd int, query []byte, each func(socket []byte)) error {
	header := make([]byte, unix.NLMSG_HDRLEN)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(query)))
	binary.NativeEndian.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(header[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	if err := unix.Sendto(fd, append(header, query...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	for buffer := make([]byte, 8<<10); ; {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.Header.Type == unix.SOCK_DIAG_BY_FAMILY {
				each(m.Data)
			} else if errno := -int32(binary.NativeEndian.Uint32(m.Data)); errno != 0 {
				return unix.Errno(errno)
			} else {
				return nil
			}
		}
	}
}

// inetQuery is a struct inet_diag_req_v2 for TCP sockets. Port 0 matches any.
func inetQuery(family byte, state, port int) []byte {
	query := make([]byte, inetRequestSize)
	query[0], query[1] = family, unix.IPPROTO_TCP
	if state == stateEstablished {
		query[2] = 1 << (inetAttrInfo - 1)
	}
	binary.NativeEndian.PutUint32(query[4:], 1<<state)
	binary.BigEndian.PutUint16(query[8:], uint16(port))
	return query
}

// unixQuery is a struct unix_diag_req.
func unixQuery(state int) []byte {
	query := make([]byte, unixRequestSize)
	query[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(query[4:], 1<<state)
	binary.NativeEndian.PutUint32(query[12:], unixShowName)
	return query
}

// quietFor reads from a struct inet_diag_msg how long no data has moved.
func quietFor(m []byte) time.Duration {
	var info unix.TCPInfo
	copy((*[unix.SizeofTCPInfo]byte)(unsafe.Pointer(&info))[:], attribute(m[inetReplySize:], inetAttrInfo))
	return time.Duration(min(info.Last_data_recv, info.Last_data_sent)) * time.Millisecond
}

// inetListener reads a struct inet_diag_msg.
func inetListener(m []byte) (uint64, Address) {
	a := Address{Network: TCP, Port: int(binary.BigEndian.Uint16(m[4:])), IP: netip.AddrFrom4([4]byte(m[8:]))}
	if m[0] == unix.AF_INET6 {
		a.IP = netip.AddrFrom16([16]byte(m[8:]))
		a.V6Only = bytes.Equal(attribute(m[inetReplySize:], inetAttrV6Only), []byte{1})
	}
	return uint64(binary.NativeEndian.Uint32(m[68:])), a
}

// unixListener reads a struct unix_diag_msg.
func unixListener(m []byte) (uint64, Address) {
	path := strings.TrimRight(string(attribute(m[unixReplySize:], unixAttrName)), "\x00")
	return uint64(binary.NativeEndian.Uint32(m[4:])), Address{Network: Unix, Path: path}
}

func attribute(list []byte, kind uint16) []byte {
	for len(list) >= unix.NLA_HDRLEN {
		size := int(binary.NativeEndian.Uint16(list))
		if size < unix.NLA_HDRLEN || size > len(list) {
			break
		}
		if binary.NativeEndian.Uint16(list[2:]) == kind {
			return list[unix.NLA_HDRLEN:size]
		}
		list = list[min(len(list), (size+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1)):]
	}
	return nil
}
