package child

import (
	"crypto/tls"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/descriptor"
)

// firstDeclared is where socket activation puts its descriptors.
const firstDeclared = 3

// declaredSockets takes over the inherited sockets, as sd_listen_fds(3) does.
func declaredSockets() (fds []int) {
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) {
		return nil
	}
	count, _ := strconv.ParseUint(os.Getenv("LISTEN_FDS"), 10, 16)
	for _, name := range []string{"LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"} {
		os.Unsetenv(name)
	}
	for fd := firstDeclared; fd < firstDeclared+int(count); fd++ {
		syscall.CloseOnExec(fd)
		fds = append(fds, fd)
	}
	return fds
}

// listensOn returns a listening socket's address, and "" for anything else.
func listensOn(fd int) string {
	if accepts, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); accepts != 1 {
		return ""
	}
	name, _ := syscall.Getsockname(fd)
	switch at := name.(type) {
	case *syscall.SockaddrInet4:
		return (&net.TCPAddr{IP: at.Addr[:], Port: at.Port}).String()
	case *syscall.SockaddrInet6:
		return (&net.TCPAddr{IP: at.Addr[:], Port: at.Port}).String()
	case *syscall.SockaddrUnix:
		return at.Name
	}
	return ""
}

// readWithFile reads, and returns the descriptor that came with the bytes, if any.
func readWithFile(conn *net.UnixConn, p []byte) (int, *os.File, error) {
	control := descriptor.Room(1)
	n, controlled, _, _, err := conn.ReadMsgUnix(p, control)
	if err != nil {
		return 0, nil, err
	}
	var file *os.File
	if fds := descriptor.In(control[:controlled]); len(fds) > 0 {
		file = os.NewFile(uintptr(fds[0]), "shared socket")
	}
	return n, file, nil
}

// hasInput reports whether the kernel holds bytes that nobody has read.
func hasInput(conn net.Conn) (unread bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a closed connection has no input
			n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
			unread = n > 0
		})
	}
	return unread
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
