package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

const javaServer = `public class Server {
  public static void main(String[] args) throws Exception {
    var address = new java.net.InetSocketAddress(Integer.parseInt(System.getenv("PORT")));
    var server = com.sun.net.httpserver.HttpServer.create(address, 0);
    server.createContext("/", exchange -> {
      exchange.sendResponseHeaders(200, 0);
      exchange.close();
    });
    server.start();
  }
}
`

// unmodified holds, for each kind of program, what sets it up and returns the
// words of its start command.
func unmodified() map[string]func(h *Host) []string {
	return map[string]func(h *Host) []string{
		"go": func(h *Host) []string { return []string{Build(h.T, "./e2e/testdata/plainserver")} },
		"python": func(h *Host) []string {
			return []string{Python(h.T), "--", "-m", "http.server", h.Getenv("PORT")}
		},
		"java": func(h *Host) []string {
			h.Write("Server.java", javaServer)
			h.Spawn(h.Command(testenv.Need(h.T, "javac"), "-J-XX:TieredStopAtLevel=1", "Server.java")).MustExit(0)
			return []string{"java", "--", "-XX:TieredStopAtLevel=1", "Server"}
		},
		"bun": func(h *Host) []string {
			testenv.Need(h.T, "bun")
			return []string{h.Write("app.js", "Bun.serve({ fetch: () => new Response('bun') });"), "--interpreter", "bun"}
		},
		"wrapped node": func(h *Host) []string {
			testenv.Need(h.T, "node")
			h.Write("app.js", NodeServer("one"))
			return []string{h.Write("run.sh", "#!/bin/sh\nnode app.js\necho ended\n")}
		},
	}
}

// mustRefuseNothing allows for a program that drops its own requests on SIGTERM.
func mustRefuseNothing(t *testing.T, traffic *Traffic, instances int) {
	t.Helper()
	traffic.Await(20)
	tally := traffic.Stop()
	for cause, count := range tally.Causes {
		if strings.HasPrefix(cause, "connect:") && !strings.Contains(cause, "reset") || count > 4*instances {
			t.Errorf("%d of %d requests failed with %q", count, tally.OK+tally.Failed, cause)
		}
	}
}

func TestAnyProgramSharesItsPort(t *testing.T) {
	t.Parallel()
	for name, setUp := range unmodified() {
		for _, user := range []string{"nobody", "root"} {
			if user == "root" && name != "go" && !testenv.Full() {
				continue
			}
			t.Run(name+" as "+user, func(t *testing.T) {
				t.Parallel()
				h := NewHost(t)
				if user == "root" {
					testenv.NeedRoot(t)
				} else {
					h.AsNobody()
				}
				port := h.UsePort()
				h.MustRun(slices.Concat([]string{"start", "--name", "app", "-i", "2"}, setUp(h))...)
				eachAnswersAlone(h, port, h.Pids("app"))
				traffic, reloads := StartLoad(t, Load{Port: port}), testenv.Size(1, 5)
				for range reloads {
					old := h.Pids("app")
					h.MustRun("reload", "app")
					h.AwaitGone(old...)
				}
				mustRefuseNothing(t, traffic, 2*reloads)
				h.Await("app", 2, "run after no crash", func(in Instance) bool { return in.Status() == "online" && in.Restarts() == reloads })
				h.MustRun("stop", "app")
				if !PortIsFree(port) {
					t.Error("the port is still taken after stop")
				}
			})
		}
	}
}

// eachAnswersAlone freezes each of two instances in turn.
func eachAnswersAlone(h *Host, port int, pids []int) {
	h.T.Helper()
	for _, pid := range pids {
		h.Check(syscall.Kill(-pid, syscall.SIGSTOP))
		testenv.Eventually(h.T, "the instance is frozen", func() bool { return strings.Contains(Proc(pid, "status"), "State:\tT") })
		// A frozen thread may have been the one that the kernel chose to wake.
		traffic := StartLoad(h.T, Load{Port: port, Clients: 1})
		traffic.Await(2)
		h.Check(syscall.Kill(-pid, syscall.SIGCONT))
		traffic.MustLoseNothing()
	}
}

func TestGunicornTakesADeclaredSocket(t *testing.T) {
	t.Parallel()
	gunicorn := testenv.Need(t, "gunicorn")
	h := NewHost(t)
	port := FreePort(t)
	h.Write("site_app.py", "import os\ndef app(env, start):\n    start('200 OK', [])\n    return [b'gunicorn %d.' % os.getppid()]\n")
	h.MustRun("start", gunicorn, "--name", "app", "--listen", Address(port), "--", "site_app:app")
	traffic := StartLoad(t, Load{Port: port})
	old := h.App("app").Pid
	h.MustRun("reload", "app")
	traffic.AwaitBody(fmt.Sprintf("gunicorn %d.", h.App("app").Pid))
	h.AwaitGone(old)
	traffic.MustLoseNothing()
}

func TestDeclaredLowPortUnderAnotherUser(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	if start, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start"); string(start) != "1024\n" {
		t.Skip("low ports are not reserved here")
	}
	h := NewHost(t)
	unique := FreePort(t)
	host := fmt.Sprintf("127.79.%d.%d", unique>>8, unique&255)
	config := func(more string) string {
		return h.Write("app.json", fmt.Sprintf(`{name: "app", script: %q, args: "-m http.server -b %s 81", user: "nobody", instances: 2, %s}`, Python(t), host, more))
	}
	h.MustFail("listen:", "start", config(""))
	h.MustRun("start", config(fmt.Sprintf(`listen: ["%s:81"]`, host)))
	for _, pid := range h.Pids("app") {
		if !strings.Contains(Proc(pid, "status"), "Uid:\t65534") {
			t.Errorf("process %d is not nobody's", pid)
		}
	}
	conn, err := net.Dial("tcp", host+":81")
	h.Check(err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	var version, status string
	if _, err := fmt.Fscan(conn, &version, &status); status != "200" {
		t.Errorf("the answer is %q (%v)", status, err)
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port, server := h.UsePort(), Build(t, "./e2e/testdata/plainserver")
	h.MustRun("start", server, "--name", "first", "-i", "2")
	h.MustFail("address already in use", "start", server, "--name", "second", "-i", "2")
	h.MustFail("address already in use", "start", server, "--name", "third", "--listen", fmt.Sprint(port))
	MustGet(t, port, "/")
	h.MustRun("delete", "first")
	h.MustRun("start", server, "--name", "fourth")
}

func TestConnectionsQueueAcrossARestartAndATakeover(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port := h.UsePort()
	h.MustRun("start", Build(t, "./e2e/testdata/plainserver"), "--name", "app", "-i", "2")
	traffic := StartLoad(t, Load{Port: port})
	daemon := h.DaemonPid()
	h.Kill(daemon, syscall.SIGKILL)
	h.AwaitGone(daemon)
	h.Info()
	h.MustRun("restart", "app")
	for _, pid := range h.Pids("app") {
		h.Kill(pid, syscall.SIGKILL)
	}
	h.Await("app", 2, "are back", func(in Instance) bool { return in.Status() == "online" && in.Restarts() == 2 })
	mustRefuseNothing(t, traffic, 4)
}

func TestReloadMovesToAnotherAddress(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port, next := h.UsePort(), FreePort(t)
	h.MustRun("start", h.Write("app.js", NodeServer("one")), "-i", "2")
	traffic := StartLoad(t, Load{Port: port})
	h.Write("app.js", strings.Replace(NodeServer("two"), ", '127.0.0.1'", "", 1))
	h.MustRun("reload", "app")
	traffic.AwaitBody("two")
	mustRefuseNothing(t, traffic, 1)
	h.Write("app.js", strings.Replace(NodeServer("three"), "process.env.PORT", fmt.Sprint(next), 1))
	h.MustRun("reload", "app")
	AwaitBody(t, next, "three")
	testenv.Eventually(t, "the old port is free", func() bool { return PortIsFree(port) })
}

func TestSocketTroubleIsAnEvent(t *testing.T) {
	t.Parallel()
	h := NewHost(t).AsNobody()
	port := h.UsePort()
	h.Write("app.py", `import ctypes, os, signal, socket
def trouble(*_):
    s.shutdown(socket.SHUT_RDWR)
    ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
    socket.socket().bind(('127.0.0.1', 0))
signal.signal(signal.SIGUSR1, trouble)
s = socket.create_server(('127.0.0.1', int(os.environ['PORT'])))
while True: signal.pause()
`)
	h.MustRun("start", "app.py", "--interpreter", Python(t), "-i", "2")
	h.Kill(h.Pids("app")[0], syscall.SIGUSR1)
	events := h.Start("events", "app", "--follow")
	events.Await("it listens again")
	events.Await("may not inspect")
	conn, err := net.Dial("tcp", Address(port))
	h.Check(err)
	conn.Close()
}
