package bind

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/e2e"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/testenv"
)

// interpreter runs each line it is sent, and prints the last expression's
// value or the errno's name.
const interpreter = `
import errno, os, select, sys
from _socket import *
A = ('127.0.0.1', int(sys.argv[1]))
def server(address=A, family=AF_INET, *options):
    s = socket(family)
    for option in options: s.setsockopt(*option)
    s.bind(address); s.listen(5)
    return s
def inode(s): return os.fstat(s.fileno()).st_ino
for line in sys.stdin:
    first, _, last = line.rpartition(';')
    try: exec(first); print(eval(last.strip() or '"ok"'), flush=True)
    except OSError as e: print(errno.errorcode[e.errno], flush=True)
`

type rig struct {
	t     *testing.T
	table *ports.Table
	port  int
	runs  atomic.Uint64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	if err := Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	r := &rig{t: t, table: ports.NewTable(keeper.Nowhere{}), port: e2e.FreePort(t)}
	t.Cleanup(r.table.Close)
	return r
}

type worker struct {
	t        *testing.T
	user     *ports.User
	server   *Server
	listener int // the keeper's copy
	in       io.Writer
	out      *bufio.Reader
	notices  chan string
}

func (r *rig) start(app uint32, cred *syscall.Credential) *worker {
	cmd := exec.Command(e2e.Python(r.t), "-IS", "-c", interpreter, fmt.Sprint(r.port))
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", os.Stderr, &syscall.SysProcAttr{Credential: cred}
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	w := &worker{t: r.t, user: r.table.User(app, r.runs.Add(1), cred), in: in, out: bufio.NewReader(out), notices: make(chan string, 1)}
	if err := Filtered(func(listener int) error { w.listener = listener; return cmd.Start() }); err != nil {
		r.t.Fatal(err)
	}
	w.serve()
	r.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		w.server.Close()
		unix.Close(w.listener)
	})
	return w
}

func (w *worker) serve() {
	listener, _ := unix.FcntlInt(uintptr(w.listener), unix.F_DUPFD_CLOEXEC, 0)
	w.server = Serve(listener, w.user, func(text string) { w.notices <- text })
}

func (w *worker) read() string {
	line, _ := w.out.ReadString('\n')
	return strings.TrimSpace(line)
}

func (w *worker) run(code string) string {
	fmt.Fprintln(w.in, code)
	return w.read()
}

func (w *worker) want(code, want string) {
	w.t.Helper()
	if got := w.run(code); got != want {
		w.t.Fatalf("%s gave %q, want %q", code, got, want)
	}
}

func (w *worker) holds(count int) {
	w.t.Helper()
	if held := w.user.Held(); len(held) != count {
		w.t.Fatalf("the run holds %v, want %d sockets", held, count)
	}
}

func (r *rig) dial() {
	conn, err := net.Dial("tcp", e2e.Address(r.port))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { conn.Close() })
}

func TestWorkersGetOneSocket(t *testing.T) {
	r := newRig(t)
	a, b := r.start(1, nil), r.start(1, nil)
	inode := a.run("s = server(A, AF_INET, (IPPROTO_TCP, TCP_NODELAY, 1)); inode(s)")
	b.want("s = socket(); os.set_inheritable(s.fileno(), True); s.bind(A); s.listen(1); inode(s)", inode)
	b.want("s.getsockopt(IPPROTO_TCP, TCP_NODELAY), os.get_inheritable(s.fileno()), os.get_blocking(s.fileno())", "(1, True, True)")
	for range 20 { // more than either asked to queue
		r.dial()
	}
	a.want("len([s._accept() for _ in range(10)])", "10")
	b.want("len([s._accept() for _ in range(10)])", "10")
	b.want("server()", "EADDRINUSE")
	r.start(2, nil).want("server()", "EADDRINUSE")
}

func TestBothBindBeforeEitherListens(t *testing.T) {
	r := newRig(t)
	a, b := r.start(1, nil), r.start(1, nil)
	a.want("s = socket(); s.bind(A);", "ok")
	b.want("s = socket(); s.setblocking(False); s.bind(A);", "ok")
	a.want("s.listen(); inode(s)", b.run("s.listen(); inode(s)"))
	a.want("os.get_inheritable(s.fileno()), os.get_blocking(s.fileno())", "(False, False)")
}

func TestTestingAPortThenUsingIt(t *testing.T) {
	r := newRig(t)
	for _, w := range []*worker{r.start(1, nil), r.start(1, nil)} {
		w.want("p = socket(); p.bind(A); p.close(); server().close(); server(('', A[1])).close(); s = server();", "ok")
		w.holds(1)
		r.dial()
		w.want("s._accept();", "ok")
	}
}

func TestClientKeepsItsSourcePort(t *testing.T) {
	r := newRig(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	w := r.start(1, nil)
	w.want(fmt.Sprintf("c = socket(); c.bind(A); c.connect(('127.0.0.1', %d)); c.close();", l.Addr().(*net.TCPAddr).Port), "ok")
	w.holds(0)
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || conn.RemoteAddr().String() != e2e.Address(r.port) {
		t.Errorf("the connection came from %s and ended with %v", conn.RemoteAddr(), err)
	}
}

func TestOtherCallsAreLeftAlone(t *testing.T) {
	w := newRig(t).start(1, nil)
	w.want("u = socket(AF_INET, SOCK_DGRAM); u.bind(A); z = server(('127.0.0.1', 0)); n = socket(); n.listen();", "ok")
	w.want("x = server('\\0pmgo-%d' % os.getpid(), AF_UNIX);", "ok")
	w.want("z.bind(A)", "EINVAL")
	w.want("socket().bind(('203.0.113.1', A[1]))", "EADDRNOTAVAIL")
	w.holds(0)
}

func TestFamiliesApart(t *testing.T) {
	r := newRig(t)
	a, b := r.start(1, nil), r.start(1, nil)
	if a.run("socket(AF_INET6).bind(('::1', 0));") != "ok" {
		t.Skip("needs IPv6 on loopback")
	}
	const both = "six = server(('::', A[1]), AF_INET6, (IPPROTO_IPV6, IPV6_V6ONLY, 1)); four = server(('', A[1])); inode(six), inode(four)"
	b.want(both, a.run(both))
	b.holds(2)
}

func TestReusePortAsksManyTimes(t *testing.T) {
	r := newRig(t)
	r.start(1, nil).want("all = [server(A, AF_INET, (SOL_SOCKET, SO_REUSEPORT, 1)) for _ in range(3)]; len({inode(s) for s in all}), all[0].getsockopt(SOL_SOCKET, SO_REUSEPORT)", "(1, 0)")
}

func TestSocketPolledBeforeBind(t *testing.T) {
	r := newRig(t)
	r.start(1, nil).want("s = server();", "ok")
	w := r.start(1, nil)
	w.want("s = socket(); e = select.epoll(); e.register(s, 0); s.bind(A); s.listen(); e.modify(s, select.EPOLLIN);", "ok")
	r.dial()
	w.want("e.poll(10) == [(s.fileno(), select.EPOLLIN)]", "True")
}

func TestCallWaitsForTheNextDaemon(t *testing.T) {
	w := newRig(t).start(1, nil)
	w.server.Close()
	fmt.Fprintln(w.in, "s = server();")
	testenv.Eventually(t, "the call waits", listener(w.listener).pending)
	if w.serve(); w.read() != "ok" {
		t.Error("the call failed")
	}
	w.holds(1)
}

func TestCallThatADeadDaemonTookIsEnded(t *testing.T) {
	w := newRig(t).start(1, nil)
	const lookUp = "socket(AF_NETLINK, SOCK_RAW).bind((0, 0))"
	w.want("len(["+lookUp+" for _ in range(300)])", "300")
	w.server.Close()
	fmt.Fprintln(w.in, lookUp)
	if _, err := listener(w.listener).receive(); err != nil {
		t.Fatal(err)
	}
	if w.serve(); w.read() != "None" {
		t.Error("the call failed")
	}
}

func TestLowPort(t *testing.T) {
	testenv.NeedRoot(t)
	r := newRig(t)
	if start, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start"); string(start) != "1024\n" {
		t.Skip("low ports are not reserved here")
	}
	host := fmt.Sprintf("127.78.%d.%d", r.port>>8, r.port&255)
	code := fmt.Sprintf("s = server((%q, 81));", host)
	dropped := r.start(1, nil)
	dropped.want("import ctypes; os.setuid(65534); ctypes.CDLL(None).prctl(4, 1);", "ok")
	dropped.want(code, "EACCES")
	w := r.start(1, &syscall.Credential{Uid: e2e.Nobody, Gid: e2e.Nobody})
	w.want(code, "EACCES")
	a, _ := ports.Parse("tcp", host+":81")
	declared, err := w.user.Declare(a)
	if err != nil {
		t.Fatal(err)
	}
	w.want(code+"inode(s)", declared.Key())
}

func TestFilterStaysWithItsThread(t *testing.T) {
	newRig(t)
	for range 20 {
		err := Filtered(func(listener int) error {
			defer unix.Close(listener)
			if _, err := install(); !errors.Is(err, unix.EBUSY) {
				return fmt.Errorf("a second filter gave %w", err)
			}
			return nil
		})
		l, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if err = errors.Join(err, listenErr); err != nil {
			t.Fatal(err)
		}
		l.Close()
	}
}

// Go's listeners are multipath by default.
func TestMultipathSocket(t *testing.T) {
	r := newRig(t)
	a, b := r.start(1, nil), r.start(1, nil)
	if a.run("s = socket(AF_INET, SOCK_STREAM, 262);") != "ok" {
		t.Skip("needs MPTCP")
	}
	repaired := make(chan string, 1)
	r.table.Notify(func(_ uint32, text string) { repaired <- text })
	inode := a.run("s.bind(('', A[1])); s.listen(); inode(s)")
	b.want("s = server(('', A[1])); s.shutdown(SHUT_RDWR); inode(s)", inode)
	<-repaired
	r.dial()
	a.want("s._accept();", "ok")
	r.start(1, nil).want("s = server();", "ok")
}
