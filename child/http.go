package child

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// readHeaderTimeout keeps a client that never finishes from holding a connection.
const readHeaderTimeout = time.Minute

// ListenAndServe is [http.ListenAndServe] for a program under pmgo: it is
// [New] followed by [App.ListenAndServe], and returns nil after a clean stop.
func ListenAndServe(address string, handler http.Handler, options ...Option) error {
	return New(options...).ListenAndServe(address, handler)
}

// ListenAndServe is [App.Listen] on TCP, [App.AddServer] and [App.Run].
func (a *App) ListenAndServe(address string, handler http.Handler) error {
	if address == "" {
		address = ":http"
	}
	listener, err := a.Listen("tcp", address)
	if err != nil {
		a.close()
		return err
	}
	a.AddServer(&http.Server{Handler: handler, ReadHeaderTimeout: readHeaderTimeout}, listener)
	return a.Run(context.Background())
}

type server struct {
	http     *http.Server
	listener net.Listener
	secure   bool
	accepted chan struct{} // closed when it will accept no more
}

// AddServer, called before Run, has Run serve HTTP on a listener from
// [App.Listen], and drain it without losing a request. A server whose
// TLSConfig has certificates serves HTTPS. A server may be added with several
// listeners. Its Handler and ConnState are wrapped, so set them first.
func (a *App) AddServer(httpServer *http.Server, listener net.Listener) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running {
		panic("child: AddServer called after Run")
	}
	if _, wrapped := httpServer.Handler.(*drainingHandler); !wrapped {
		a.connections.observe(httpServer)
	}
	config := httpServer.TLSConfig
	secure := config != nil && (len(config.Certificates) > 0 || config.GetCertificate != nil || config.GetConfigForClient != nil)
	a.servers = append(a.servers, server{httpServer, listener, secure, make(chan struct{})})
}

func (a *App) serve(s server, end context.CancelCauseFunc) {
	if a.loop != nil {
		a.loop.Hold() // until the loop is stopped
	}
	go func() {
		defer close(s.accepted)
		a.hold.wait(s.listener.Addr())
		var err error
		if s.secure {
			err = s.http.ServeTLS(s.listener, "", "")
		} else {
			err = s.http.Serve(s.listener)
		}
		if !a.connections.draining.Load() && !errors.Is(err, http.ErrServerClosed) {
			end(failure(fmt.Errorf("cannot serve on %q: %w", s.listener.Addr(), err)))
		}
	}()
}
