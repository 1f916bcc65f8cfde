//go:build linux

package child_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestSharedSocketStaysNonBlocking(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		socket, app := listen(t), serve(t, s.app, s.server)
		d.share(socket)
		c := dial(t, socket.Addr()).ask("/")
		c.expect("/")
		c.Close()
		app.cancel()
		testenv.Check(t, app.wait())
		// All instances share the flag, and one that blocked in accept could not drain.
		flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, uintptr(descriptor(t, socket)), syscall.F_GETFL, 0)
		testenv.Equal(t, "O_NONBLOCK", flags&syscall.O_NONBLOCK, syscall.O_NONBLOCK)
	})
}

func TestBlockedLoopLeavesConnectionsToOthers(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, true)
	serve(t, s.app, s.server)
	d.share(socket)
	busy := dial(t, socket.Addr()).ask("/held")
	<-s.entered
	time.Sleep(20 * ms) // the length of the block so far

	expectLeftToOthers(t, socket)
	waiting := dial(t, socket.Addr()).ask("/")
	close(s.release)
	busy.expect("/held")
	waiting.expect("/")
}

func TestListensByItselfWhenNotSharing(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		serve(t, s.app, s.server)
		request := d.expect(wire.Listen)
		testenv.Equal(t, "request", request.Network+" "+request.Address, "tcp 127.0.0.1:0")
		d.send(wire.Message{Type: wire.Socket, ID: request.ID})
		address, err := net.ResolveTCPAddr("tcp", d.expect(wire.Listening).Address)
		testenv.Check(t, err)
		dial(t, address).ask("/").expect("/")
	})
}

func TestListenOutlastsADaemon(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, false)
	serve(t, s.app, s.server)
	d.expect(wire.Listen)
	d.hangUp()
	d.share(socket)
	dial(t, socket.Addr()).ask("/").expect("/")
}

func TestRefusalCarriesItsErrno(t *testing.T) {
	d := newDaemon(t)
	app := start(t, func(context.Context) error { return child.ListenAndServe("127.0.0.1:8080", nil) })
	d.send(wire.Message{Type: wire.Socket, ID: d.expect(wire.Listen).ID, Error: `"api" has it`, Errno: int(syscall.EADDRINUSE)})
	testenv.Equal(t, "error", fmt.Sprint(app.wait()), `cannot listen on "127.0.0.1:8080": "api" has it`)
	testenv.Equal(t, "is EADDRINUSE", errors.Is(app.wait(), syscall.EADDRINUSE), true)
}

func TestUnixPathIsMadeAbsolute(t *testing.T) {
	dir, d := t.TempDir(), newDaemon(t)
	t.Chdir(dir)
	app := child.New()
	start(t, func(ctx context.Context) error {
		_, err := app.Listen("unix", "app.sock")
		return errors.Join(err, app.Run(ctx))
	})
	request := d.expect(wire.Listen)
	testenv.Equal(t, "address", request.Address, filepath.Join(dir, "app.sock"))
	d.send(wire.Message{Type: wire.Socket, ID: request.ID, Errno: int(syscall.EACCES)})
}

func TestBadAddressOutsidePmgo(t *testing.T) {
	taken := listen(t).Addr().String()
	for address, cause := range map[string]string{
		taken:             "bind: address already in use",
		"127.0.0.1":       "address 127.0.0.1: missing port in address",
		"127.0.0.1:99999": "address 99999: invalid port",
	} {
		testenv.Equal(t, "error", fmt.Sprint(child.ListenAndServe(address, nil)), fmt.Sprintf("cannot listen on %q: %s", address, cause))
	}
}

func TestHoldLeavesConnectionsToOthers(t *testing.T) {
	for name, end := range map[string]func(*daemon){
		"admitted":    func(d *daemon) { d.send(wire.Message{Type: wire.Admit}) },
		"daemon lost": (*daemon).hangUp,
	} {
		t.Run(name, func(t *testing.T) {
			d, socket := newDaemon(t), listen(t)
			t.Setenv(wire.HoldVar, fmt.Sprintf("[%q]", socket.Addr()))
			s := newSite(t, false)
			serve(t, s.app, s.server)
			d.share(socket)
			expectLeftToOthers(t, socket)
			waiting := dial(t, socket.Addr()).ask("/")
			end(d)
			waiting.expect("/")
		})
	}
}

// expectLeftToOthers plays another instance, which must get every new connection.
func expectLeftToOthers(t *testing.T, socket *net.TCPListener) {
	t.Helper()
	testenv.Check(t, socket.SetDeadline(time.Now().Add(patience)))
	for range 20 {
		dial(t, socket.Addr())
		conn, err := socket.Accept()
		testenv.Check(t, err)
		conn.Close()
	}
}
