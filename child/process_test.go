//go:build linux

package child_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

// addressVar makes the test binary a server, for what concerns a whole process.
const addressVar = "CHILD_TEST_ADDRESS"

// playServer tells of its progress on stderr. A request for /held blocks its
// loop until stdin ends.
func playServer(address string) {
	log.SetFlags(0)
	loop := eventloop.New()
	app := child.New(child.WithLoop(loop), child.WithDrainTimeout(2*patience))
	listener, err := app.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	app.AddServer(&http.Server{Handler: loop.Handler(func(w *eventloop.Response, r *eventloop.Request) {
		if r.URL.Path == "/held" {
			holdTheLoop()
		}
		fmt.Fprint(w, "supervised ", app.Supervised(), os.Getenv("LISTEN_FDS"))
		w.End()
	})}, listener)
	app.OnDrain(func(context.Context) { log.Print("draining") })
	loop.NextTick(func() { log.Print("serving ", listener.Addr()) })
	if err := app.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func holdTheLoop() {
	log.Print("holding")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type process struct {
	*exec.Cmd
	t       *testing.T
	stdin   io.Closer
	stderr  *bufio.Scanner
	address net.Addr
}

// spawn passes any sockets as systemd's socket activation does.
func spawn(t *testing.T, address string, sockets ...*net.TCPListener) *process {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	p := &process{t: t, Cmd: exec.CommandContext(ctx, "sh", "-c", `LISTEN_PID=$$ exec "$0"`, os.Args[0])}
	p.Env = append(os.Environ(), addressVar+"="+address, "GORACE=atexit_sleep_ms=0", fmt.Sprint("LISTEN_FDS=", len(sockets)))
	for _, socket := range sockets {
		file, err := socket.File()
		testenv.Check(t, err)
		defer file.Close()
		p.ExtraFiles = append(p.ExtraFiles, file)
	}
	stderr, err := p.StderrPipe()
	testenv.Check(t, err)
	p.stderr = bufio.NewScanner(stderr)
	p.stdin, err = p.StdinPipe()
	testenv.Check(t, err)
	testenv.Check(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() }) // the context has killed it
	p.address, err = net.ResolveTCPAddr("tcp", p.await("serving "))
	testenv.Check(t, err)
	return p
}

// await returns the rest of the next line that has this text.
func (p *process) await(text string) string {
	p.t.Helper()
	for p.stderr.Scan() {
		if _, rest, found := strings.Cut(p.stderr.Text(), text); found {
			return rest
		}
	}
	p.t.Fatalf("the server never printed %q", text)
	return ""
}

func (p *process) hold() *client {
	c := dial(p.t, p.address).ask("/held")
	p.await("holding")
	return c
}

func TestSignalDrainsOutsidePmgo(t *testing.T) {
	p := spawn(t, "127.0.0.1:0")
	busy := p.hold()
	testenv.Check(t, p.Process.Signal(syscall.SIGTERM))
	p.await("draining")
	testenv.Check(t, p.Process.Signal(syscall.SIGTERM)) // as when a wrapper passes it on
	p.stdin.Close()
	busy.expect("supervised false")
	busy.Close()
	testenv.Check(t, p.Wait())
}

func TestSecondInterruptEndsEvenABlockedLoop(t *testing.T) {
	p := spawn(t, "127.0.0.1:0")
	busy := p.hold()
	testenv.Check(t, p.Process.Signal(os.Interrupt))
	p.await("draining")
	testenv.Check(t, p.Process.Signal(os.Interrupt))
	busy.expectEnd()
	p.await("cannot stop the event loop: it has been blocked for")
	testenv.Equal(t, "end", fmt.Sprint(p.Wait()), "exit status 1")
}

func TestDeclaredSockets(t *testing.T) {
	first, second := listen(t), listen(t)
	for _, address := range []string{second.Addr().String(), fmt.Sprint(":", second.Addr().(*net.TCPAddr).Port)} {
		t.Run(address, func(t *testing.T) {
			p := spawn(t, address, first, second)
			testenv.Equal(t, "address", p.address.String(), second.Addr().String())
			dial(t, p.address).ask("/").expect("supervised false")
		})
	}
	if p := spawn(t, "127.0.0.1:0", first); p.address.String() == first.Addr().String() {
		t.Error("it took a socket that was declared for another port")
	}
}

func TestTraceNamesTheBlockingLine(t *testing.T) {
	t.Setenv(wire.TraceVar, "1")
	p := spawn(t, "127.0.0.1:0")
	began := time.Now()
	p.hold()
	p.await("pmgo: event loop blocked for over 1s")
	if took := time.Since(began); took < time.Second {
		t.Errorf("traced after only %v", took)
	}
	p.await("child_test.holdTheLoop(")
	p.await("child/process_test.go:")
}
