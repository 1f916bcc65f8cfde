package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

// overlaySystem sends what is written to the system's folders to /run.
const overlaySystem = `for dir in /etc /usr /var; do
	mkdir -p /run/upper$dir /run/work$dir
	mount -t overlay overlay -o lowerdir=$dir,upperdir=/run/upper$dir,workdir=/run/work$dir $dir
done`

// packageHost can install packages without a trace on the real system. Its
// commands run /usr/bin/pmgo as nobody, and its systemctl only notes its arguments.
func packageHost(t *testing.T) *Host {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.Need(t, "setpriv")
	h := NewHost(t).AsNobody()
	h.User = nil
	h.Binary = h.Write("as-nobody", fmt.Sprintf("#!/bin/sh\nexec setpriv --reuid %d --regid %[1]d --clear-groups /usr/bin/pmgo \"$@\"\n", Nobody))
	h.Write("systemctl", "#!/bin/sh\necho \"$@\" >> "+h.Path("systemctl.log")+"\n")
	return inNamespace(h, "mount -t tmpfs tmpfs /run\n"+overlaySystem+`
		mkdir -p /run/systemd/system
		install systemctl /usr/bin
		echo mounted
		exec sleep 3600`)
}

func mustInside(h *Host, args ...string) string {
	h.T.Helper()
	return h.Spawn(h.Command(h.Path("inside"), args...)).MustExit(0).Output()
}

// inCheckout runs a build with the developer's own environment and caches.
func inCheckout(t *testing.T, args ...string) {
	t.Helper()
	if !testenv.Full() {
		t.Skip("builds everything anew; set PMGO_TEST_FULL=1")
	}
	cmd := exec.Command("env", args...)
	cmd.Dir = Repo()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

// serveThrough starts an app on every core, and checks that it loses neither a
// worker nor a request to an event, nor a request to a reload after it.
func serveThrough(h *Host, event func()) {
	h.T.Helper()
	testenv.Need(h.T, "node")
	port := h.UsePort()
	h.Write("app.js", NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "max")
	workers := h.Pids()
	load := StartLoad(h.T, Load{Port: port, KeepAlive: true})
	event()
	if now := h.Pids(); !slices.Equal(now, workers) {
		h.T.Errorf("the workers were %v and are %v", workers, now)
	}
	h.Write("app.js", NodeServer("two"))
	h.MustRun("reload", "app")
	load.AwaitBody("two")
	load.MustLoseNothing()
}

func TestPackageScriptMovesTheDaemon(t *testing.T) {
	t.Parallel()
	h := packageHost(t)
	install := func() string {
		mustInside(h, "install", Binary(t), "/usr/bin/pmgo")
		return mustInside(h, Repo("packaging/deb/postinst"), "configure")
	}
	if output := install(); output != "" {
		t.Errorf("with no daemon it said: %s", output)
	}
	serveThrough(h, func() {
		before := h.DaemonPid()
		if output := install(); strings.Count(output, "has moved") != 1 || h.DaemonPid() == before {
			t.Errorf("the daemon stayed: %s", output)
		}
	})
	if calls := h.Read("systemctl.log"); calls != "daemon-reload\ndaemon-reload\n" {
		t.Errorf("systemctl was told:\n%s", calls)
	}
}

// packagedUnit is a host whose daemon runs under the package's user unit.
func packagedUnit(t *testing.T) *Host {
	t.Helper()
	h := NewHost(t)
	h.Home = home.Default(h.Getenv("HOME"))
	h.Setenv(home.Var, string(h.Home))
	h = userSystemd(h)
	mustInside(h, "sh", "-ec", overlaySystem)
	mustInside(h, "install", Binary(t), "/usr/bin/pmgo")
	mustInside(h, "cp", Repo("systemd/units/pmgo.service"), "/usr/lib/systemd/user")
	systemctl(h, "enable", "--now", "pmgo")
	return h
}

func TestPackagedUnitOutlastsAnUpgrade(t *testing.T) {
	t.Parallel()
	h := packagedUnit(t)
	h.MustRun("start", "sleep 600", "--name", "app")
	before, app := h.Info(), h.App("app").Pid

	mustInside(h, "install", Binary(t), "/usr/bin/pmgo")
	output := mustInside(h, Repo("packaging/deb/postinst"), "configure")
	after := h.Info()
	if after.Pid == before.Pid || after.KeeperPid != before.KeeperPid || !after.UnderSystemd || h.App("app").Pid != app {
		t.Errorf("%v became %v: %s", before, after, output)
	}
	if state := unitProperty(h, "ActiveState"); state != "active" {
		t.Errorf("the unit is %s", state)
	}
}

func TestStartupKnowsThePackagedUnit(t *testing.T) {
	t.Parallel()
	h := packagedUnit(t)
	h.With(home.Var+"="+h.Path("other")).MustFail("for another home", "startup", "--user-unit")
	h.MustRun("unstartup")
	if state := unitProperty(h, "UnitFileState") + " " + unitProperty(h, "ActiveState"); state != "disabled inactive" {
		t.Errorf("after unstartup the unit is %s", state)
	}
}

func TestInstallPackages(t *testing.T) {
	testenv.Need(t, "dpkg")
	dist := t.TempDir()
	inCheckout(t, "DIST="+dist, "VERSION=1.0.0", "packaging/build")
	inCheckout(t, "DIST="+dist, "VERSION=1.0.1", "packaging/build", runtime.GOARCH)

	t.Run("archives", func(t *testing.T) {
		h := NewHost(t)
		for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			name := "pmgo_1.0.0_linux_" + arch
			h.Spawn(h.Command("tar", "-xzf", filepath.Join(dist, name+".tar.gz"))).MustExit(0)
			binary, err := elf.Open(h.Path(name + "/pmgo"))
			h.Check(err)
			if binary.Machine != machine || binary.Section(".interp") != nil {
				t.Errorf("%s is not a static binary for %s", name, machine)
			}
			binary.Close()
		}
		h.Binary = h.Path("pmgo_1.0.0_linux_" + runtime.GOARCH + "/pmgo")
		serveThrough(h, func() {})
	})

	t.Run("deb", func(t *testing.T) {
		h := packageHost(t)
		install := func(version string) {
			t.Log(mustInside(h, "dpkg", "-i", fmt.Sprintf("%s/pmgo_%s_%s.deb", dist, version, runtime.GOARCH)))
		}
		install("1.0.0")
		serveThrough(h, func() {
			install("1.0.1")
			if version := h.Info().Version; version != "1.0.1" {
				t.Errorf("the daemon is %s", version)
			}
		})
		mustInside(h, "ls", "/usr/share/man/man1/pmgo-start.1.gz", "/usr/share/bash-completion/completions/pmgo", "/usr/lib/systemd/system/pmgo@.service")
		if calls := h.Read("systemctl.log"); strings.ReplaceAll(calls, "daemon-reload\n", "") != "" {
			t.Errorf("systemctl was told:\n%s", calls)
		}
		h.MustRun("kill")
		mustInside(h, "dpkg", "--purge", "pmgo")
		if left := mustInside(h, "find", "/run/upper/usr", "-name", "*pmgo*", "-not", "-type", "c"); left != "" {
			t.Errorf("the purge left:\n%s", left)
		}
		h.AwaitText("systemctl.log", "stop pmgo@*.service")
	})
}

func TestInstallFromAClone(t *testing.T) {
	testenv.Need(t, "git")
	clone, bin := t.TempDir(), t.TempDir()
	inCheckout(t, "git", "clone", "-q", "file://"+Repo(), clone)
	inCheckout(t, "-C", clone, "GOBIN="+bin, "go", "install", "./cmd/pmgo")
	h := NewHost(t)
	h.Check(os.RemoveAll(clone))
	h.Binary = filepath.Join(bin, "pmgo")
	serveThrough(h, func() {})
}
