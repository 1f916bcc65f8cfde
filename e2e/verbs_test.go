package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// idlers starts apps that do nothing: api (ids 0 and 1) and admin (2) in the
// namespace shop, worker (3), and one named 3 (4).
func idlers(t *testing.T) *Host {
	h := NewHost(t)
	h.Write("apps.yml", `
- {name: api, script: sleep 600, namespace: shop, instances: 2, exec_mode: fork}
- {name: admin, script: sleep 600, namespace: shop}
- {name: worker, script: sleep 600}
- {name: "3", script: sleep 600}
`)
	h.MustRun("start", "apps.yml")
	return h
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		unwanted, negated := strings.CutPrefix(part, "!")
		if strings.Contains(text, unwanted) == negated {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// column returns one word of each row of a table.
func column(table string, n int) string {
	var words []string
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		words = append(words, strings.Fields(row)[n])
	}
	return strings.Join(words, " ")
}

func TestTargets(t *testing.T) {
	t.Parallel()
	h := idlers(t)
	for targets, want := range map[string]string{
		"api": "0 1", "1": "1", "shop": "0 1 2", "/^a/": "0 1 2", "/k/": "3", "all": "0 1 2 3 4",
		"worker 0 /min/": "0 2 3", "api 0 shop": "0 1 2", "3": "4",
	} {
		list := h.MustRun(append([]string{"list", "--sort", "id"}, strings.Fields(targets)...)...)
		if got := column(list.Stdout, 0); got != want {
			t.Errorf("%q selects %s, want %s", targets, got, want)
		}
	}
	h.MustFail("nope", "describe", "nope")
	h.MustFail("/(/", "list", "/(/")

	before := h.Pids()
	h.MustFail("nope", "stop", "api", "nope")
	if after := h.Pids(); !slices.Equal(after, before) {
		t.Errorf("a command with an unknown target changed %v to %v", before, after)
	}
	h.MustRun("stop", "1", "/^w/")
	if got, want := h.MustRun("pid").Stdout, fmt.Sprintf("%d\n0\n%d\n0\n%d\n", before[0], before[2], before[4]); got != want {
		t.Errorf("pid prints %q, want %q", got, want)
	}
}

func TestReadingVerbs(t *testing.T) {
	t.Parallel()
	h := idlers(t)
	list := h.MustRun("ls")
	wantText(t, list.Stdout, "uptime", "shop", "online", "!\x1b")
	if got := column(list.Stdout, 1); got != "3 admin api api worker" || list.Stderr != "" {
		t.Errorf("the list is in the order %s: %s", got, list)
	}
	if got := column(h.MustRun("--sort", "id:desc", "status").Stdout, 0); got != "4 3 2 1 0" {
		t.Errorf("the order is %s", got)
	}
	wantText(t, h.MustRun("-m", "list", "worker").Stdout, "+--- worker\n", "status : online\n", "loop : -\n")
	wantText(t, h.MustRun("prettylist").Stdout, "name: 'worker',", "loop: null,")
	wantText(t, h.MustRun("env", "1").Stdout, "\nNODE_APP_INSTANCE: 1\n", "\nname: api\n")
	for _, c := range [][3]string{{"id", "api", "[ 0, 1 ]\n"}, {"id", "nope", "[]\n"}, {"pid", "nope", "\n"}, {"-s", "list", ""}, {"ping", "--no-color", "{ msg: 'pong' }\n"}} {
		if got := h.MustRun(c[0], c[1]).Output(); got != c[2] {
			t.Errorf("%s %s prints %q, want %q", c[0], c[1], got, c[2])
		}
	}

	watch := h.Start("list", "--watch")
	watch.Await("worker")
	h.MustRun("stop", "worker")
	watch.Await("stopped")
	h.MustRun("kill")
	watch.Await("waiting for the next")
	h.MustRun("start", "sleep 600", "--name", "later")
	watch.Await("later")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	wantText(t, NewHost(t).MustRun("__complete", "stop", "").Stdout, ":0\n", "!all")
	h := idlers(t)
	for line, want := range map[string]string{
		"stop a": "admin all api", "describe api a": "admin all", "logs s": "shop", "start w": "worker", "scale w": "worker",
		"scale api a": "", "sendSignal SIGHUP w": "worker",
	} {
		words := strings.Fields(h.MustRun(append([]string{"__complete"}, strings.Fields(line)...)...).Stdout)
		if got := strings.Join(words[:len(words)-1], " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	wantText(t, h.MustRun("completion", "bash").Stdout, "__start_pmgo")
}

func TestScaleAndReset(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "sleep 600", "--name", "job", "-x")
	first := h.App("job").Pid
	for _, step := range []struct {
		args string
		want int
	}{{"job 3", 3}, {"job +1", 4}, {"job -2 -s", 2}, {"-- job -1", 1}} {
		h.MustRun(append([]string{"scale"}, strings.Fields(step.args)...)...)
		if pids := h.Pids(); len(pids) != step.want || pids[0] != first {
			t.Fatalf("scale %s leaves %v, want %d led by %d", step.args, pids, step.want, first)
		}
	}
	h.MustFail("job", "scale", "job", "-5")
	h.MustFail("1024", "scale", "job", "5000")

	h.MustRun("restart", "job")
	before := h.App("job")
	h.MustRun("reset", "job")
	if after := h.App("job"); before.Restarts() != 1 || after.Restarts() != 0 || after.Pid != before.Pid {
		t.Errorf("restarts went from %d to %d, and the pid from %d to %d", before.Restarts(), after.Restarts(), before.Pid, after.Pid)
	}
}

func TestSendAndSendSignal(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	h.Write("echo.js", `process.on('SIGUSR2', () => console.log('got USR2')); process.stdin.pipe(process.stdout); console.log('up');`)
	h.MustRun("start", "echo.js", "-o", "out")
	h.AwaitText("out", "up\n")
	h.MustRun("send", "echo", "two words")
	h.AwaitText("out", "two words\n")
	h.MustRun("sendSignal", "SIGUSR2", "echo")
	h.AwaitText("out", "got USR2\n")
	h.MustFail("SIGNOPE", "sendSignal", "SIGNOPE", "echo")
}

func TestSignalToAStoppedApp(t *testing.T) {
	t.Parallel()
	h := idlers(t)
	h.MustRun("stop", "admin")
	daemon, pids := h.DaemonPid(), h.Pids()
	h.MustFail("admin", "sendSignal", "SIGTERM", "admin")
	if h.DaemonPid() != daemon || !slices.Equal(h.Pids(), pids) {
		t.Error("the signal reached another process")
	}
}

func TestARenameNeedsAFreeName(t *testing.T) {
	t.Parallel()
	h := idlers(t)
	before := h.Pids()
	h.MustFail(`another app is called "admin"`, "restart", "worker", "--name", "admin")
	if !slices.Equal(before, h.Pids()) {
		t.Error("the refusal restarted something")
	}
	h.MustRun("restart", "worker", "--name", "shop")
}
