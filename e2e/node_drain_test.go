package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// closesOnSignal ends an app only if close succeeds and nothing else holds the loop.
const closesOnSignal = `
process.on('SIGTERM', () => server.close((error) => console.log('closed', error ?? 'cleanly')));`

// reloadUnderLoad reloads "app" with quick and slow requests in flight.
func reloadUnderLoad(h *Host, load Load) {
	h.T.Helper()
	load.Clients = testenv.Size(4, 32)
	quick := StartLoad(h.T, load)
	load.Clients, load.Path = 2, fmt.Sprint("/", testenv.Size(300, 2000))
	slow := StartLoad(h.T, load)
	for range testenv.Size(1, 20) {
		old := h.Pids("app")
		h.MustRun("reload", "app")
		h.AwaitGone(old...)
	}
	quick.Await(10)
	h.T.Logf("%d quick and %d slow requests", quick.MustLoseNothing().OK, slow.MustLoseNothing().OK)
}

// mustStopByItself stops "app", and fails if any worker ever had to be killed.
func mustStopByItself(h *Host) {
	h.T.Helper()
	h.MustRun("stop", "app")
	if events := h.MustRun("events").Stdout; strings.Contains(events, "SIGKILL") || strings.Contains(events, "kill_timeout") {
		h.T.Errorf("a worker was killed:\n%s", events)
	}
}

func TestNodeReloadLosesNothing(t *testing.T) {
	t.Parallel()
	for variant := range 8 {
		handler, keepAlive, wide := variant&1 != 0, variant&2 != 0, variant&4 != 0
		if wide != (handler == keepAlive) && !testenv.Full() {
			continue // the other half still holds every pair
		}
		instances := map[bool]string{false: "1", true: "max"}[wide]
		t.Run(fmt.Sprintf("handler=%v,keepalive=%v,instances=%s", handler, keepAlive, instances), func(t *testing.T) {
			t.Parallel()
			h, port := nodeHost(t, NodeServer("one")+map[bool]string{true: closesOnSignal}[handler])
			h.MustRun("start", "app.js", "-i", instances, "--merge-logs")
			reloadUnderLoad(h, Load{Port: port, KeepAlive: keepAlive})
			mustStopByItself(h)
			if log := h.Log("app-out.log"); handler && (log == "" || strings.ReplaceAll(log, "closed cleanly\n", "") != "") {
				t.Errorf("the app's own close printed %q", log)
			}
		})
	}
}

func TestNodeReloadThroughAPackageManager(t *testing.T) {
	t.Parallel()
	// pmgo runs a plain script itself, and leaves the other to the manager.
	const plain, compound = "node app.js", "true && node app.js"
	for _, c := range []struct {
		manager, script, instances   string
		handler, keepAlive, fullOnly bool
	}{
		{"npm", compound, "1", true, true, false},
		{"yarn", compound, "1", false, false, false},
		{"pnpm", compound, "1", true, false, false},
		{"npm", compound, "max", false, true, true},
		{"npm", compound, "max", true, false, true},
		{"npm", compound, "1", false, false, true},
		{"npm", plain, "max", true, true, true},
	} {
		if c.fullOnly && !testenv.Full() {
			continue
		}
		t.Run(fmt.Sprintf("%s,plain=%v,handler=%v,keepalive=%v,instances=%s", c.manager, c.script == plain, c.handler, c.keepAlive, c.instances), func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, "npm")
			h, port := nodeHost(t, NodeServer("one")+map[bool]string{true: closesOnSignal}[c.handler])
			h.NeedPackages("yarn", "pnpm")
			h.Write("package.json", fmt.Sprintf(`{"scripts": {"start": %q}}`, c.script))
			h.MustRun("start", c.manager, "--name", "app", "-i", c.instances, "--merge-logs", "--", "start")
			mustShowLoops(h)
			reloadUnderLoad(h, Load{Port: port, KeepAlive: c.keepAlive})
			mustStopByItself(h)
			if log := h.Log("app-out.log"); c.handler != strings.Contains(log, "closed cleanly") {
				t.Errorf("the app printed %q", log)
			}
		})
	}
}

func TestNodeThatIgnoresTheSignalIsKilled(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+"process.on('SIGTERM', () => console.log('not now'));")
	h.AsNobody().MustRun("start", "app.js", "-i", "1", "--merge-logs", "--kill-timeout", "1s")
	pid, began := h.App("app").Pid, time.Now()
	h.MustRun("stop", "app")
	if took := time.Since(began); took < time.Second || Alive(pid) || !PortIsFree(port) || h.Log("app-out.log") != "not now\n" {
		t.Errorf("after a stop of %v: alive is %v, and the app printed %q", took, Alive(pid), h.Log("app-out.log"))
	}
	h.Start("events", "app").Await("killed at kill_timeout")
}

func TestNodeScaleAndRestartLoseNothing(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "2")
	kept := StartLoad(t, Load{Port: port, Clients: testenv.Size(12, 32), KeepAlive: true, Path: "/100"})
	fresh := StartLoad(t, Load{Port: port, Clients: testenv.Size(4, 32)})
	h.MustRun("scale", "app", fmt.Sprint(testenv.Size(4, 8)))
	late := StartLoad(t, Load{Port: port, Clients: 32, KeepAlive: true, Path: "/100"})
	pids := h.Pids()
	h.MustRun("scale", "app", "1")
	h.AwaitGone(pids[1:]...)
	h.MustRun("restart", "app")
	for _, load := range []*Traffic{kept, late, fresh} {
		load.Await(10)
		t.Log(load.MustLoseNothing().OK, "requests")
	}
}

func TestNodeRestartGivesBusyClientsAsLongAsAReload(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+`
const link = require('net').connect(process.env.PMGO_AGENT_SOCKET);
server.on('listening', () => link.write('{"type":"listening","drains":true}\n{"type":"ready"}\n'));
require('readline').createInterface(link).on('line', (line) => {
  console.log(JSON.parse(line).idle_ms);
  link.write('{"type":"drained"}\n');
});`)
	h.MustRun("start", "app.js", "-i", "1", "--merge-logs", "--wait-ready")
	h.MustRun("restart", "app")
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.MustRun("restart", "app")
	awaitLog(h, "app-out.log", "250\n1000\n")
	load.MustLoseNothing()
}

func TestNodeReloadsHTTPS(t *testing.T) {
	t.Parallel()
	// A proxy copies the Connection header of the server behind it.
	h, port := nodeHost(t, `require('https').createServer(`+tlsOptionsJS+`, (req, res) =>
  setTimeout(() => res.writeHead(200, { connection: 'keep-alive' }).end('ok'), Number(req.url.slice(1)))).listen(process.env.PORT);`)
	config := writeCertificate(h)
	h.MustRun("start", "app.js", "-i", "1")
	reloadUnderLoad(h, Load{Port: port, KeepAlive: true, TLS: config})
}

func TestNodeReloadsHTTP2(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `const server = require('http2').createSecureServer({ allowHTTP1: true, ...`+tlsOptionsJS+` }, (req, res) =>
  setTimeout(() => res.end('' + process.pid), Number(req.url.slice(1)))).listen(process.env.PORT);`+closesOnSignal)
	config := writeCertificate(h)
	// Node's client, unlike Go's, repeats no request.
	h.Write("client.js", `
let stopped = false;
process.on('SIGTERM', () => (stopped = true));
async function run(path) {
  for (let session; !stopped || void session.close(); ) {
    if (!session || session.closed) session = require('http2').connect('https://127.0.0.1:' + process.env.PORT, { ca: require('fs').readFileSync('cert.pem') });
    console.log(path, await require('stream/consumers').text(session.request({ ':path': path })) || process.exit(1));
  }
}
['/10', '/300'].forEach(run);`)
	h.MustRun("start", "app.js", "-i", "1")
	client := h.Spawn(h.Command("node", "client.js"))
	client.Await("/300")
	reloadUnderLoad(h, Load{Port: port, KeepAlive: true, TLS: config})
	client.Await(fmt.Sprint("/300 ", h.App("app").Pid))
	client.Signal(syscall.SIGTERM)
	client.MustExit(0)
	mustStopByItself(h)
}

func TestNodeStopWaitsForRequestsOnly(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `
const later = (finish) => (console.log('asked'), setTimeout(finish, 1000));
require('http').createServer((req, res) => (req.url === '/slow' ? later(() => res.end('slow')) : res.end()))
  .on('upgrade', (_, socket) => setInterval(() => socket.write('HTTP/1.1 101 Chatty\r\n\r\n'), 20))
  .listen(process.env.PORT);
require('net').createServer((socket) => socket.once('data', () => later(() => socket.write('plain\n')))).listen(process.env.PLAIN_PORT);`)
	plainPort := FreePort(t)
	h.Setenv("PLAIN_PORT", fmt.Sprint(plainPort))
	// A drain that waited for the WebSocket would outlast the test.
	h.MustRun("start", "app.js", "--kill-timeout", "3600000")
	AwaitBody(t, port, "")
	send := func(port int, text string) *bufio.Reader {
		conn, err := net.Dial("tcp", Address(port))
		h.Check(err)
		t.Cleanup(func() { conn.Close() })
		h.Check(conn.SetDeadline(time.Now().Add(time.Minute)))
		fmt.Fprint(conn, text)
		return bufio.NewReader(conn)
	}
	for _, headers := range []string{"", "Connection: upgrade\r\nUpgrade: websocket\r\n"} {
		_, err := http.ReadResponse(send(port, "GET / HTTP/1.1\r\nHost: x\r\n"+headers+"\r\n"), nil)
		h.Check(err)
	}
	slow, plain := send(port, "GET /slow HTTP/1.1\r\nHost: x\r\n\r\n"), send(plainPort, "question")
	h.AwaitText(h.Home.Logs()+"/app-out.log", "asked\nasked")
	h.MustRun("stop", "app")

	if answer, _ := io.ReadAll(slow); !strings.HasSuffix(string(answer), "slow") {
		t.Errorf("the request in flight got %q", answer)
	}
	if answer, err := plain.ReadString('\n'); answer != "plain\n" {
		t.Errorf("the plain connection got %q, %v", answer, err)
	}
}

func TestNodeStopWaitsForAFirstRequest(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+"server.on('connection', () => console.log('connected'));")
	h.MustRun("start", "app.js")
	far := loadClient{Port: port, Timeout: 30 * time.Second}
	h.Check(far.connect())
	awaitLog(h, "app-out.log", "connected")
	stop := h.Start("stop", "app")
	testenv.Eventually(t, "the drain begins", func() bool { return PortIsFree(port) })
	time.Sleep(500 * time.Millisecond) // the client's distance
	if _, err := far.request(); err != nil {
		t.Error(err)
	}
	stop.MustExit(0)
}
