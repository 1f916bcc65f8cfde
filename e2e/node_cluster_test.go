package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// nodeHost returns a host with a port in PORT and the source in app.js.
func nodeHost(t *testing.T, source string) (h *Host, port int) {
	t.Helper()
	testenv.Need(t, "node")
	h = NewHost(t)
	h.Write("app.js", source)
	return h, h.UsePort()
}

// writeCertificate leaves key.pem and cert.pem, and returns a client's settings.
func writeCertificate(h *Host) *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	h.Check(err)
	h.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	h.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

const tlsOptionsJS = `{ key: require('fs').readFileSync('key.pem'), cert: require('fs').readFileSync('cert.pem') }`

// greeting returns all that a server says on a new connection.
func greeting(network, address string) (string, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	text, err := io.ReadAll(conn)
	return string(text), err
}

func TestNodeWorkersShareEveryKindOfAddress(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `
const net = require('net'), { once } = require('events'), { PORT, V6_PORT } = process.env;
const serve = async (name, options) => {
  const server = net.createServer((socket) => socket.end(name)).listen(options);
  await once(server, 'listening');
  return server.address().port;
};
(async () => {
  await serve('any', { port: PORT });
  await serve('v6', { port: V6_PORT, host: '::', ipv6Only: true }).catch(() => {});
  await serve('path', { path: 'app.sock', writableAll: true });
  await serve('abstract', { path: '\0pmgo-test-' + PORT });
  const chosen = [await serve('first', { port: 0 }), await serve('second', { port: 0 })];
  const udp = require('dgram').createSocket({ type: 'udp4', reuseAddr: true }, (_, from) => udp.send('udp', from.port, from.address));
  await once(udp.bind(PORT, '127.0.0.1'), 'listening');
  const twice = await serve('twice', { port: PORT }).catch((error) => error.code);
  console.log(require('cluster').isWorker, twice, ...chosen);
  process.send('ready');
})();`)
	v6Port := FreePort(t)
	h.Setenv("V6_PORT", fmt.Sprint(v6Port))
	h.MustRun("start", "app.js", "-i", "2", "--wait-ready", "--merge-logs")

	var lines []string
	testenv.Eventually(t, "both workers print", func() bool {
		lines = strings.Split(h.Log("app-out.log"), "\n")
		return len(lines) == 3
	})
	var first, second int
	if _, err := fmt.Sscanf(lines[0], "true EADDRINUSE %d %d", &first, &second); err != nil || lines[1] != lines[0] {
		t.Fatalf("want the same two ports from both workers, got %q", lines)
	}
	cases := [][3]string{
		{"tcp", Address(port), "any"},
		{"tcp", Address(first), "first"},
		{"tcp", Address(second), "second"},
		{"unix", h.Path("app.sock"), "path"},
		{"unix", fmt.Sprint("@pmgo-test-", port), "abstract"},
	}
	if probe, err := net.Listen("tcp6", "[::1]:0"); err == nil {
		probe.Close()
		cases = append(cases, [3]string{"tcp", fmt.Sprint("[::1]:", port), "any"}, [3]string{"tcp", fmt.Sprint("[::1]:", v6Port), "v6"})
	}
	for _, c := range cases {
		if got, err := greeting(c[0], c[1]); got != c[2] {
			t.Errorf("%s answers %q, %v; want %q", c[1], got, err, c[2])
		}
	}
	if got, err := greeting("tcp", Address(v6Port)); err == nil {
		t.Errorf("IPv4 reached an ipv6Only server, which said %q", got)
	}
	if info, err := os.Stat(h.Path("app.sock")); err != nil || info.Mode()&0o002 == 0 {
		t.Errorf("writableAll gave %v, %v", info, err)
	}

	udp, err := net.Dial("udp", Address(port))
	h.Check(err)
	defer udp.Close()
	h.Check(udp.SetDeadline(time.Now().Add(30 * time.Second)))
	fmt.Fprint(udp, "?")
	answer := make([]byte, 3)
	if _, err := udp.Read(answer); string(answer) != "udp" {
		t.Errorf("UDP answers %q, %v", answer, err)
	}
}

func TestNodeSeesBindErrors(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `require('https').createServer(`+tlsOptionsJS+`).listen(process.env.PORT, '127.0.0.1');`)
	writeCertificate(h)
	taken, err := net.Listen("tcp", Address(port))
	h.Check(err)
	defer taken.Close()
	h.MustFail("EADDRINUSE", "start", "app.js", "-i", "1")
}

func TestNodeTLSSessionSurvivesItsWorker(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `require('tls').createServer(`+tlsOptionsJS+`, (socket) => socket.end('' + process.pid)).listen(process.env.PORT);`)
	config := writeCertificate(h)
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	h.MustRun("start", "app.js", "-i", "1")
	visit := func() (pid string, resumed bool) {
		conn, err := tls.Dial("tcp", Address(port), config)
		h.Check(err)
		defer conn.Close()
		text, _ := io.ReadAll(conn)
		return string(text), conn.ConnectionState().DidResume
	}
	first, _ := visit()
	old := h.App("app").Pid
	h.Kill(old, syscall.SIGKILL)
	h.AwaitGone(old)
	if second, resumed := visit(); second == first || !resumed {
		t.Errorf("worker %s after %s: resumed is %v", second, first, resumed)
	}
}

func TestNodeCloseFreesThePort(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+`
process.on('SIGUSR2', () => server.close());
process.on('SIGHUP', () => require('cluster').worker.disconnect());
process.on('disconnect', () => console.log('disconnected'));`)
	h.MustRun("start", "app.js", "-i", "1", "--merge-logs")
	pid := h.App("app").Pid
	h.Kill(pid, syscall.SIGUSR2)
	testenv.Eventually(t, "the port is free", func() bool { return PortIsFree(port) })
	if !Alive(pid) {
		t.Fatal("the channel did not keep the worker alive")
	}
	h.Kill(pid, syscall.SIGHUP)
	h.AwaitText(h.Home.Logs()+"/app-out.log", "disconnected")
	if body := AwaitBody(t, port, "one"); body == fmt.Sprint("one ", pid) {
		t.Errorf("the disconnected worker still answers")
	}
}

func TestNodeKilledWorkerRefusesNoConnection(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "1")
	for range testenv.Size(2, 10) {
		pid := h.App("app").Pid
		h.Kill(pid, syscall.SIGKILL)
		h.AwaitGone(pid)
		if body := MustGet(t, port, "/"); body == fmt.Sprint("one ", pid) {
			t.Fatalf("the killed worker answered")
		}
	}
}

func TestNodeListensOnADeclaredDescriptor(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, `require('http').createServer((_, res) => res.end('declared')).listen({ fd: 3 });`)
	h.Write("apps.yaml", fmt.Sprintf("apps: [{script: app.js, instances: 2, listen: [%q]}]", Address(port)))
	h.MustRun("start", "apps.yaml")
	AwaitBody(t, port, "declared")
}

func TestNodeSocketsThatBypassTheCluster(t *testing.T) {
	t.Parallel()
	const server = `const at = { port: +process.env.PORT, host: '127.0.0.1' };
require('http').createServer((_, response) => response.end('one'))`
	h, port := nodeHost(t, server+".listen({ ...at, reusePort: true });")
	h.MustRun("start", "app.js", "-i", "1")
	reloadUnderLoad(h, Load{Port: port})
	h.MustRun("delete", "app")

	h.Write("app.js", server+".listen(new (require('net').BoundSocket)(at));")
	h.MustRun("start", "app.js", "-i", "1")
	h.AwaitText(h.Home.Log(), "share: bind")
	h.MustRun("restart", "app", "--share", "bind")
	reloadUnderLoad(h, Load{Port: port})
}

func TestNodeHealthProbeReachesEachWorker(t *testing.T) {
	t.Parallel()
	h, _ := nodeHost(t, `
let sick = false;
process.on('SIGUSR2', () => (sick = true));
require('http').createServer((req, res) => res.writeHead(sick || !req.socket.remoteAddress ? 500 : 200).end()).listen(process.env.PORT);`)
	h.Write("apps.yaml", "apps: [{script: app.js, instances: 2, health_check: {http: /, interval: 100ms, retries: 2}}]")
	h.MustRun("start", "apps.yaml")
	before := h.Pids()
	h.Kill(before[1], syscall.SIGUSR2)
	h.AwaitGone(before[1])
	if after := h.AwaitStatus("app", 2, "online"); after[0].Pid != before[0] {
		t.Errorf("the healthy worker %d was replaced by %d", before[0], after[0].Pid)
	}
}
