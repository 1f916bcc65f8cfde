package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestDaemonCarriesOnWithoutItsKeeper(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "sleep 600", "--name", "app")
	daemon, pid := h.DaemonPid(), h.App("app").Pid
	h.Kill(h.KeeperPid(), syscall.SIGKILL)
	testenv.Eventually(t, "the daemon notices", func() bool { return h.KeeperPid() == 0 })

	h.Kill(pid, syscall.SIGKILL)
	h.Await("app", 1, "restarted", func(in Instance) bool { return in.Status() == "online" && in.Pid != pid })
	h.MustRun("start", "sleep 601", "--name", "other")
	h.MustFail("already running", "daemon")
	h.MustFail("the keeper has died", "update")
	if result := h.Run("doctor"); result.Code != 1 || !strings.Contains(result.Stdout, "✗ keeper") || h.DaemonPid() != daemon {
		t.Error(result)
	}

	// The remedy that both name.
	h.MustRun("kill")
	h.MustRun("resurrect", "--last")
	if h.KeeperPid() == 0 || len(running(h, "sleep 60")) != 2 {
		t.Errorf("%v runs %v", h.Info(), h.List())
	}
	if strings.Contains(h.Read(h.Home.Log()), "left behind") {
		t.Error("the last daemon was taken for a stray")
	}
}

func TestSurvivorsOfBothAreReplaced(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("app.sh", "#!/bin/sh\nsleep 600 &\nwait\n")
	h.MustRun("start", "app.sh", "-i", "2")
	survivors := slices.Concat(h.Pids(), running(h, "sleep 600"))
	keeper, daemon := h.KeeperPid(), h.DaemonPid()
	h.Kill(keeper, syscall.SIGKILL)
	h.Kill(daemon, syscall.SIGKILL)
	h.AwaitGone(keeper, daemon)

	h.MustRun("ping")
	h.AwaitStatus("app", 2, "online")
	if left := slices.DeleteFunc(survivors, func(pid int) bool { return !Alive(pid) }); len(left) > 0 {
		t.Errorf("%v still run beside their replacements", left)
	}
	testenv.Eventually(t, "each instance has its child", func() bool { return len(running(h, "sleep 600")) == 2 })
}

func onSmallDisk(h *Host) *Host {
	h.T.Helper()
	return inNamespace(h, `mkdir $PMGO_HOME; mount -t tmpfs -o size=16m,mode=700 tmpfs $PMGO_HOME; echo mounted; exec sleep 900`)
}

func fillDisk(h *Host) (makeRoom func()) {
	h.T.Helper()
	filler := string(h.Home) + "/filler"
	if os.WriteFile(filler, make([]byte, 17<<20), 0o600) == nil {
		h.T.Fatal("the disk is not full")
	}
	return func() { h.Check(os.Remove(filler)) }
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("app.js", NodeServer("one")+"server.on('request', (req) => console.log(req.url, 'x'.repeat(5000)));\n")
	h = onSmallDisk(h)
	h.MustRun("start", "app.js", "-i", "1")
	pid := h.App("app").Pid

	makeRoom := fillDisk(h)
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	load.Await(100)
	// A change that needs no new block may well succeed, so ask for many.
	big := h.With("BALLAST=" + strings.Repeat("x", 120_000))
	big.MustFail("no space left", "start", "sleep 600", "--name", "refused")
	if result := h.Run("doctor"); result.Code != 1 || !strings.Contains(result.Stdout, "✗ disk") {
		t.Error(result)
	}

	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	load.Await(20)
	load.MustLoseNothing()
	if list := h.List(); len(list) != 1 || list[0].Pid != pid || len(running(h, "sleep 600")) != 0 {
		t.Fatalf("got %v, want only %d", list, pid)
	}
	h.Kill(pid, syscall.SIGKILL)
	h.AwaitGone(pid)
	AwaitBody(t, port, "one")

	makeRoom()
	big.MustRun("start", "sleep 600", "--name", "accepted")
	testenv.Eventually(t, "the log goes on", func() bool {
		MustGet(t, port, "/recovered")
		return strings.Contains(h.MustRun("logs", "app", "--nostream", "--lines", "5").Stdout, "/recovered")
	})
	keeper := h.KeeperPid()
	h.Kill(keeper, syscall.SIGTERM)
	h.AwaitGone(keeper)
	h.MustRun("ping")
	h.AwaitStatus("app", 1, "online")
	h.AwaitStatus("accepted", 1, "online")
	if list := h.List(); len(list) != 2 {
		t.Errorf("the store holds %v", list)
	}
}

func TestDaemonStartedOnAFullDisk(t *testing.T) {
	t.Parallel()
	h := onSmallDisk(NewHost(t))
	makeRoom := fillDisk(h)
	h.MustFail("no space left", "start", "sleep 600", "--name", "app")
	makeRoom()
	h.MustRun("start", "sleep 600", "--name", "app")
	h.AwaitText(h.Home.PidFile(), fmt.Sprintln(h.DaemonPid()))
}

func TestAnotherUserIsKeptOut(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	stranger := h.Stranger()
	const secret = "opensesame-4711"
	h.With("TOKEN="+secret).MustRun("start", "sleep 600", "--name", "app")
	h.MustRun("save")

	stranger.MustFail("permission denied", "jlist")
	stranger.MustFail("permission denied", "stop", "app")
	// Each file keeps its secrets even if someone opens the home up.
	h.Check(os.Chmod(string(h.Home), 0o755))
	stranger.MustFail("permission denied", "env", "0")
	if result := stranger.Spawn(stranger.Command("grep", "-rs", secret, string(h.Home))).Wait(); result.Stdout != "" {
		t.Error(result)
	}
	// And the daemon asks the kernel who is calling.
	h.Check(os.Chmod(h.Home.Socket(), 0o666))
	stranger.MustFail("permission denied", "stop", "app")
	h.AwaitStatus("app", 1, "online")
}

func TestOnlyAWorkerSpeaksForItself(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	h.Write("app.sh", "#!/bin/sh\necho $PMGO_AGENT_SOCKET > socket\nsleep 600\n")
	h.MustRun("start", "app.sh", "--wait-ready", "--no-wait")
	socket := strings.TrimSpace(h.AwaitText("socket", "\n"))
	if socket != h.Home.AgentSocket() {
		t.Fatalf("the app reports to %q", socket)
	}
	h.Write("claim.js", `const socket = require('net').connect(process.argv[2]);
socket.on('error', (e) => { process.exitCode = +(e.syscall === 'connect'); }).on('data', () => {}).write('{"type":"hello"}\n{"type":"ready"}\n');`)
	// Let the stranger as far as an app of another user gets.
	h.Check(os.Chmod(string(h.Home), 0o755))
	h.Check(os.Chmod(socket, 0o666))
	// The script ends only when the daemon hangs up.
	for _, caller := range []*Host{h, h.Stranger()} {
		caller.Spawn(caller.Command("node", "claim.js", socket)).MustExit(0)
	}
	if status := h.App("app").Status(); status != "launching" {
		t.Errorf("the app is %s", status)
	}
}
