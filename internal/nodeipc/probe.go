package nodeipc

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/pmgo/pmgo/internal/ports"
)

// Dial returns a connection that this very worker serves as if it had come in
// on the port. It reports false if the worker does not share that port.
func (c *Channel) Dial(ctx context.Context, port int) (net.Conn, bool, error) {
	key, shared := c.keyOf(port)
	if !shared {
		return nil, false, nil
	}
	near, far, err := connectedPair(ctx)
	if err == nil {
		defer far.Close()
		if err = c.handOver(ctx, key, far); err == nil {
			return near, true, nil
		}
		near.Close()
	}
	return nil, true, fmt.Errorf("cannot reach the worker: %w", err)
}

func (c *Channel) keyOf(port int) (key string, found bool) {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	for key, s := range c.peer.sockets {
		if s.Port() == port && s.Address().Network != ports.UDP {
			return key, true
		}
	}
	return "", false
}

// handOver uses Node's own message for a new connection, so it needs no agent.
func (c *Channel) handOver(ctx context.Context, key string, conn *net.TCPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	seq, accepted, forget := c.expect()
	defer forget()
	message := map[string]any{"cmd": cmdCluster, "act": "newconn", "key": key, "seq": seq}
	closed := raw.Control(func(fd uintptr) { err = c.sendHandle(message, streamHandle, int(fd), false) })
	if err := errors.Join(closed, err); err != nil {
		return err
	}
	select {
	case ok := <-accepted:
		if !ok {
			return errors.New("it refused the connection")
		}
		return nil
	case <-c.done:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// connectedPair uses TCP rather than a socket pair, because apps expect a
// client to have an address.
func connectedPair(ctx context.Context) (near net.Conn, far *net.TCPConn, err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if near, err = new(net.Dialer).DialContext(ctx, "tcp4", listener.Addr().String()); err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		if far, err = listener.AcceptTCP(); err != nil {
			near.Close()
			return nil, nil, err
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			return near, far, nil
		}
		far.Close() // a stranger was quicker
	}
}
