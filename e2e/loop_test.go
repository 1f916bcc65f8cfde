package e2e

import (
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// withEachExample runs a test on the Node and the Go example, which both hold
// their loop up for /cpu-bound?ms=N.
func withEachExample(t *testing.T, test func(t *testing.T, h *Host, script string, port int)) {
	for _, language := range []string{"Node", "Go"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			h, script := NewHost(t), Repo("examples", "node-server", "app.js")
			if language == "Go" {
				script = Build(t, "./examples/go-server")
			} else {
				testenv.Need(t, "node")
			}
			test(t, h, script, h.UsePort())
		})
	}
}

func TestMaxLoopBlockReplacesOnlyAHungWorker(t *testing.T) {
	t.Parallel()
	withEachExample(t, func(t *testing.T, h *Host, script string, port int) {
		h.MustRun("start", script, "--name", "app", "-i", "2", "--max-loop-block", "2s", "--kill-timeout", "300")
		before := h.Await("app", 2, "report their loop", reportsLoop)
		MustGet(t, port, "/cpu-bound?ms=800")
		if events := h.MustRun("events").Stdout; len(recordedEvents(h)) != 4 {
			t.Fatalf("a short block had consequences:\n%s", events)
		}

		answered := getInBackground(port, "/cpu-bound?ms=10000")
		var hung int
		// It shows so for only a second, which a slow list can miss.
		testenv.Eventually(t, "a worker shows as blocked, or has been replaced", func() bool {
			hung = slices.IndexFunc(h.List(), func(in Instance) bool { return in.Restarts() > 0 || reportsLoop(in) && in.Loop.Blocked > 1000 })
			return hung >= 0
		})
		traffic := StartLoad(t, Load{Port: port, Clients: 1, Path: "/io-bound?ms=10"})
		awaitEvent(h, "exit", "blocked")
		wantText(t, awaitEvent(h, "start", "blocked").Text, "max_loop_block")
		if <-answered == nil {
			t.Error("the hung worker was left to finish")
		}
		after := h.AwaitStatus("app", 2, "online")
		if after[hung].Restarts() != 1 || after[1-hung].Pid != before[1-hung].Pid {
			t.Errorf("want only instance %d replaced:\n%s", hung, h.MustRun("events").Stdout)
		}
		traffic.AwaitBody(strconv.Itoa(after[hung].Pid))
		traffic.MustLoseNothing()
	})
}

func TestLoopThatIsBlockedShowsSoToTheNextDaemon(t *testing.T) {
	t.Parallel()
	withEachExample(t, func(t *testing.T, h *Host, script string, _ int) {
		h.MustRun("start", script, "--name", "app")
		pid := h.Await("app", 1, "reports its loop", reportsLoop)[0].Pid
		h.Kill(pid, syscall.SIGSTOP)
		h.Kill(h.DaemonPid(), syscall.SIGKILL)
		h.Info()
		h.Await("app", 1, "shows as blocked", func(in Instance) bool { return reportsLoop(in) && in.Loop.Blocked > 0 })
		wantMatch(t, h.MustRun("list").Stdout, `app .* blocked <?\d+s`)
		h.Kill(pid, syscall.SIGCONT)
		h.Await("app", 1, "turns again", func(in Instance) bool { return in.Pid == pid && reportsLoop(in) && in.Loop.Blocked == 0 })
	})
}

func TestLoopOfASilentProgramIsADash(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "sleep 600", "--name", "app", "--max-loop-block", "1ms", "--wait", "1500ms")
	if in := h.App("app"); in.Loop != nil || in.Restarts() != 0 {
		t.Errorf("the loop is %+v after %d restarts", in.Loop, in.Restarts())
	}
	wantMatch(t, h.MustRun("list").Stdout, `loop\n.* app .* -\n`)
}
