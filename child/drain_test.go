//go:build linux

package child_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestDrainLosesNoRequest(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		socket, app := listen(t), serve(t, s.app, s.server)
		d.share(socket)
		idle := dial(t, socket.Addr()).ask("/")
		testenv.Equal(t, "closing before the drain", idle.expect("/"), false)
		busy := dial(t, socket.Addr()).ask("/held")
		<-s.entered

		d.drain(patience, patience)
		<-s.draining
		close(s.release)
		busy.expect("/held")
		// http.Server.Shutdown would have closed both by now.
		for _, c := range []*client{idle, busy} {
			testenv.Equal(t, "closing in the drain", c.ask("/").expect("/"), true)
			c.expectEnd()
		}
		d.expect(wire.Drained)
		d.drain(patience, patience)
		d.expect(wire.Drained)

		// The socket still works for the other instances, and the app takes no more.
		dial(t, socket.Addr())
		conn, err := socket.Accept()
		testenv.Check(t, err)
		conn.Close()
		testenv.Check(t, s.app.Context().Err())
		app.cancel()
		testenv.Check(t, app.wait())
		testenv.Equal(t, "the app's context", s.app.Context().Err(), context.Canceled)
	})
}

func TestDrainClosesQuietConnectionsOnly(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		socket := listen(t)
		serve(t, s.app, s.server)
		d.share(socket)
		late, idle := dial(t, socket.Addr()), dial(t, socket.Addr()).ask("/")
		idle.expect("/")
		busy := dial(t, socket.Addr()).ask("/held")
		<-s.entered

		d.drain(patience, 10*ms)
		idle.expectEnd()
		close(s.release)
		busy.expect("/held")
		busy.expectEnd()
		// The grace has run out twice, but a first request gets longer.
		testenv.Equal(t, "closing in the drain", late.ask("/").expect("/"), true)
		d.expect(wire.Drained)
	})
}

func TestDrainGivesUpOnAClientThatNeverAsks(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, false)
	serve(t, s.app, s.server)
	d.share(socket)
	silent, later := dial(t, socket.Addr()), dial(t, socket.Addr()).ask("/")
	later.expect("/") // so both have been accepted
	d.drain(2*patience, ms)
	silent.expectEnd()
	d.expect(wire.Drained)
}

func TestDrainEndsAtItsTimeout(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		expired := make(chan error, 1)
		s.app.OnDrain(func(ctx context.Context) {
			<-ctx.Done()
			expired <- ctx.Err()
		})
		socket := listen(t)
		serve(t, s.app, s.server)
		d.share(socket)
		busy := dial(t, socket.Addr()).ask("/held")
		<-s.entered

		d.drain(20*ms, patience)
		d.expect(wire.Drained)
		testenv.Equal(t, "OnDrain's context", <-expired, context.DeadlineExceeded)
		// The request has until the stop signal.
		close(s.release)
		busy.expect("/held")
	})
}

func TestStopCutsOffWhatOutlastsTheDrain(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, false, child.WithDrainTimeout(10*ms))
	app := serve(t, s.app, s.server)
	d.share(socket)
	busy := dial(t, socket.Addr()).ask("/held")
	<-s.entered
	app.cancel()
	busy.expectEnd()
	testenv.Check(t, app.wait())
}

func TestDrainDoesNotWaitForUpgrades(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	hijacked := make(chan net.Conn, 1)
	serve(t, child.New(), &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		hijacked <- conn
	})})
	d.share(socket)
	c := dial(t, socket.Addr()).ask("/")
	conn := <-hijacked
	d.drain(patience, ms)
	d.expect(wire.Drained)
	fmt.Fprint(conn, "goodbye")
	conn.Close()
	last, err := io.ReadAll(c)
	testenv.Check(t, err)
	testenv.Equal(t, "message after the drain", string(last), "goodbye")
}

func TestDrainOverHTTP2(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil) // for its certificate, and a client that trusts it
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()

	d, socket := newDaemon(t), listen(t)
	s := newSite(t, false)
	s.server.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates}
	serve(t, s.app, s.server)
	d.share(socket)
	get := func() {
		response, err := donor.Client().Get("https://" + socket.Addr().String())
		testenv.Check(t, err)
		defer response.Body.Close()
		testenv.Equal(t, "answer", response.Proto+" "+response.Status, "HTTP/2.0 200 OK")
	}
	get()
	d.drain(2*patience, 2*patience)
	<-s.draining
	get()
	d.expect(wire.Drained) // long before the timeout, so the client was told to leave
}

func TestRunWaitsForOnDrain(t *testing.T) {
	app, finished := child.New(), false
	app.OnDrain(func(ctx context.Context) {
		_, err := app.Listen("tcp", "127.0.0.1:0")
		testenv.Equal(t, "Listen in the drain", fmt.Sprint(err), `cannot listen on "127.0.0.1:0": the app is stopping`)
		time.Sleep(10 * ms)
		finished = ctx.Err() == nil
	})
	r := start(t, app.Run)
	r.cancel()
	testenv.Check(t, r.wait())
	testenv.Equal(t, "finished", finished, true)
	testenv.Equal(t, "second Run", fmt.Sprint(app.Run(t.Context())), "cannot run the app twice")
}

func TestRunEndsWithItsLoop(t *testing.T) {
	loop, ran := eventloop.New(), false
	newDaemon(t) // the reports must not keep the loop running
	loop.SetTimeout(ms, func() { ran = true })
	testenv.Check(t, child.New(child.WithLoop(loop)).Run(t.Context()))
	testenv.Equal(t, "ran", ran, true)
}

func TestRunReturnsTheLoopsPanic(t *testing.T) {
	loop := eventloop.New()
	loop.SetImmediate(func() { panic(io.ErrShortWrite) })
	if err := child.ListenAndServe("127.0.0.1:0", nil, child.WithLoop(loop)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

func TestRunReturnsAServersFailure(t *testing.T) {
	app, socket := child.New(), listen(t)
	socket.Close()
	app.AddServer(new(http.Server), socket)
	if err := app.Run(t.Context()); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
