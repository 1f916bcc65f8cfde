package child

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/eventloop"
)

// stalledAfter is how long a turn may last before new connections are left to
// the other instances.
const stalledAfter = 2 * time.Millisecond

// gatedListener accepts from a shared socket only while the loop turns. An
// ordinary listener would go on taking connections that a blocked loop cannot
// serve, since its Accept waits on another goroutine.
type gatedListener struct {
	socket *os.File
	raw    syscall.RawConn
	addr   net.Addr
	loop   *eventloop.Loop
	ctx    context.Context
	cancel context.CancelFunc
}

func gate(listener net.Listener, loop *eventloop.Loop) (net.Listener, error) {
	defer listener.Close()
	// Unlike a listener, a file can wait for a connection without taking it.
	socket, err := listener.(interface{ File() (*os.File, error) }).File()
	if err != nil {
		return nil, err
	}
	g := &gatedListener{socket: socket, addr: listener.Addr(), loop: loop}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.raw, err = socket.SyscallConn()
	return g, err
}

func (g *gatedListener) Accept() (net.Conn, error) {
	var fd int
	var err error
	if g.raw.Read(func(socket uintptr) bool {
		fd, err = g.acceptWhenFree(int(socket))
		return !errors.Is(err, syscall.EAGAIN)
	}) != nil {
		err = net.ErrClosed
	}
	if err != nil {
		return nil, g.failure(err)
	}
	accepted := os.NewFile(uintptr(fd), "")
	defer accepted.Close()
	conn, err := net.FileConn(accepted)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, g.failure(errno)
	}
	return conn, err
}

// failure has the shape in which net/http recognises a passing one, as EMFILE.
func (g *gatedListener) failure(err error) error {
	return &net.OpError{Op: "accept", Net: g.addr.Network(), Addr: g.addr, Err: err}
}

func (g *gatedListener) acceptWhenFree(socket int) (int, error) {
	if g.loop.Stalled() > stalledAfter {
		_, _ = g.loop.Call(g.ctx, func() (any, error) { return nil, nil }) // only the wait matters
	}
	for g.ctx.Err() == nil {
		fd, _, err := syscall.Accept4(socket, syscall.SOCK_CLOEXEC)
		if !errors.Is(err, syscall.EINTR) && !errors.Is(err, syscall.ECONNABORTED) {
			return fd, err
		}
	}
	return -1, net.ErrClosed
}

func (g *gatedListener) Addr() net.Addr { return g.addr }

// Close gives up this process's descriptor. The socket lives on in the others.
func (g *gatedListener) Close() error {
	g.cancel()
	return g.socket.Close()
}
