package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

type eventLine struct {
	App, Kind, Reason, Signal, Text string
	ExitCode                        *int `json:"exit_code"`
	Stderr                          []string
}

func recordedEvents(h *Host, args ...string) (events []eventLine) {
	h.T.Helper()
	for line := range strings.Lines(h.MustRun(append([]string{"events", "--json"}, args...)...).Stdout) {
		var event eventLine
		h.Check(json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

// awaitEvent returns the first event of a kind with that reason.
func awaitEvent(h *Host, kind, reason string) (event eventLine) {
	h.T.Helper()
	testenv.Eventually(h.T, fmt.Sprintf("an event %q has the reason %q", kind, reason), func() bool {
		return slices.ContainsFunc(recordedEvents(h), func(e eventLine) bool {
			event = e
			return e.Kind == kind && e.Reason == reason
		})
	})
	return event
}

// crasher fails with code 3 whenever it gets a line of input.
const crasher = "read line; echo \"cannot $line\" >&2; exit 3\n"

func awaitRestarts(h *Host, n int) {
	h.T.Helper()
	h.Await("app", 1, fmt.Sprint("is back from restart ", n), func(in Instance) bool { return in.Restarts() == n && in.Status() == "online" })
}

func TestEventsGiveReasonsAndOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", h.Write("app.sh", crasher))
	startObedient(h, "other")
	follow := h.Start("events", "app", "--follow")
	follow.Await("online")

	h.MustRun("send", "app", "go on")
	follow.Await("│ cannot go on")
	awaitRestarts(h, 1)
	wantText(t, h.MustRun("describe", "app").Stdout, "last exit", "code 3", "Stderr before the crash", "│ cannot go on", "!other")
	h.Kill(h.App("app").Pid, syscall.SIGKILL)
	awaitRestarts(h, 2)
	h.MustRun("stop", "app")

	check := func(when string) {
		t.Helper()
		exits := slices.DeleteFunc(recordedEvents(h, "app"), func(e eventLine) bool { return e.Kind != "exit" })
		if len(exits) != 3 || exits[0].Reason != "exit" || *exits[0].ExitCode != 3 || !slices.Equal(exits[0].Stderr, []string{"cannot go on"}) ||
			exits[1].Reason != "signal" || exits[1].Signal != "SIGKILL" || exits[1].ExitCode != nil || exits[2].Reason != "user" {
			t.Fatalf("%s, the exits are %+v", when, exits)
		}
	}
	check("at first")
	wantText(t, follow.Stdout(), "!other")
	if n := len(recordedEvents(h, "-n", "2")); n != 2 {
		t.Errorf("-n 2 gives %d events", n)
	}
	terminate(h)
	h.MustRun("ping")
	check("after SIGTERM")
	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	h.Info()
	check("after SIGKILL")
}

func TestEventsSayWhyPmgoRestartedAnApp(t *testing.T) {
	t.Parallel()
	for reason, c := range map[string]struct{ settings, detail string }{
		"memory": {"max_memory_restart: 1M", "max_memory_restart"},
		"cron":   {"cron_restart: '*/2 * * * * *'", "schedule"},
		"watch":  {"watch: [flag]", "flag"},
		"health": {"health_check: {command: test -e flag, interval: 100ms}", "health check"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			h.Write("flag", "")
			h.MustRun("start", h.Write("app.yml", "{name: app, script: sleep 600 | sleep 600, "+c.settings+"}"), "--no-wait")
			awaitEvent(h, "online", "")
			h.Check(os.Remove(h.Path("flag")))
			awaitEvent(h, "exit", reason)
			wantText(t, awaitEvent(h, "start", reason).Text, c.detail)
		})
	}
}

func TestOnCrashGetsTheEventAndIsRateLimited(t *testing.T) {
	t.Parallel()
	h := NewHost(t).With("TEAM=ops")
	h.MustRun("start", h.Write("app.sh", crasher), "--on-crash", "env | grep -E '^(PMGO_EVENT_|TEAM)' | sort >>told; echo no pager; exit 7")
	h.MustRun("restart", "app")
	if told := h.Read("told"); told != "" {
		t.Fatalf("a restart by the user counted as a crash:\n%s", told)
	}
	pid := h.App("app").Pid
	h.MustRun("send", "app", "$(touch ran)")
	wantText(t, awaitEvent(h, "notice", "").Text, "on_crash failed", "code 7", "no pager")
	told := h.Read("told")
	wantText(t, told, "_APP=app\n", "_ID=0\n", fmt.Sprint("_PID=", pid, "\n"), "_REASON=exit\n", "_EXIT_CODE=3\n", "_SIGNAL=\n",
		"_CRASHES=1\n", "_TIME=20", "_TEXT=exited with code 3", "_STDERR=cannot $(touch ran)\n", "TEAM=ops\n")

	for restarts := 2; restarts < 4; restarts++ {
		awaitRestarts(h, restarts)
		h.MustRun("send", "app", "again")
	}
	awaitRestarts(h, 4)
	if now := h.Read("told"); now != told {
		t.Fatalf("it ran again within its minute:\n%s", now)
	}
	if testenv.Full() {
		time.Sleep(45 * time.Second) // most of that minute, which is longer than a wait may be
		h.AwaitText("told", "_CRASHES=2\n")
	}
}
