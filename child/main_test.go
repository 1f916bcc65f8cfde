//go:build linux

package child_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

const (
	ms       = time.Millisecond
	patience = 30 * time.Second
)

func TestMain(m *testing.M) {
	if address := os.Getenv(addressVar); address != "" {
		playServer(address)
		return
	}
	os.Unsetenv(wire.SocketVar) // the tests may themselves run under pmgo
	goleak.VerifyTestMain(m)
}

func listen(t *testing.T) *net.TCPListener {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Check(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

// running is an app on a goroutine. The test's end stops it.
type running struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func start(t *testing.T, run func(context.Context) error) *running {
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = run(ctx)
	}()
	t.Cleanup(func() { <-r.done })
	return r
}

func (r *running) wait() error {
	<-r.done
	return r.err
}

func serve(t *testing.T, app *child.App, server *http.Server) *running {
	return start(t, func(ctx context.Context) error {
		listener, err := app.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		app.AddServer(server, listener)
		return app.Run(ctx)
	})
}

// site answers "/" at once, and "/held" when the test lets it.
type site struct {
	app              *child.App
	server           *http.Server
	entered, release chan struct{}
	draining         chan struct{}
}

// withAndWithoutLoop runs a test on plain net/http, and on an event loop.
func withAndWithoutLoop(t *testing.T, test func(*testing.T, *daemon, *site)) {
	for _, kind := range []string{"plain", "loop"} {
		t.Run(kind, func(t *testing.T) {
			d := newDaemon(t)
			test(t, d, newSite(t, kind == "loop"))
		})
	}
}

func newSite(t *testing.T, onLoop bool, options ...child.Option) *site {
	s := &site{entered: make(chan struct{}, 1), release: make(chan struct{}), draining: make(chan struct{})}
	work := func(path string) string {
		if path == "/held" {
			s.entered <- struct{}{}
			select {
			case <-s.release:
			case <-t.Context().Done():
			}
		}
		return path
	}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, work(r.URL.Path)) })
	if onLoop {
		loop := eventloop.New()
		options = append(options, child.WithLoop(loop))
		handler = loop.Handler(func(w *eventloop.Response, r *eventloop.Request) {
			fmt.Fprint(w, work(r.URL.Path)) // holding it blocks the loop
			w.End()
		})
	}
	s.app, s.server = child.New(options...), &http.Server{Handler: handler}
	s.app.OnDrain(func(context.Context) { close(s.draining) })
	return s
}

// client is one keep-alive connection. Unlike http.Client it never retries.
type client struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

func dial(t *testing.T, address net.Addr) *client {
	t.Helper()
	conn, err := net.Dial(address.Network(), address.String())
	testenv.Check(t, err)
	testenv.Check(t, conn.SetDeadline(time.Now().Add(patience)))
	// Before the app's own clean-up, whose drain would wait for the connection.
	context.AfterFunc(t.Context(), func() { conn.Close() })
	return &client{conn, t, bufio.NewReader(conn)}
}

func (c *client) ask(path string) *client {
	c.t.Helper()
	_, err := fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path)
	testenv.Check(c.t, err)
	return c
}

// expect reads an answer, and reports whether it said to close the connection.
func (c *client) expect(want string) (closing bool) {
	c.t.Helper()
	response, err := http.ReadResponse(c.answers, nil)
	testenv.Check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Check(c.t, err)
	testenv.Equal(c.t, "body", string(body), want)
	return response.Close
}

func (c *client) expectEnd() {
	c.t.Helper()
	_, err := c.answers.ReadByte()
	testenv.Equal(c.t, "after the last answer", err, io.EOF)
}
