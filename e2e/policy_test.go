package e2e

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

// pastEvents returns the events of one kind, oldest first.
func pastEvents(h *Host, kind string, targets ...string) (events []*pb.Event) {
	h.T.Helper()
	conn := h.Conn()
	defer conn.Close()
	stream, err := pb.NewDaemonClient(conn).Events(h.Context(), &pb.EventsRequest{Targets: targets, Last: 1000})
	for err == nil {
		var event *pb.Event
		if event, err = stream.Recv(); event.GetKind() == kind {
			events = append(events, event)
		}
	}
	if err != io.EOF { //nolint:errorlint // a stream's end is never wrapped
		h.T.Fatal(err)
	}
	return events
}

// awaitStarts waits until an app has been started n times for this reason.
func awaitStarts(h *Host, name, reason string, n int) {
	h.T.Helper()
	testenv.Eventually(h.T, fmt.Sprintf("%s is started %d times by %s", name, n, reason), func() bool {
		return len(slices.DeleteFunc(pastEvents(h, "start", name), func(e *pb.Event) bool { return e.Reason != reason })) >= n
	})
}

func numbersIn(text string) (numbers []int) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func TestPausesBetweenRestarts(t *testing.T) {
	h := newIdleHost(t)
	h.Write("crash.sh", `date +%s%3N >> "$name.starts"; exit 1`)
	h.Write("apps.yml", `
- {name: default, script: crash.sh, max_restarts: 5, min_uptime: 20s}
- {name: fixed, script: crash.sh, max_restarts: 3, min_uptime: 20s, restart_delay: 400}
- {name: growing, script: crash.sh, max_restarts: 4, min_uptime: 20s, exp_backoff_restart_delay: 200, restart_delay: 1h}`)
	h.MustRun("start", "apps.yml", "--no-wait")
	for name, least := range map[string][]int{"default": {100, 160, 320, 640}, "fixed": {400, 400}, "growing": {200, 300, 450}} {
		in := h.AwaitStatus(name, 1, "errored")[0]
		starts := numbersIn(h.Read(name + ".starts"))
		if len(starts) != len(least)+1 || in.Restarts() != len(least) || in.Field("exit_code") != "1" {
			t.Fatalf("%s started at %v, and shows %d restarts and exit code %s", name, starts, in.Restarts(), in.Field("exit_code"))
		}
		for i, pause := range least {
			if got := starts[i+1] - starts[i]; got < pause {
				t.Errorf("pause %d of %s took %d ms, want at least %d", i+1, name, got, pause)
			}
		}
	}
}

func TestWhichExitsRestart(t *testing.T) {
	h := newIdleHost(t)
	h.Write("exit.sh", "exit $1")
	h.Write("apps.yml", `
- {name: clean, script: exit.sh, args: "0"}
- {name: unlisted, script: exit.sh, args: "4", stop_exit_codes: [0, 3]}
- {name: listed, script: exit.sh, args: "3", stop_exit_codes: [0, 3]}
- {name: once, script: exit.sh, args: "5", autorestart: false}`)
	h.MustRun("start", "apps.yml", "--no-wait")
	awaitStarts(h, "clean", "exit", 2)
	awaitStarts(h, "unlisted", "exit", 2)
	for name, code := range map[string]string{"listed": "3", "once": "5"} {
		if in := h.AwaitStatus(name, 1, "stopped")[0]; in.Restarts() != 0 || in.Field("exit_code") != code {
			t.Errorf("%s has %d restarts and exit code %s", name, in.Restarts(), in.Field("exit_code"))
		}
	}
}

// PM2 counts crashes only for min_uptime × max_restarts after the first start.
func TestMaxRestartsCountsLateCrashesToo(t *testing.T) {
	h := newIdleHost(t)
	h.Write("late.sh", "echo run >> runs; [ -e broken ] && exit 1; exec sleep 1000")
	h.MustRun("start", "late.sh", "--min-uptime", "700", "--max-restarts", "2", "--wait", "1500")
	h.Write("broken", "")
	h.Kill(h.App("late").Pid, syscall.SIGKILL)
	h.AwaitStatus("late", 1, "errored")
	if runs := h.Read("runs"); runs != "run\nrun\nrun\n" {
		t.Errorf("want the stable run and two short ones, got %q", runs)
	}
}

func TestDeathBySignalIsNoCleanExit(t *testing.T) {
	h := newIdleHost(t)
	h.MustRun("start", "idle.sh", "--stop-exit-codes", "0")
	h.Kill(h.App("idle").Pid, syscall.SIGKILL)
	awaitStarts(h, "idle", "signal", 1)
	if exit := pastEvents(h, "exit", "idle")[0].Exit; exit.Signal != "SIGKILL" || exit.Code == 0 {
		t.Errorf("the exit is recorded as %v", exit)
	}
}

func TestARestartDelayHoldsNothingUp(t *testing.T) {
	h := newIdleHost(t)
	h.Write("apps.yml", `
- {name: done, script: "true", restart_delay: 1h, autorestart: false}
- {name: hopeless, script: "false", restart_delay: 1h, max_restarts: 0}
- {name: waiting, script: idle.sh, restart_delay: 1h}`)
	h.MustRun("start", "apps.yml", "--no-wait")
	h.AwaitStatus("done", 1, "stopped")
	h.AwaitStatus("hopeless", 1, "errored")
	for _, step := range [][2]string{{"restart", "online"}, {"reload", "online"}, {"stop", "stopped"}} {
		h.Kill(h.AwaitStatus("waiting", 1, "online")[0].Pid, syscall.SIGKILL)
		h.AwaitStatus("waiting", 1, "waiting restart")
		h.MustRun(step[0], "waiting")
		wantApps(t, h, "done:stopped hopeless:errored waiting:"+step[1])
	}
}

func TestStartReportsAnAppThatNeverCameUp(t *testing.T) {
	h := newIdleHost(t)
	h.Write("crash.sh", "echo no database >&2; exit 3")
	h.MustFail("no database", "start", "crash.sh")
	h.MustFail("ready", "start", "idle.sh", "--wait-ready", "--listen-timeout", "300")
	if status := h.App("idle").Status(); status == "online" {
		t.Error("an app that never said ready is online")
	}
	h.MustRun("start", "true", "--no-autorestart")
}

func TestNoChildOutlivesItsApp(t *testing.T) {
	h := newIdleHost(t)
	// A child, one that its parent has left, and one in a session of its own that ignores SIGTERM.
	h.Write("family.sh", `sleep 1000 & a=$!
b=$(sleep 1000 >/dev/null & echo $!)
c=$(trap '' TERM; setsid sleep 1000 >/dev/null & echo $!)
echo $a $b $c > $$.children; wait`)
	children := func() (leader int, pids []int) {
		leader = h.AwaitStatus("family", 1, "online")[0].Pid
		return leader, numbersIn(h.AwaitText(fmt.Sprint(leader, ".children"), "\n"))
	}
	h.MustRun("start", "family.sh", "-k", "400")
	leader, pids := children()
	h.Kill(leader, syscall.SIGKILL)
	awaitStarts(h, "family", "signal", 1)
	if slices.ContainsFunc(pids, Alive) {
		t.Errorf("one of %v outlived a crash", pids)
	}
	_, pids = children()
	h.MustRun("stop", "family")
	if len(pids) != 3 || slices.ContainsFunc(pids, Alive) {
		t.Errorf("one of %v outlived a stop", pids)
	}
}

func TestWhoGetsTheStopSignal(t *testing.T) {
	h := newIdleHost(t)
	h.Write("listen.sh", `for signal in TERM HUP; do trap "echo $1 $signal >> $name.heard; exit" $signal; done
if [ $1 = parent ]; then bash listen.sh child & else echo $$ > $name.child; fi
while :; do sleep 0.05; done`)
	h.Write("apps.yml", `
- {name: tree, script: listen.sh, args: parent}
- {name: hup, script: listen.sh, args: parent, kill_signal: SIGHUP}
- {name: alone, script: listen.sh, args: parent, treekill: false}`)
	h.MustRun("start", "apps.yml")
	for name, want := range map[string]string{"tree": "child TERM,parent TERM", "hup": "child HUP,parent HUP", "alone": "parent TERM"} {
		child := numbersIn(h.AwaitText(name+".child", "\n"))[0]
		h.MustRun("stop", name)
		heard := strings.Split(strings.TrimSpace(h.Read(name+".heard")), "\n")
		if slices.Sort(heard); strings.Join(heard, ",") != want {
			t.Errorf("%s heard %q, want %s", name, heard, want)
		}
		if Alive(child) != (name == "alone") {
			t.Errorf("whether the child of %s is alive: %v", name, Alive(child))
		} else if Alive(child) {
			h.Kill(child, syscall.SIGKILL)
		}
	}
}

// The first act of each leader is a fork, which races with the daemon's tagging of it.
func TestChildrenThatWereLeftToRunOutliveATakeover(t *testing.T) {
	const instances = 20
	h := newIdleHost(t)
	h.Write("parent", "#!/bin/sh\nsleep 600 &\necho $! >> children\nexec sleep 600\n")
	h.MustRun("start", "./parent", "--interpreter", "none", "--no-treekill", "--exec-mode", "fork", "-i", fmt.Sprint(instances))
	testenv.Eventually(t, "each has forked", func() bool { return len(numbersIn(h.Read("children"))) == instances })
	h.MustRun("stop", "parent")
	h.MustRun("update")
	for _, child := range numbersIn(h.Read("children")) {
		if !Alive(child) {
			t.Errorf("child %d was taken for a stray", child)
			continue
		}
		h.Kill(child, syscall.SIGKILL)
	}
}

func TestShutdownMessageKeepsTheDeadline(t *testing.T) {
	testenv.Need(t, "node")
	h := newIdleHost(t)
	h.Write("app.js", `for (const event of ['message', 'SIGINT', 'SIGTERM']) process.on(event, console.log); console.log('up');`)
	h.MustRun("start", "app.js", "--shutdown-with-message", "-k", "1500", "-o", "out")
	h.AwaitText("out", "up\n")
	h.MustRun("stop", "app")
	if out := h.Read("out"); !strings.HasPrefix(out, "up\nshutdown") || strings.Contains(out, "SIG") {
		t.Errorf("the app heard %q", out)
	}
	if exit := pastEvents(h, "exit", "app")[0].Exit; !exit.Forced {
		t.Errorf("the stop is recorded as %v", exit)
	}
}

func TestPidFilesFollowTheInstances(t *testing.T) {
	h := newIdleHost(t)
	h.MustRun("start", "idle.sh", "-i", "2", "--pid", "run/idle.pid")
	h.MustRun("start", "idle.sh", "--name", "plain")
	for _, verb := range []string{"ping", "restart all", "reload all"} {
		h.MustRun(strings.Fields(verb)...)
		for i, name := range []string{"run/idle-0.pid", "run/idle-1.pid", string(h.Home) + "/pids/plain-2.pid"} {
			if got, want := strings.TrimSpace(h.Read(name)), strconv.Itoa(h.Pids()[i]); got != want {
				t.Errorf("after %s, %s holds %q, want %s", verb, name, got, want)
			}
		}
	}
	h.MustRun("stop", "0")
	if h.Read("run/idle-0.pid") != "" || h.Read("run/idle-1.pid") == "" {
		t.Error("only the stopped instance's file should be gone")
	}
}

func TestSourceMapsCanBeTurnedOff(t *testing.T) {
	testenv.Need(t, "node")
	h := newIdleHost(t)
	h.Write("app.js", "throw new Error('early');\n//# sourceMappingURL=app.js.map\n")
	h.Write("app.js.map", `{"version": 3, "sources": ["app.ts"], "names": [], "mappings": "AAyCA"}`)
	h.MustFail("app.ts:42", "start", "app.js", "--no-autorestart")
	h.MustFail("app.js:1", "start", "app.js", "--no-autorestart", "--name", "off", "--disable-source-map-support")
}

func TestMemoryLimitCountsChildrenAndLosesNoRequest(t *testing.T) {
	testenv.Need(t, "node")
	h := newIdleHost(t)
	port := h.UsePort()
	h.Write("app.js", NodeServer("one")+`process.on('SIGUSR2', () => require('child_process').spawn(process.execPath,
  ['-e', 'globalThis.held = Buffer.alloc(200 << 20, 1); console.log(Date.now()); setInterval(() => {}, 1000)'], { stdio: 'inherit' }));`)
	h.MustRun("start", "app.js", "-i", "1", "--max-memory-restart", "200M", "-o", "out")
	before := h.App("app").Pid
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Kill(before, syscall.SIGUSR2)
	h.AwaitGone(before)
	load.MustLoseNothing()
	starts := pastEvents(h, "start", "app")
	if len(starts) != 2 || starts[1].Reason != "memory" {
		t.Fatalf("the starts are %v", starts)
	}
	for _, full := range numbersIn(h.Read("out")) {
		if took := time.Duration(starts[1].Time-int64(full)) * time.Millisecond; took > 3*time.Second {
			t.Errorf("the limit was noticed after %s", took)
		}
	}
}
