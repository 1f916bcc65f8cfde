package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// running returns the host's processes whose command line, less the program's
// folder, starts with prefix.
func running(h *Host, prefix string) []int {
	return slices.DeleteFunc(h.Processes(), func(pid int) bool {
		program, args, _ := strings.Cut(Proc(pid, "cmdline"), " ")
		return !strings.HasPrefix(filepath.Base(program)+" "+args, prefix)
	})
}

func TestRacingCommandsGiveOneDaemon(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	var racers []*Process
	for i := range 20 {
		racers = append(racers, h.Start("start", "sleep 600", "--name", fmt.Sprint("app", i), "--no-wait"))
	}
	for _, racer := range racers {
		racer.MustExit(0)
	}
	if pids := running(h, "pmgo daemon"); len(pids) != 2 || len(h.List()) != 20 {
		t.Errorf("%d apps, under the keepers and daemons %v", len(h.List()), pids)
	}
	if got := h.Read(h.Home.PidFile()); got != fmt.Sprintln(h.DaemonPid()) {
		t.Errorf("pmgo.pid holds %q", got)
	}
	h.MustFail("already running", "daemon")
}

func TestStartWhileTheLastKeeperIsStillEnding(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("ping")
	keeper := h.KeeperPid()
	h.Kill(keeper, syscall.SIGSTOP)
	h.Kill(h.DaemonPid(), syscall.SIGTERM)
	testenv.Eventually(t, "the daemon has quit", func() bool { return h.Read(h.Home.PidFile()) == "" })
	ping := h.Start("ping")
	testenv.Eventually(t, "a second keeper waits", func() bool {
		return len(slices.DeleteFunc(running(h, "pmgo daemon"), func(pid int) bool { return pid == keeper })) == 1
	})
	h.Kill(keeper, syscall.SIGCONT)
	ping.MustExit(0)
}

func TestAppsInheritNothingFromTheShellThatStartedTheDaemon(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Spawn(h.Command("sh", "-c", `trap '' HUP INT QUIT PIPE TSTP TTOU USR1; pmgo start 'sleep 600' --name app 9>stray | cat`)).MustExit(0)
	for _, pid := range []int{h.KeeperPid(), h.DaemonPid(), h.App("app").Pid} {
		if !strings.Contains(Proc(pid, "status"), "SigIgn:\t0000000000000000") || fdTarget(pid, 9) == h.Path("stray") {
			t.Errorf("%s has fd 9 at %q, and\n%s", Proc(pid, "cmdline"), fdTarget(pid, 9), Proc(pid, "status"))
		}
	}
}

func fdTarget(pid, fd int) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return target
}

func TestForegroundDaemonStopsItsAppsAndKeepsTheList(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	daemon := h.Start("daemon")
	h.Info()
	h.MustRun("start", "sleep 600", "--name", "app")
	pid := h.App("app").Pid
	daemon.Signal(syscall.SIGINT)
	daemon.MustExit(0)
	if Alive(pid) {
		t.Error("the app outlived the daemon")
	}
	h.MustRun("ping")
	h.AwaitStatus("app", 1, "online")
}
