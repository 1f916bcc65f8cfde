package agent_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/agent"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestInstallWritesOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	entry, err := agent.Install(dir)
	testenv.Check(t, err)
	long := time.Unix(1, 0)
	testenv.Check(t, os.Chtimes(entry, long, long))
	cut := filepath.Join(filepath.Dir(entry), "trace.js")
	testenv.Check(t, os.Truncate(cut, 10))

	again, err := agent.Install(dir)
	testenv.Check(t, err)
	whole, _ := os.Stat(entry)
	repaired, _ := os.Stat(cut)
	if again != entry || !whole.ModTime().Equal(long) || whole.Mode() != 0o644 || repaired.Size() == 10 {
		t.Errorf("got %s, written %v with mode %v, and a cut file of %d bytes", again, whole.ModTime(), whole.Mode(), repaired.Size())
	}
}

// app is a Node process with the agent, and the test as its daemon.
type app struct {
	t        *testing.T
	cmd      *exec.Cmd
	output   strings.Builder
	listener *net.UnixListener
	conn     net.Conn
	lines    *bufio.Scanner
}

// start runs the first of the files, which are given as name and text.
func start(t *testing.T, options agent.Options, files ...string) *app {
	t.Helper()
	t.Parallel()
	node := testenv.Need(t, "node")
	dir := filepath.Join(t.TempDir(), `a "folder" \ of`)
	var err error
	options.Entry, err = agent.Install(dir)
	testenv.Check(t, err)
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(filepath.Dir(dir), pair[0])
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testenv.Check(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	short, err := os.MkdirTemp("", "agent")
	testenv.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(short) })
	a := &app{t: t}
	a.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(short, "s")})
	testenv.Check(t, err)
	t.Cleanup(func() { a.listener.Close() })

	argv, env := agent.Inject([]string{node, files[0]}, []string{"NODE_OPTIONS=--no-warnings", wire.SocketVar + "=" + a.listener.Addr().String()}, options)
	a.cmd = exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	a.cmd.Dir, a.cmd.Env, a.cmd.Stdout, a.cmd.Stderr = filepath.Dir(dir), env, &a.output, &a.output
	testenv.Check(t, a.cmd.Start())
	t.Cleanup(func() { _ = a.cmd.Wait() })
	return a
}

func (a *app) accept() {
	a.t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	testenv.Check(a.t, a.listener.SetDeadline(deadline))
	conn, err := a.listener.Accept()
	testenv.Check(a.t, err)
	a.t.Cleanup(func() { conn.Close() })
	testenv.Check(a.t, conn.SetDeadline(deadline))
	a.conn, a.lines = conn, bufio.NewScanner(conn)
}

func (a *app) await(kind wire.Type) wire.Message {
	a.t.Helper()
	for a.lines.Scan() {
		var m wire.Message
		testenv.Check(a.t, json.Unmarshal(a.lines.Bytes(), &m))
		if m.Type == kind {
			return m
		}
	}
	a.t.Fatalf("no %s came: %v", kind, a.lines.Err())
	return wire.Message{}
}

func TestNodeAgentKeepsNothingAlive(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `process.exitCode = 7`)
	if _ = a.cmd.Wait(); a.cmd.ProcessState.ExitCode() != 7 || a.output.Len() != 0 {
		t.Errorf("%v, with output %q", a.cmd.ProcessState, &a.output)
	}
}

func TestNodeAgentTellsEachDaemonEverything(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `process.on('SIGINT', () => {}); require('http').createServer().listen(0, '127.0.0.1')`)
	for range 2 {
		a.accept()
		hello, signal, listening := a.await(wire.Hello), a.await(wire.StopSignal), a.await(wire.Listening)
		if hello.Runtime != "node" || signal.Name != "SIGINT" || !strings.HasPrefix(listening.Address, "127.0.0.1:") || !listening.Drains {
			t.Errorf("got %+v, %+v and %+v", hello, signal, listening)
		}
		_, err := a.conn.Write([]byte("torn\n{\"type\":\"toString\"}\nnull\n" + `{"type":"drain","timeout_ms":60000}` + "\n"))
		testenv.Check(t, err)
		a.await(wire.Drained)
		a.conn.Close()
	}
}

func TestNodeAgentCatchesABlockOfAnIdleLoop(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `
require('net').createServer(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300)).listen(0, '127.0.0.1')`)
	a.accept()
	address := a.await(wire.Listening).Address
	a.await(wire.Beat)
	conn, err := net.Dial("tcp", address)
	testenv.Check(t, err)
	defer conn.Close()
	beat := a.await(wire.Beat)
	for beat.Connections == 0 {
		beat = a.await(wire.Beat)
	}
	if beat.Loop.Max < 295 || beat.Loop.Utilization == 0 || beat.HeapBytes == 0 {
		t.Errorf("after a block of 300 ms the loop reads %+v, with a heap of %d", *beat.Loop, beat.HeapBytes)
	}
}

func TestNodeAgentSamplesALoopThatStaysBusy(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `
setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60), 1)`)
	a.accept()
	for a.await(wire.Beat).Loop.P50 < 20 {
		t.Log("the median has yet to show the delay")
	}
}

func TestNodeDrainAnswersARequestThatCameDuringABlock(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const server = require('http').createServer((_, res) => res.end()).listen(0, '127.0.0.1', () => {
  const listener = server._handle;
  const client = require('net').connect(server.address().port, '127.0.0.1');
  const ask = () => client.write('GET / HTTP/1.1\r\nHost: x\r\n\r\n');
  // The drain's next look is due in the very turn that blocks.
  const awaitDrain = () => {
    if (server._handle === listener) return setImmediate(awaitDrain);
    setImmediate(() => (ask(), block(1100)));
    block(20);
  };
  client.on('close', () => process.exit()).once('data', () => {
    client.on('data', () => console.log('answered'));
    process.on('SIGINT', () => {});
    awaitDrain();
  });
  ask();
})`)
	a.accept()
	a.await(wire.StopSignal)
	_, err := a.conn.Write([]byte(`{"type":"drain","timeout_ms":60000,"idle_ms":1000}` + "\n"))
	testenv.Check(t, err)
	if err := a.cmd.Wait(); err != nil || a.output.String() != "answered\n" {
		t.Errorf("got %v, and the output %q", err, &a.output)
	}
}

func TestNodeAgentBehindALauncher(t *testing.T) {
	const run = "require('child_process').spawnSync(process.execPath, %s, { stdio: 'inherit' })"
	a := start(t, agent.Options{Wrapper: true},
		"node_modules/.bin/tsx", `require('net').createServer().listen('launcher.sock').unref();
setImmediate(() => setImmediate(() => `+strings.Replace(run, "%s", "['nest.js']", 1)+`))`,
		"nest.js", `const server = require('net').createServer(() => {
  `+strings.Replace(run, "%s", "['-p', 'process.env.NODE_OPTIONS + process.env.PMGO_AGENT']", 1)+`;
  process.exit();
}).listen(0, '127.0.0.1')`)
	a.accept()
	conn, err := net.Dial("tcp", a.await(wire.Listening).Address)
	testenv.Check(t, err)
	defer conn.Close()
	if err := a.cmd.Wait(); err != nil || a.output.String() != "--no-warningsundefined\n" {
		t.Errorf("the app's child saw %q; %v", &a.output, err)
	}
}

func TestNodeAgentForgetsSocketsSentToAChild(t *testing.T) {
	a := start(t, agent.Options{}, "app.js", `
if (process.send) return process.on('message', (_, socket) => socket.end('served'));
const child = require('child_process').fork(__filename);
require('net').createServer({ pauseOnConnect: true }, (socket) => child.send('', socket)).listen(0, '127.0.0.1')`)
	a.accept()
	address := a.await(wire.Listening).Address
	for range 200 {
		conn, err := net.Dial("tcp", address)
		testenv.Check(t, err)
		_, err = io.ReadAll(conn)
		testenv.Check(t, err)
		conn.Close()
	}
	a.conn.Close()
	a.accept()
	if held := a.await(wire.Beat).Connections; held > 100 {
		t.Errorf("the agent still holds %d sockets", held)
	}
}

func TestNodeDelayWindow(t *testing.T) {
	loop, err := os.ReadFile("js/loop.js")
	testenv.Check(t, err)
	a := start(t, agent.Options{}, "app.js", string(loop)+`
const delays = new DelayWindow(0);
for (const [now, delay] of [[9000, 0], [10000, 1000], [19900, 0], [20000, 0], [50000, 30000]]) {
  delays.record(now, delay);
  console.log(...Object.values(delays.percentiles()));
}`)
	const want = "0 0 0\n0 900 1000\n0 0 1000\n0 0 0\n25000 29900 30000\n"
	if err := a.cmd.Wait(); err != nil || a.output.String() != want {
		t.Errorf("got %v:\n%swant:\n%s", err, &a.output, want)
	}
}
