package eventloop

import (
	"context"
	"net"
)

// A Conn is a network connection on the loop. It waits in Go's poller, not on
// the pool. When the peer ends its side, the Conn sends what is buffered and
// closes, unless AllowHalfOpen was called.
type Conn struct {
	handle
	*Reader
	*Writer
	conn     net.Conn
	halfOpen bool
	onClose  func(error)
}

// Adopt puts a connection on the loop, which owns it from then on. It may be
// of any kind: TCP, Unix or TLS.
func (l *Loop) Adopt(conn net.Conn) *Conn {
	c := &Conn{handle: handle{loop: l}, conn: conn}
	c.Reader = &Reader{loop: l, source: conn, onEnded: c.sideEnded}
	c.Writer = newWriter(l, c.sideEnded)
	c.open(c)
	go c.Writer.pump(nil, c.send)
	// A connection that nobody reads must still notice that its peer has gone.
	c.watch()
	return c
}

// Dial connects as [net.Dial] does.
func (l *Loop) Dial(network, address string) Promise[*Conn] {
	type dialed struct {
		conn net.Conn
		keep func() bool
	}
	dial := l.Go(func(ctx context.Context) (dialed, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return dialed{}, err
		}
		// The loop may stop before it takes the connection.
		return dialed{conn, context.AfterFunc(ctx, func() { conn.Close() })}, nil
	})
	return dial.Then(func(d dialed) (*Conn, error) {
		d.keep()
		return l.Adopt(d.conn), nil
	})
}

func (c *Conn) send(b batch) error {
	if len(b.data) > 0 {
		if _, err := c.conn.Write(b.data); err != nil {
			return err
		}
	}
	if !b.last {
		return nil
	}
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // fails only if the peer has gone, which the reader reports
		return nil
	}
	return c.conn.Close()
}

func (c *Conn) sideEnded(err error) {
	switch {
	case err != nil || c.Reader.ended && c.Writer.ended:
		c.close(err)
	case c.Reader.ended && !c.halfOpen:
		c.End()
	}
}

// AllowHalfOpen keeps the connection writable after the peer has ended its
// side, until End or Close.
func (c *Conn) AllowHalfOpen() { c.halfOpen = true }

// OnClose sets the callback for the close phase after the connection has
// closed. The error is nil unless reading or writing failed.
func (c *Conn) OnClose(fn func(error)) { c.onClose = fn }

// Close closes the connection at once, and drops what is buffered. End is the
// polite way.
func (c *Conn) Close() { c.close(nil) }

func (c *Conn) close(err error) {
	if !c.active {
		return
	}
	c.shut(c)
	c.abort()
	c.Reader.finish(orClosed(err))
	c.Writer.finish(orClosed(err))
	c.handle.loop.QueueClose(func() { emit(c.onClose, err) })
}

func (c *Conn) abort() {
	if _, plain := c.conn.(*net.TCPConn); plain {
		c.conn.Close()
	} else {
		go c.conn.Close() // closing TLS writes, and so may block
	}
}

// LocalAddr returns this end's address.
func (c *Conn) LocalAddr() net.Addr { return c.conn.LocalAddr() }

// RemoteAddr returns the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.conn.RemoteAddr() }
