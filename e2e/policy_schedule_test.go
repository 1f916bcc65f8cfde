package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestCronRerunsAJobButNotAStoppedApp(t *testing.T) {
	h := newIdleHost(t)
	// Kiritimati is 14 hours ahead, so these hours are not the same in UTC.
	hour := time.Now().UTC().Hour()
	hours := fmt.Sprint((hour+14)%24, ",", (hour+15)%24)
	h.Write("apps.yml", `
- {name: job, script: "true", autorestart: false, cron_restart: "* * * * * *"}
- {name: stopped, script: idle.sh, cron_restart: "* * * * * *"}
- {name: there, script: "true", autorestart: false, cron_restart: "TZ=Pacific/Kiritimati * * `+hours+` * * *"}
- {name: here, script: "true", autorestart: false, cron_restart: "TZ=UTC * * `+hours+` * * *"}`)
	h.MustRun("start", "apps.yml", "--no-wait")
	h.MustRun("stop", "stopped")
	stoppedStarts := len(pastEvents(h, "start", "stopped"))
	awaitStarts(h, "there", "cron", 1)
	awaitStarts(h, "job", "cron", len(pastEvents(h, "start", "job"))+1)
	if len(pastEvents(h, "start", "stopped")) != stoppedStarts || len(pastEvents(h, "start", "here")) != 1 {
		t.Errorf("a stopped app or one that is not due was started:\n%s", h.MustRun("events").Stdout)
	}
}

func TestCronRollsARunningApp(t *testing.T) {
	testenv.Need(t, "node")
	h := newIdleHost(t)
	port := h.UsePort()
	h.Write("app.js", NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "2", "--cron", "*/3 * * * * *")
	before := h.Pids("app")
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.AwaitGone(before...)
	h.MustRun("reload", "app", "--cron-restart", "0")
	load.MustLoseNothing()
	awaitStarts(h, "app", "cron", 2)
	if schedule := h.List("app")[0].Field("cron_restart"); schedule != "" {
		t.Errorf("the schedule is still %q", schedule)
	}
}

// newDependentHost has web, which needs api, which needs db. The db is ready
// once the file "open" exists. Each notes its start and stop in "order".
func newDependentHost(t *testing.T) *Host {
	h := newIdleHost(t)
	h.Write("note.sh", `trap 'sleep 0.1; echo "-$name" >> order; exit' TERM; echo "+$name" >> order; sleep 1000 & wait`)
	h.Write("apps.yml", `
- {name: web, script: note.sh, depends_on: [api]}
- {name: api, script: note.sh, depends_on: db}
- {name: db, script: note.sh, health_check: {command: test -e open}}`)
	return h
}

func wantOrder(h *Host, want string) {
	h.T.Helper()
	if got := strings.Join(strings.Fields(h.Read("order")), " "); got != want {
		h.T.Fatalf("the order is %q, want %q", got, want)
	}
	h.Write("order", "")
}

func TestDependenciesStartFirstAndStopLast(t *testing.T) {
	h := newDependentHost(t)
	start := h.Start("start", "apps.yml")
	h.AwaitText("order", "+db")
	if pids := h.Pids("web", "api"); len(pids) != 2 || pids[0]+pids[1] != 0 {
		t.Errorf("before the db is ready, the others have the pids %v", pids)
	}
	h.Write("open", "")
	start.MustExit(0)
	wantOrder(h, "+db +api +web")
	h.MustRun("stop", "all")
	wantOrder(h, "-web -api -db")
	h.MustRun("start", "all")
	wantOrder(h, "+db +api +web")

	h.Kill(h.KeeperPid(), syscall.SIGTERM)
	h.AwaitGone(h.Processes()...)
	wantOrder(h, "-web -api -db")
	h.Start("daemon")
	h.AwaitText("order", "+web")
	wantOrder(h, "+db +api +web")
}

func TestDependencyTrouble(t *testing.T) {
	h := newDependentHost(t)
	h.Write("cycle.yml", "[{name: a, script: idle.sh, depends_on: b}, {name: b, script: idle.sh, depends_on: a}]")
	h.MustFail("cycle", "start", "cycle.yml")
	h.MustFail("nobody", "start", "idle.sh", "--depends-on", "nobody")
	wantApps(t, h, "")

	h.MustFail("db", "start", "apps.yml", "--listen-timeout", "500")
	if order := h.Read("order"); strings.Contains(order, "+api") || strings.Contains(order, "+web") {
		t.Errorf("the db never became ready, yet the order is %q", order)
	}
	h.Write("open", "")
	h.MustRun("start", "apps.yml")
	h.MustFail("cycle", "restart", "db", "--depends-on", "web")
}
