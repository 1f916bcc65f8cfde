package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// checkedServer fails /health while a file "sick" or "sick-PID" exists.
const checkedServer = `const fs = require('fs');
require('http').createServer((req, res) => {
  if (req.url === '/health' && ['sick', 'sick-' + process.pid].some(fs.existsSync)) {
    res.statusCode = 503;
    fs.writeFileSync('probed', 'sick');
  }
  res.end('one ' + process.pid);
}).listen(process.env.PORT, '127.0.0.1');
`

func checkedHost(t *testing.T, settings string) (h *Host, port int) {
	t.Helper()
	testenv.Need(t, "node")
	h = NewHost(t)
	h.Write("app.js", checkedServer)
	h.Write("app.json", `{name: "app", script: "app.js", `+settings+`}`)
	return h, h.UsePort()
}

func TestHealthCheckGatesStart(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]string{"http": `http: "/health"`, "command": `command: "test ! -e sick || { echo sick > probed; false; }"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := checkedHost(t, "health_check: {"+check+"}")
			h.Write("sick", "")
			start := h.Start("start", "app.json")
			h.AwaitText("probed", "sick")
			if status := h.App("app").Status(); status != "launching" {
				t.Errorf("the sick app is %s", status)
			}
			h.Check(os.Remove(h.Path("sick")))
			start.MustExit(0)
		})
	}
}

func TestStartFailsOnItsHealthCheck(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("app.json", fmt.Sprintf(`{name: "app", script: "sleep 600", listen_timeout: 2000, health_check: {tcp: "%d"}}`, FreePort(t)))
	h.MustFail("connection refused", "start", "app.json")
}

func TestOnlyTheSickWorkerIsReplaced(t *testing.T) {
	t.Parallel()
	h, port := checkedHost(t, `instances: 2, health_check: {http: "/health", interval: 50, retries: 2}`)
	h.MustRun("start", "app.json")
	old := h.Pids("app")
	traffic := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Write(fmt.Sprint("sick-", old[1]), "")
	h.AwaitGone(old[1])
	traffic.MustLoseNothing()
	if now := h.AwaitStatus("app", 2, "online"); now[0].Pid != old[0] {
		t.Error("the healthy worker was replaced too")
	}
	h.Start("events", "app").Await("status 503")
}

func TestSickForkIsRestarted(t *testing.T) {
	t.Parallel()
	h, _ := checkedHost(t, `health_check: {http: "/health", interval: 50, retries: 2}`)
	h.MustRun("start", "app.json")
	old := h.App("app").Pid
	h.Write(fmt.Sprint("sick-", old), "")
	h.Await("app", 1, "is replaced", func(in Instance) bool { return in.Status() == "online" && in.Pid != old })
}

// With a shared port, the old workers answer probes that are meant for the new one.
func TestOldWorkersCannotVouchForARelease(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port := h.UsePort()
	release := func(delay float64, status int) {
		h.Write("app.py", fmt.Sprintf(`import os, socket, time
time.sleep(%g)
s = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))
while True:
    with s.accept()[0] as c:
        c.recv(4096)
        c.send(b'HTTP/1.0 %d X\r\n\r\n')
`, delay, status))
	}
	release(0, 200)
	h.MustRun("start", "app.py", "--interpreter", Python(t), "-i", "2", "--health-check", "http://"+Address(port)+"/")
	old := h.Pids("app")
	release(0.3, 500)
	h.MustFail("status 500", "reload", "app", "--listen-timeout", "5s")
	if now := h.Pids("app"); !slices.Equal(now, old) {
		t.Errorf("workers %v became %v", old, now)
	}
	release(0, 200)
	h.MustRun("reload", "app")
}
