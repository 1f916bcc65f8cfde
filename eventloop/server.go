package eventloop

import (
	"context"
	"errors"
	"net"
	"time"
)

// A Server accepts connections for a loop.
type Server struct {
	handle
	listener net.Listener
	onClose  func()
}

// Listen is [net.Listen] followed by [Loop.Serve].
func (l *Loop) Listen(network, address string, onConn func(*Conn)) (*Server, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	return l.Serve(listener, onConn), nil
}

// Serve gives each connection of listener to onConn in the poll phase, until
// the server or the listener is closed. It accepts the next only when the loop
// has taken the last, so those for a blocked loop stay in the kernel's queue.
func (l *Loop) Serve(listener net.Listener, onConn func(*Conn)) *Server {
	s := &Server{loop: l, listener: listener}
	s.open(s)
	go func() {
		s.accept(onConn)
		l.Post(func() {
			s.shut(s)
			l.QueueClose(func() { notify(s.onClose) })
		})
	}()
	return s
}

func (s *Server) accept(onConn func(*Conn)) {
	l := s.loop
	for !l.stopped() {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely, which passes
			continue
		}
		_, err = await(context.Background(), l, func(taken func(struct{}, error)) {
			taken(struct{}{}, nil)
			onConn(l.Adopt(conn))
		})
		if err != nil {
			conn.Close()
		}
	}
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close stops accepting. Open connections carry on.
func (s *Server) Close() { s.abort() }

// OnClose sets the callback for the close phase after the last accept.
func (s *Server) OnClose(fn func()) { s.onClose = fn }

func (s *Server) abort() { s.listener.Close() }
