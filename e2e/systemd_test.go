package e2e

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

// userSystemd gives the host a real `systemd --user`, in a cgroup and with a
// /run of its own.
func userSystemd(h *Host) *Host {
	h.T.Helper()
	testenv.NeedRoot(h.T)
	manager := testenv.Need(h.T, "/lib/systemd/systemd")
	h.Setenv("CGROUP", newCgroup(h))
	h.Setenv("XDG_RUNTIME_DIR", "/run/user/0")
	h.Setenv("SYSTEMD_LOG_TARGET", "console")
	h = inNamespace(h, `echo $$ > $CGROUP/cgroup.procs
		exec unshare -C sh -ec '
			mount -t tmpfs tmpfs /run
			mount -t cgroup2 cgroup2 /sys/fs/cgroup
			mkdir -p /run/systemd/system $XDG_RUNTIME_DIR
			echo mounted
			exec `+manager+` --user --unit=basic.target'`)
	testenv.Eventually(h.T, "systemd answers", func() bool {
		return inside(h, "systemctl", "--user", "is-active", "basic.target").Code == 0
	})
	return h
}

func newCgroup(h *Host) string {
	var root string
	for line := range strings.Lines(h.Read("/proc/mounts")) {
		if fields := strings.Fields(line); fields[2] == "cgroup2" {
			root = cmp.Or(root, fields[1])
		}
	}
	if root == "" {
		testenv.Missing(h.T, "needs cgroup2")
	}
	cgroup, err := os.MkdirTemp(root, "pmgo-test-")
	if err != nil {
		testenv.Missing(h.T, "needs a cgroup: "+err.Error())
	}
	h.T.Cleanup(func() {
		_ = os.WriteFile(filepath.Join(cgroup, "cgroup.kill"), []byte("1"), 0)
		testenv.Eventually(h.T, "the cgroup is removed", func() bool {
			_ = filepath.WalkDir(cgroup, func(path string, _ fs.DirEntry, _ error) error {
				_ = syscall.Rmdir(path)
				return nil
			})
			_, err := os.Stat(cgroup)
			return err != nil
		})
	})
	return cgroup
}

func systemctl(h *Host, args ...string) string {
	h.T.Helper()
	result := inside(h, append([]string{"systemctl", "--user"}, args...)...)
	if result.Code != 0 {
		h.T.Fatal(result, inside(h, "systemctl", "--user", "status", "pmgo"))
	}
	return strings.TrimSpace(result.Stdout)
}

func unitProperty(h *Host, name string) string {
	h.T.Helper()
	return systemctl(h, "show", "--value", "-p", name, "pmgo")
}

func TestLifeUnderSystemd(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	h.Home += home.Dir(" 100%h")
	h.Setenv(home.Var, string(h.Home))
	port := h.UsePort()
	h.Write("app.js", NodeServer("one"))
	h.Write(h.Getenv("HOME")+"/.config/systemd/user/pmgo.service.d/quick.conf", "[Service]\nWatchdogSec=6\n")
	h = userSystemd(h)

	h.MustRun("startup", "--user-unit")
	if main := unitProperty(h, "MainPID"); main != strconv.Itoa(h.KeeperPid()) || !h.Info().UnderSystemd {
		t.Fatalf("the main process is %s, but the daemon says %v", main, h.Info())
	}
	systemctl(h, "reload", "pmgo")
	h.MustRun("start", "app.js", "-i", "2")
	h.MustRun("start", "sleep 600", "--name", "parked", "--no-autostart")
	testenv.Eventually(t, "the status counts the apps", func() bool {
		return unitProperty(h, "StatusText") == "2 apps: 2 online, 1 stopped"
	})

	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Write("app.js", NodeServer("two"))
	systemctl(h, "reload", "pmgo")
	load.AwaitBody("two")
	workers := h.Pids("app")

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		daemon := h.DaemonPid()
		h.Kill(daemon, signal)
		h.AwaitGone(daemon)
		if now := h.Pids("app"); !slices.Equal(now, workers) || unitProperty(h, "NRestarts") != "0" {
			t.Fatalf("after %v the workers are %v, not %v", signal, now, workers)
		}
	}
	load.MustLoseNothing()

	// Without its main process the whole unit starts afresh.
	h.Kill(h.KeeperPid(), syscall.SIGKILL)
	h.AwaitGone(workers...)
	systemctl(h, "start", "pmgo")
	h.AwaitStatus("app", 2, "online")

	systemctl(h, "stop", "pmgo")
	if !PortIsFree(port) || unitProperty(h, "Result") != "success" {
		t.Fatalf("after stop: %s", unitProperty(h, "Result"))
	}
	systemctl(h, "start", "pmgo")
	AwaitBody(t, port, "two")
	h.AwaitStatus("parked", 1, "stopped")

	// The CLI starts the unit, not a daemon beside it, and no host boots empty.
	h.MustRun("kill")
	h.MustRun("ping")
	if unitProperty(h, "MainPID") != strconv.Itoa(h.KeeperPid()) {
		t.Error("the daemon runs outside the unit")
	}
	AwaitBody(t, port, "two")

	h.MustRun("unstartup")
	if state := unitProperty(h, "LoadState"); state != "not-found" || !PortIsFree(port) {
		t.Errorf("after unstartup the unit is %s", state)
	}
}

func TestUnitTakesOverFromAShellsDaemon(t *testing.T) {
	t.Parallel()
	h := userSystemd(NewHost(t))
	h.MustRun("start", "sleep 600", "--name", "app")
	old := []int{h.KeeperPid(), h.DaemonPid(), h.App("app").Pid}
	if result := h.MustRun("startup", "--user-unit"); !strings.Contains(result.Stderr, "systemctl --user start pmgo") || h.KeeperPid() != old[0] {
		t.Fatal(result)
	}
	systemctl(h, "start", "pmgo")
	h.AwaitGone(old...)
	h.AwaitStatus("app", 1, "online")
	if unitProperty(h, "MainPID") != strconv.Itoa(h.KeeperPid()) || unitProperty(h, "NRestarts") != "0" {
		t.Error(systemctl(h, "status", "pmgo"))
	}
}

func TestStartupRefusesAUnitThatCouldNotRun(t *testing.T) {
	t.Parallel()
	h := NewHost(t).AsNobody()
	h.User = nil
	h = userSystemd(h)
	mustInside(h, "sh", "-ec", overlaySystem+fmt.Sprintf(`
		echo shop:x:%d:%[1]d::$HOME:/bin/sh >> /etc/passwd
		install -d -m 700 /run/private
		install %s /run/private/pmgo`, Nobody, Binary(t)))

	h.With(home.Var+"=/usr/shop/.pmgo").MustFail(`shop may not write in "/usr"`, "startup", "-u", "shop")
	if result := inside(h, "/run/private/pmgo", "startup", "-u", "shop"); !strings.Contains(result.Stderr, "shop may not run") {
		t.Error(result)
	}
	h.MustRun("startup", "--user-unit")
	h.With("HOME=/root").MustFail("the user unit pmgo.service already runs", "startup", "-u", "shop")
	if inside(h, "test", "-e", "/etc/systemd/system/pmgo-shop.service").Code == 0 {
		t.Error("a refused unit was installed")
	}
}

func TestStartupWithoutRootPrintsTheCommand(t *testing.T) {
	t.Parallel()
	h := NewHost(t).AsNobody()
	h.Setenv(home.Var, string(h.Home)+" it's")
	result := h.MustFail("needs root", "startup", "systemd", "--wait-ip")
	// With --print for sudo, the line shows what it would install.
	line := strings.TrimPrefix(strings.TrimSpace(result.Stdout), "sudo ") + " --print"
	unit := h.Spawn(h.Command("sh", "-c", line)).MustExit(0).Stdout
	if unit != h.MustRun("startup", "--wait-ip", "--print").Stdout || !strings.Contains(unit, fmt.Sprintf("%s it's\"\n", h.Home)) {
		t.Errorf("%s\n%s", line, unit)
	}
	h.MustFail("knows only systemd", "startup", "launchd")
	h.MustFail("not a service name", "startup", "--service-name", "../x")
	h.MustFail("cannot find user", "startup", "-u", "no-such-user")
}
