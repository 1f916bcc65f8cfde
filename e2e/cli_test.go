package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestLogsAndEventsCanBeReadWithNoDaemon(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", h.Write("app.sh", crasher), "--namespace", "shop", "--error", "elsewhere.log")
	h.MustRun("send", "app", "go on")
	awaitRestarts(h, 1)
	check := func() {
		t.Helper()
		store := h.Read(h.Home.Store())
		wantText(t, h.MustRun("logs").Output(), "No daemon is running", "cannot go on", "the daemon has ended")
		wantText(t, h.MustRun("logs", "shop", "--json").Stdout, `"cannot go on`, "!daemon")
		wantText(t, h.MustRun("events", "0", "--follow").Stdout, "code 3", "│ cannot go on")
		h.MustFail(`cannot find "typo"`, "logs", "typo")
		if len(h.Processes()) > 0 || h.Read(h.Home.Store()) != store {
			t.Error("reading has started a process, or changed the store")
		}
	}
	terminate(h)
	check()
	h.MustRun("ping")
	h.MustRun("kill")
	h.AwaitGone(h.Processes()...)
	check()

	h.Check(os.WriteFile(h.Home.Store(), []byte("rubbish"), 0o600))
	h.MustFail("damaged", "ping")
	wantText(t, h.MustFail("damaged", "logs", "pmgo").Stdout, "the daemon has ended")
	h.MustFail("damaged", "events")
}

func TestAWildcardAddressHasOneSpelling(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	want := []string{fmt.Sprint(":", h.UsePort())}
	h.MustRun("start", h.Write("app.js", "require('http').createServer().listen(process.env.PORT)"))
	snapshot, err := h.Client().List(h.Context(), nil)
	h.Check(err)
	if got := snapshot.Instances[0].Addresses; !slices.Equal(got, want) {
		t.Errorf("it listens on %q, want %q", got, want)
	}
}

func TestNoDaemonTakesStartsOwnFlags(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	run := h.Start("start", h.Write("job.sh", "echo done; exit 4"), "--no-autorestart", "--no-daemon=true", "--attach", "-f")
	wantText(t, run.MustExit(4).Stdout, "done")
}
