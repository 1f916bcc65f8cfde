package ports

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h and linux/unix_diag.h.
const (
	stateListen = 10

	inetRequestSize = 56
	inetReplySize   = 72
	inetAttrV6Only  = 11

	unixRequestSize = 24
	unixReplySize   = 16
	unixShowName    = 1
	unixAttrName    = 0
)

// Listening returns the TCP and Unix addresses that the processes listen on,
// sorted, and spelt as by Socket.String.
func Listening(pids []int) []string {
	open, _ := openSockets(pids)
	if len(open) == 0 {
		return nil
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var found []string
	var buffer [8 << 10]byte
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6, unix.AF_UNIX} {
		dumpListeners(fd, family, buffer[:], func(inode uint64, a Address) {
			if open[inode] {
				found = append(found, a.normal().String())
			}
		})
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// openSockets returns the inodes of the processes' sockets, and whether every
// process that still exists let itself be seen.
func openSockets(pids []int) (open map[uint64]bool, sure bool) {
	open, sure = map[uint64]bool{}, true
	var link [32]byte
	for _, pid := range pids {
		dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fd")
		if err != nil {
			sure = sure && errors.Is(err, fs.ErrNotExist)
			continue
		}
		names, _ := dir.Readdirnames(-1) // fails only when the process has ended
		for _, name := range names {
			n, err := unix.Readlinkat(int(dir.Fd()), name, link[:])
			if err != nil {
				sure = sure && err == unix.ENOENT
			} else if number, ok := bytes.CutPrefix(link[:n-1], []byte("socket:[")); ok {
				inode, _ := strconv.ParseUint(string(number), 10, 64)
				open[inode] = true
			}
		}
		dir.Close()
	}
	return open, sure
}

// dumpListeners asks the kernel for one family's listening sockets. Unlike
// /proc/net/tcp, that does not walk through every connection on the host.
func dumpListeners(fd int, family byte, buffer []byte, each func(inode uint64, a Address)) {
	if unix.Sendto(fd, dumpRequest(family), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return
	}
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return
		}
		for _, m := range messages {
			switch {
			case m.Header.Type != unix.SOCK_DIAG_BY_FAMILY:
				return
			case family == unix.AF_UNIX:
				each(unixListener(m.Data))
			default:
				each(inetListener(m.Data))
			}
		}
	}
}

func dumpRequest(family byte) []byte {
	body := make([]byte, inetRequestSize)
	body[0] = family
	binary.NativeEndian.PutUint32(body[4:], 1<<stateListen)
	if family == unix.AF_UNIX {
		body = body[:unixRequestSize]
		binary.NativeEndian.PutUint32(body[12:], unixShowName)
	} else {
		body[1] = unix.IPPROTO_TCP
	}
	header := make([]byte, unix.NLMSG_HDRLEN)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(body)))
	binary.NativeEndian.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(header[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	return append(header, body...)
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
