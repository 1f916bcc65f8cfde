package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// rolloutHost runs release "one" of app.js as two workers.
func rolloutHost(t *testing.T) (h *Host, port int) {
	t.Helper()
	testenv.Need(t, "node")
	h = NewHost(t)
	port = h.UsePort()
	h.Write("app.js", NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "2")
	return h, port
}

// gatedRelease notes its pid in "booting", and listens once "gate" exists.
func gatedRelease(release string) string {
	return `const fs = require('fs');
fs.appendFileSync('booting', process.pid + '\n');
(function boot() {
  if (!fs.existsSync('gate')) return setTimeout(boot, 10);
  ` + NodeServer(release) + `})();`
}

// mustServe waits until every instance has answered with this release.
func mustServe(h *Host, port int, release string) {
	h.T.Helper()
	traffic := StartLoad(h.T, Load{Port: port, Clients: 8})
	for _, pid := range h.Pids("app") {
		traffic.AwaitBody(fmt.Sprint(release, " ", pid))
	}
	traffic.MustLoseNothing()
}

var diesAfterListening = NodeServer("two") + "server.on('listening', () => setTimeout(() => { throw new Error('no database') }, 300));"

// startSlowLoad keeps so many requests in flight that any worker that accepts
// has some, and the others are over their share.
func startSlowLoad(t *testing.T, port int) *Traffic {
	return StartLoad(t, Load{Port: port, Clients: 32, Path: "/100"})
}

func TestBadReleaseLeavesTheOldWorkers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		release, cause string
		flags          []string
	}{
		"syntax error":         {release: "this is not JavaScript", cause: "SyntaxError"},
		"never listens":        {release: "setInterval(() => {}, 1000);", cause: "listen", flags: []string{"--listen-timeout", "1500ms"}},
		"dies after listening": {release: diesAfterListening, cause: "no database"},
		"fails its health check": {
			release: NodeServer("two") + "server.prependListener('request', (req, res) => (res.statusCode = 503));",
			cause:   "status 503", flags: []string{"--health-check", "/health", "--listen-timeout", "5s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, port := rolloutHost(t)
			old, settings := h.Pids("app"), h.List("app")[0].Field("listen_timeout")
			traffic := startSlowLoad(t, port)
			h.Write("app.js", c.release)
			h.MustFail(c.cause, append([]string{"reload", "app"}, c.flags...)...)
			traffic.MustLoseNothing()
			if now := h.Pids("app"); !slices.Equal(now, old) || h.List("app")[0].Field("listen_timeout") != settings {
				t.Errorf("workers %v became %v, or their settings changed", old, now)
			}
			mustServe(h, port, "one")
		})
	}
}

func TestABadReleaseThatChangesHowThePortIsSharedIsRolledBack(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	for name, c := range map[string]struct{ from, to string }{
		"fork to cluster": {"", "instances: 2"},
		"fork to listen":  {"", "listen: [ADDRESS]"},
		"cluster to fork": {"instances: 2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			port := h.UsePort()
			release := func(folder, source, settings string) {
				h.Write(folder+"/app.js", source)
				h.Symlink(folder, "current")
				h.Write("apps.yml", "- name: app\n  script: current/app.js\n  "+strings.Replace(settings, "ADDRESS", strconv.Quote(Address(port)), 1))
			}
			ids := func() (ids []string) {
				for _, in := range h.List("app") {
					ids = append(ids, in.Field("pm_id"))
				}
				return ids
			}
			release("one", NodeServer("one"), c.from)
			h.MustRun("start", "apps.yml")
			before := ids()
			release("two", NodeServer("two")+"server.on('listening', () => setTimeout(() => { throw new Error('no database') }, 50));", c.to)
			h.MustFail("stays on its old release", "reload", "apps.yml")
			mustServe(h, port, "one")
			if after := ids(); !slices.Equal(after, before) {
				t.Errorf("instances %v became %v", before, after)
			}
		})
	}
}

func TestAReloadJustAfterATakeoverStillExpectsThePort(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port := h.UsePort()
	h.Write("one/app.py", fmt.Sprintf("import socket, time\nserver = socket.create_server(('127.0.0.1', %d))\ntime.sleep(600)", port))
	h.Write("two/app.py", "print('no server')")
	h.Symlink("one", "current")
	h.MustRun("start", "current/app.py", "--interpreter", Python(t))
	// On a busy machine the start returns before Python has got that far.
	testenv.Eventually(t, "the port is listed", func() bool { return strings.Contains(h.MustRun("list").Stdout, Address(port)) })
	h.MustRun("update")
	h.Symlink("two", "current")
	h.MustFail("stays on its old release", "reload", "app")
}

func TestReloadHoldsBackAWrappedOrDeclaredServer(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"wrapped", "declared"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			h, port := nodeHost(t, "")
			h.Write("wrapper", wrapperJS)
			start, listen := []string{"./wrapper", "-i", "2"}, "process.env.PORT, '127.0.0.1'"
			release := func(source string) { h.Write("app.js", source) }
			if way == "declared" {
				start = []string{"app.js", "--listen", Address(port)}
				release = func(source string) { h.Write("app.js", strings.Replace(source, listen, "{ fd: 3 }", 1)) }
			}
			release(NodeServer("one"))
			h.MustRun(append([]string{"start", "--name", "app"}, start...)...)
			traffic := startSlowLoad(t, port)
			release(diesAfterListening)
			h.MustFail("no database", "reload", "app")
			traffic.MustLoseNothing()

			// The old workers must not answer all of the new one's probes.
			release(NodeServer("two") + "server.prependListener('request', (req, res) => (res.statusCode = 503));")
			h.MustFail("status 503", "reload", "app", "--health-check", "/", "--listen-timeout", "5s")
		})
	}
}

// Node's own primary takes the handle from its server, and gives workers a stand-in.
func TestReloadOfAnAppWithItsOwnCluster(t *testing.T) {
	t.Parallel()
	const primary = "if (require('cluster').isPrimary) return require('cluster').fork();\n"
	h, port := nodeHost(t, primary+NodeServer("one"))
	h.Write("wrapper", wrapperJS)
	h.MustRun("start", "./wrapper", "--name", "app", "--instances", "2")
	old := h.Pids()
	h.Write("app.js", primary+NodeServer("two"))
	h.MustRun("reload", "app")
	h.AwaitGone(old...)
	eachAnswersAlone(h, port, h.Pids())
}

func TestReloadHoldsBackAGoServer(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	h.Write("run", "#!/bin/sh\nexec ./go-server\n")
	h.MustRun("start", "./run", "--name", "app", "-i", "2")
	traffic := StartLoad(t, Load{Port: port, Clients: 32, Path: "/io-bound?ms=100"})
	h.Write("run", "#!/bin/sh\n(sleep 0.3; kill -KILL $$) &\nexec ./go-server\n")
	h.MustFail("SIGKILL", "reload", "app")
	traffic.MustLoseNothing()
}

func TestReloadCatchesACrashOnTheFirstRequest(t *testing.T) {
	t.Parallel()
	h, port := rolloutHost(t)
	old := h.Pids("app")
	startSlowLoad(t, port)
	h.Write("app.js", NodeServer("two")+"server.on('request', () => { throw new Error('no template') });")
	// The default watch leaves 400 ms for the request, which a crowded host can miss.
	h.MustFail("no template", "reload", "app", "--wait", fmt.Sprint(testenv.Size(10_000, 0)))
	if now := h.Pids("app"); !slices.Equal(now, old) {
		t.Errorf("workers %v became %v", old, now)
	}
}

// The replacement never says ready, so only the daemon's end can end its hold.
func TestReloadHoldEndsWithTheDaemon(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "1")
	old := h.App("app").Pid
	h.Write("app.js", NodeServer("two")+"server.on('listening', () => require('fs').writeFileSync('listens', 'yes'));")
	h.Start("reload", "app", "--wait-ready")
	h.AwaitText("listens", "yes")
	h.Kill(old, syscall.SIGSTOP)
	keeper := h.KeeperPid()
	h.Kill(keeper, syscall.SIGSTOP)
	defer h.Kill(old, syscall.SIGCONT)
	defer h.Kill(keeper, syscall.SIGCONT)
	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	if body := MustGet(t, port, "/"); !strings.HasPrefix(body, "two") {
		t.Errorf("the answer is %q", body)
	}
}

func TestReloadOutlivesTheOldWorker(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "1", "--restart-delay", "60000")
	old := h.App("app").Pid
	h.Write("app.js", NodeServer("two"))
	reload := h.Start("reload", "app")
	reload.Await("watching")
	h.Kill(old, syscall.SIGKILL)
	h.AwaitGone(old)
	if body := MustGet(t, port, "/"); !strings.HasPrefix(body, "two") {
		t.Errorf("the answer is %q", body)
	}
	reload.MustExit(0)
	mustServe(h, port, "two")
}

func TestSlowBootLosesNothing(t *testing.T) {
	t.Parallel()
	h, port := rolloutHost(t)
	traffic := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Write("app.js", fmt.Sprintf("setTimeout(() => { %s }, %d);", NodeServer("two"), testenv.Size(1200, 8000)))
	h.MustRun("reload", "app")
	traffic.AwaitBody("two")
	traffic.MustLoseNothing()
	mustServe(h, port, "two")
}

func TestReloadFollowsTheCurrentLink(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("releases/1/app.js", NodeServer("one"))
	h.Write("releases/2/app.js", NodeServer("two"))
	h.Write("releases/3/app.js", "throw new Error('broken')")
	h.Symlink("releases/1", "current")
	h.In("current").MustRun("start", "app.js", "-i", "2")
	h.Symlink("releases/2", "current")
	h.MustRun("reload", "app")
	mustServe(h, port, "two")

	h.Symlink("releases/3", "current")
	h.MustFail("broken", "reload", "app")
	crashed := h.Pids("app")[0]
	h.Kill(crashed, syscall.SIGKILL)
	h.Await("app", 2, "are back", func(in Instance) bool { return in.Status() == "online" && in.Pid != crashed })
	mustServe(h, port, "two")
}

func TestLaterFailureLeavesTheAppMixed(t *testing.T) {
	t.Parallel()
	h, port := rolloutHost(t)
	old := h.Pids("app")
	traffic := StartLoad(t, Load{Port: port})
	h.Write("app.js", "if (process.env.NODE_APP_INSTANCE === '1') throw new Error('not me');\n"+NodeServer("two"))
	h.MustFail("mixed", "reload", "app")
	traffic.MustLoseNothing()
	if now := h.Pids("app"); now[0] == old[0] || now[1] != old[1] {
		t.Errorf("workers %v became %v, want only the first replaced", old, now)
	}
}

func TestSecondRolloutWaitsAndCtrlCStopsNeither(t *testing.T) {
	t.Parallel()
	h, port := rolloutHost(t)
	traffic := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Write("app.js", gatedRelease("two"))
	first := h.Start("reload", "app")
	h.AwaitText("booting", "\n")
	second := h.Start("reload", "app")
	second.Await("waiting")
	first.Signal(syscall.SIGINT)
	first.Await("The daemon carries on")
	first.Wait()
	if booting := strings.Fields(h.Read("booting")); len(booting) != 1 {
		t.Errorf("%v boot at once", booting)
	}
	h.Write("gate", "")
	second.MustExit(0)
	traffic.MustLoseNothing()
	if booted := strings.Fields(h.Read("booting")); len(booted) != 4 {
		t.Errorf("%v booted, want two whole rollouts", booted)
	}
	mustServe(h, port, "two")
}

func TestStopAndDeleteCancelARollout(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"stop", "delete"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			h, port := rolloutHost(t)
			pids := h.Pids("app")
			h.Write("app.js", gatedRelease("two"))
			reload := h.Start("reload", "app")
			var booting int
			_, err := fmt.Sscan(h.AwaitText("booting", "\n"), &booting)
			h.Check(err)
			queued := h.Start("scale", "app", "3")
			queued.Await("waiting")
			h.MustRun(verb, "app")
			reload.MustExit(1)
			queued.MustExit(1)
			if slices.ContainsFunc(append(pids, booting), Alive) || !PortIsFree(port) {
				t.Error("a worker or its port outlived the command")
			}
			h.AwaitStatus("app", map[string]int{"stop": 2}[verb], "stopped")
		})
	}
}

func TestReloadNeverRunsAnUnsharedAppTwice(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"fork": nil, "cluster with no port": {"-i", "2"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			h.Write("app.sh", `#!/bin/sh
lock=lock-$NODE_APP_INSTANCE
mkdir $lock || echo $lock >> twice
trap 'sleep 0.2; rmdir $lock; exit' TERM
sleep 600 & wait
`)
			h.MustRun(append([]string{"start", "app.sh"}, flags...)...)
			old := h.Pids("app")
			h.MustRun("reload", "app")
			if twice := h.Read("twice"); twice != "" || slices.ContainsFunc(old, Alive) {
				t.Errorf("old workers live on, or ran beside new ones: %q", twice)
			}
			h.AwaitStatus("app", len(old), "online")
		})
	}
}

func TestScaleKeepsTheLowestInstances(t *testing.T) {
	t.Parallel()
	h, port := rolloutHost(t)
	first := h.Pids("app")[0]
	traffic := StartLoad(t, Load{Port: port, KeepAlive: true})
	for _, step := range []struct {
		count string
		want  int
	}{{"+2", 4}, {"-1", 3}, {"1", 1}, {"1", 1}, {"2", 2}} {
		h.MustRun("scale", "app", step.count)
		list := h.List("app")
		if len(list) != step.want || list[0].Pid != first {
			t.Fatalf("scale %s left %d instances, the first with pid %d, not %d", step.count, len(list), list[0].Pid, first)
		}
		for index, in := range list {
			if in.Field("NODE_APP_INSTANCE") != fmt.Sprint(index) || in.Status() != "online" {
				t.Errorf("instance %d is %s, with index %s", index, in.Status(), in.Field("NODE_APP_INSTANCE"))
			}
		}
	}
	h.MustFail("app", "scale", "app", "-2")
	traffic.MustLoseNothing()
}
