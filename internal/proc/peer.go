package proc

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/unix"
)

// Peer asks the kernel who is at the other end of a Unix socket.
func Peer(conn syscall.Conn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, cmp.Or(closed, err)
}
