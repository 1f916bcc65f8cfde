package child

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// firstRequestGrace is for a connection that has not asked anything yet. Its
// request may be a few round trips away, and a client that loses its first one
// does not try again.
const firstRequestGrace = 2 * time.Second

// connections follows the HTTP connections of all servers, and drains them.
//
// http.Server.Shutdown closes an idle connection at once, and so loses the
// request that a client is sending on it at that moment. Here the client is
// told to leave in a response, and only a connection that stays quiet is closed.
type connections struct {
	draining atomic.Bool

	mu    sync.Mutex
	open  map[net.Conn]*connection
	grace time.Duration
	empty chan struct{} // set by drain, and closed when nothing is open
}

type connection struct {
	state http.ConnState
	quiet *time.Timer
}

func (cs *connections) observe(server *http.Server) {
	handler, report := server.Handler, server.ConnState
	if handler == nil {
		handler = http.DefaultServeMux
	}
	server.Handler = &drainingHandler{handler, &cs.draining}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		cs.track(conn, state)
		if report != nil {
			report(conn, state)
		}
	}
}

type drainingHandler struct {
	next     http.Handler
	draining *atomic.Bool
}

func (h *drainingHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// HTTP/2 turns the header into a GOAWAY. An upgrade needs it for itself.
	if h.draining.Load() && r.Header.Get("Upgrade") == "" {
		w.Header().Set("Connection", "close")
	}
	h.next.ServeHTTP(w, r)
}

func (cs *connections) track(conn net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.open[conn]
	if state == http.StateNew {
		if c = new(connection); cs.open == nil {
			cs.open = map[net.Conn]*connection{}
		}
		cs.open[conn] = c
	}
	if c == nil {
		return
	}
	if c.quiet != nil {
		c.quiet.Stop()
		c.quiet = nil
	}
	c.state = state
	// A hijacked connection, such as a WebSocket, has no last request to wait for.
	if state == http.StateClosed || state == http.StateHijacked {
		delete(cs.open, conn)
		cs.checkEmpty()
	} else if cs.empty != nil {
		cs.closeWhenQuiet(conn, c)
	}
}

func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

// drain returns a channel that closes with the last connection. No server may
// be accepting any more.
func (cs *connections) drain(grace time.Duration) <-chan struct{} {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.grace, cs.empty = grace, make(chan struct{})
	for conn, c := range cs.open {
		cs.closeWhenQuiet(conn, c)
	}
	cs.checkEmpty()
	return cs.empty
}

func (cs *connections) checkEmpty() {
	if cs.empty != nil && len(cs.open) == 0 {
		close(cs.empty)
	}
}

func (cs *connections) closeWhenQuiet(conn net.Conn, c *connection) {
	grace := cs.grace
	switch c.state {
	case http.StateActive:
		return
	case http.StateNew:
		grace = max(grace, firstRequestGrace)
	}
	var timer *time.Timer
	timer = time.AfterFunc(grace, func() {
		// On a starved machine a request can have arrived and not been read yet.
		unread := hasInput(conn)
		cs.mu.Lock()
		current := c.quiet == timer
		if current && unread {
			timer.Reset(cs.grace)
		}
		cs.mu.Unlock()
		if current && !unread {
			conn.Close()
		}
	})
	c.quiet = timer
}
