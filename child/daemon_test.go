//go:build linux

package child_test

import (
	"bufio"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

// daemon plays pmgo's side of docs/agent-protocol.md.
type daemon struct {
	t        *testing.T
	listener *net.UnixListener
	conn     *net.UnixConn
	lines    *bufio.Reader
}

// newDaemon supervises the apps that the test makes from now on.
func newDaemon(t *testing.T) *daemon {
	dir, err := os.MkdirTemp("", "child") // t.TempDir can be too long for a socket
	testenv.Check(t, err)
	path := filepath.Join(dir, "agent.sock")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	testenv.Check(t, err)
	t.Setenv(wire.SocketVar, path)
	d := &daemon{t: t, listener: listener}
	t.Cleanup(func() {
		listener.Close()
		d.hangUp()
		os.RemoveAll(dir)
	})
	return d
}

func (d *daemon) hangUp() {
	if d.conn != nil {
		d.conn.Close()
		d.conn = nil
	}
}

// next waits for the app to connect, if need be.
func (d *daemon) next() (m wire.Message) {
	d.t.Helper()
	if d.conn == nil {
		testenv.Check(d.t, d.listener.SetDeadline(time.Now().Add(patience)))
		conn, err := d.listener.AcceptUnix()
		testenv.Check(d.t, err)
		testenv.Check(d.t, conn.SetDeadline(time.Now().Add(patience)))
		d.conn, d.lines = conn, bufio.NewReader(conn)
		hello := d.next()
		testenv.Equal(d.t, "first message", string(hello.Type)+" "+hello.Runtime, "hello go")
	}
	line, err := d.lines.ReadBytes('\n')
	testenv.Check(d.t, err)
	testenv.Check(d.t, json.Unmarshal(line, &m))
	return m
}

// expect allows only the periodic reports to come first.
func (d *daemon) expect(want wire.Type) wire.Message {
	d.t.Helper()
	for {
		switch m := d.next(); m.Type {
		case want:
			return m
		case wire.Beat, wire.Metrics:
		default:
			d.t.Fatalf("got %+v, want %q", m, want)
		}
	}
}

func (d *daemon) awaitBeat(holds func(wire.Message) bool) {
	d.t.Helper()
	for !holds(d.expect(wire.Beat)) {
	}
}

func (d *daemon) send(m wire.Message, sockets ...*net.TCPListener) {
	d.t.Helper()
	line, err := json.Marshal(m)
	testenv.Check(d.t, err)
	var rights []byte
	for _, socket := range sockets {
		rights = syscall.UnixRights(descriptor(d.t, socket))
	}
	_, _, err = d.conn.WriteMsgUnix(append(line, '\n'), rights, nil)
	testenv.Check(d.t, err)
}

// share answers the app's request for a socket, and waits until it is ready.
func (d *daemon) share(socket *net.TCPListener) {
	d.t.Helper()
	d.send(wire.Message{Type: wire.Socket, ID: d.expect(wire.Listen).ID}, socket)
	listening := d.expect(wire.Listening)
	testenv.Equal(d.t, "address", listening.Address, socket.Addr().String())
	testenv.Equal(d.t, "drains", listening.Drains, true)
	d.expect(wire.Ready)
}

func (d *daemon) drain(timeout, idle time.Duration) {
	d.t.Helper()
	d.send(wire.Message{Type: wire.Drain, TimeoutMS: timeout.Milliseconds(), IdleMS: idle.Milliseconds()})
}

func (d *daemon) trigger(name, param string) wire.Message {
	d.t.Helper()
	d.send(wire.Message{Type: wire.Trigger, ID: 7, Name: name, Param: param})
	reply := d.expect(wire.Reply)
	testenv.Equal(d.t, "id", reply.ID, 7)
	testenv.Equal(d.t, "name", reply.Name, name)
	return reply
}

func descriptor(t *testing.T, socket *net.TCPListener) (fd int) {
	raw, err := socket.SyscallConn()
	testenv.Check(t, err)
	testenv.Check(t, raw.Control(func(held uintptr) { fd = int(held) }))
	return fd
}
