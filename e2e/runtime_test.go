package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

// asInit runs `pmgo runtime` as PID 1, and returns its pid as seen from outside.
func asInit(h *Host, args ...string) (container *Process, pid func() int) {
	h.T.Helper()
	needNamespaces(h)
	container = h.Spawn(h.Command("unshare", append([]string{"-pf", "--kill-child", "--mount-proc", h.Binary, "runtime"}, args...)...))
	return container, func() int { return running(h, "pmgo runtime")[0] }
}

func TestRuntimeAsInit(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("app.sh", `#!/bin/sh
trap 'echo cleaning up; exit 0' TERM
trap 'echo got USR1' USR1
for i in 1 2 3; do (true &); done
echo up; echo complaint >&2
while :; do sleep 600 & wait; done
`)
	container, pid := asInit(h, "app.sh")
	container.Await("up\n")
	container.Await("complaint\n")
	inContainer := func(script string) Result {
		return h.Spawn(h.Command("nsenter", "-t", strconv.Itoa(pid()), "--pid", "--mount", "sh", "-c", script)).MustExit(0)
	}
	// An exec'd shell's orphans fall to PID 1 itself.
	inContainer("(true &); (true &)")
	testenv.Eventually(t, "no zombie is left", func() bool {
		return !strings.Contains(inContainer("cat /proc/[0-9]*/stat; true").Stdout, ") Z ")
	})
	inContainer("kill -KILL $(cat $PMGO_HOME/pmgo.pid)")
	h.AwaitStatus("app", 1, "online")
	h.Kill(pid(), syscall.SIGUSR1)
	container.Await("got USR1")

	h.Kill(pid(), syscall.SIGTERM)
	result := container.MustExit(0)
	if result.Stdout != "up\ngot USR1\ncleaning up\n" || !strings.Contains(result.Stderr, "complaint\n") {
		t.Error(result)
	}
	if logs, _ := os.ReadDir(h.Home.Logs()); len(logs) > 0 {
		t.Errorf("a script wrote %v", logs)
	}
}

func TestRuntimeExitsWithItsAppsCode(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("job.sh", "#!/bin/sh\necho last words\nexit $1\n")
	for _, code := range []int{7, 0} {
		container, _ := asInit(h, "job.sh", "--no-autorestart", "--", strconv.Itoa(code))
		if result := container.MustExit(code); result.Stdout != "last words\n" {
			t.Error(result)
		}
	}
}

func TestRuntimeCountsCoresWithinTheQuota(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	needNamespaces(h)
	// The files stand in for the cpu controller, which a test cannot count on.
	result := h.Spawn(h.Command("unshare", "-mC", "sh", "-ec", `
		mount -t tmpfs tmpfs /sys/fs/cgroup
		echo 50000 100000 > /sys/fs/cgroup/cpu.max
		exec pmgo runtime 'echo ran' -i max --no-autorestart`)).MustExit(0)
	if result.Stdout != "ran\n" {
		t.Error(result)
	}
}

func TestRuntimeGivesUpOnlyWhenTold(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("flaky.sh", "#!/bin/sh\necho try\nexit 3\n")
	if result := h.Start("runtime", "flaky.sh", "--max-restarts", "3").MustExit(3); strings.Count(result.Stdout, "try") < 3 {
		t.Error(result)
	}
	h.MustFail("missing.sh", "runtime", "missing.sh")
	h.MustFail("cannot listen", "runtime", "flaky.sh", "--http", "nonsense")
}

func TestRuntimeLeavesTheHomesOwnListAlone(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "echo kept; sleep 600", "--name", "kept")
	h.MustFail("already running", "runtime", "echo once")
	keeper := h.KeeperPid()
	h.Kill(keeper, syscall.SIGTERM)
	h.AwaitGone(keeper)

	h.Symlink(h.Binary, "pm2-runtime")
	result := h.Spawn(h.Command(h.Path("pm2-runtime"), "start", "echo once", "--name", "job", "--no-autorestart", "--json")).MustExit(0)
	var record struct {
		Message string `json:"message"`
		App     string `json:"app_name"`
	}
	if err := json.Unmarshal([]byte(result.Stdout), &record); err != nil || record.App != "job" || strings.TrimSpace(record.Message) != "once" {
		t.Error(err, result)
	}

	h.MustRun("ping")
	if list := h.List(); len(list) != 1 || list[0].Name != "kept" {
		t.Errorf("the list is now %v", list)
	}
}

func TestRuntimeProbes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	probes := FreePort(t)
	h.Write("app.js", "process.on('SIGUSR2', () => process.send('ready')); console.log('booted'); setInterval(() => {}, 1e6);")
	h.Write("ecosystem.yaml", "apps:\n  - {name: web, script: app.js, wait_ready: true}\n")
	container := h.Start("runtime", "ecosystem.yaml", "--formatted", "--http", strconv.Itoa(probes))
	container.Await("0|web      | booted")
	answers := func(path string) bool {
		_, err := Get(probes, path)
		return err == nil
	}
	if !answers("/healthz") || answers("/readyz") {
		t.Fatal("while starting, it should be healthy but not ready")
	}
	container.Signal(syscall.SIGUSR2)
	testenv.Eventually(t, "it is ready", func() bool { return answers("/readyz") })

	daemon := h.DaemonPid()
	h.Kill(daemon, syscall.SIGKILL)
	h.AwaitGone(daemon)
	testenv.Eventually(t, "it is ready under the next daemon", func() bool { return answers("/readyz") })
	if metrics := MustGet(t, probes, "/metrics"); !strings.Contains(metrics, `"web"`) {
		t.Error(metrics)
	}
	h.MustRun("stop", "web")
	container.MustExit(0)
}

func TestRuntimeDrainsAndIsNotReadyMeanwhile(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port, probes := h.UsePort(), FreePort(t)
	h.Write("app.js", NodeServer("one")+"server.on('request', (req) => console.log('got', req.url));\n")
	container := h.Start("start", "app.js", "-i", "2", "--no-daemon")
	AwaitBody(t, port, "one")
	container.Signal(syscall.SIGINT)
	container.MustExit(0)

	container = h.Start("runtime", "app.js", "-i", "2", "--format", "--silent", "--http", strconv.Itoa(probes))
	testenv.Eventually(t, "it is ready", func() bool { _, err := Get(probes, "/readyz"); return err == nil })
	slow := make(chan error)
	go func() { _, err := Get(port, "/2000"); slow <- err }()
	container.Await("type=out message=got /2000")
	container.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "it is not ready", func() bool { _, err := Get(probes, "/readyz"); return err != nil })
	MustGet(t, probes, "/healthz")
	h.Check(<-slow)
	if result := container.MustExit(0); result.Stderr != "" {
		t.Error(result)
	}
}

func TestRuntimeOutlastsCommandsThatReplaceItsApp(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	container := h.Start("runtime", "echo ran; exec sleep 600", "--name", "app")
	container.Await("ran\n")
	h.MustRun("restart", "app")
	// The grace is 2 s, which starting a command can take on a busy machine.
	ctx, daemon, app := h.Context(), h.Client(), &pb.Change{Targets: []string{"app"}}
	finish := func(stream grpc.ServerStreamingClient[pb.Progress], err error) {
		t.Helper()
		h.Check(err)
		h.Check(client.Each(stream, func(*pb.Progress) error { return nil }))
	}
	// Time for a runtime with no grace to end.
	pause := func() { time.Sleep(200 * time.Millisecond) }
	finish(daemon.Stop(ctx, app))
	pause()
	finish(daemon.Restart(ctx, app))
	finish(daemon.Delete(ctx, app))
	pause()
	job := &pb.App{Spec: `{"name": "job", "script": "/bin/sh", "args": ["-c", "exit 5"], "cwd": "/", "autorestart": false}`}
	_, err := daemon.Start(ctx, &pb.Change{Apps: []*pb.App{job}, NoWait: true})
	h.Check(err)
	container.MustExit(5)
}

func TestRuntimeStaysWhenAsked(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	container := h.Start("runtime", "echo ran; exit 4", "--name", "job", "--no-autorestart", "--no-auto-exit", "--delay", "0.1")
	container.Await("ran\n")
	h.AwaitStatus("job", 1, "stopped")
	if result := h.MustRun("doctor"); !strings.Contains(result.Stdout, "keeps nothing") {
		t.Error(result)
	}
	h.Run("restart", "job")
	container.Await("ran\nran\n")
	container.Signal(syscall.SIGTERM)
	container.MustExit(0)
}

func TestRuntimeNeedsNoHome(t *testing.T) {
	t.Parallel()
	h := NewHost(t).AsNobody()
	temp := filepath.Dir(h.Write("tmp/.keep", ""))
	result := h.With("PMGO_HOME=", "HOME=/proc", "TMPDIR="+temp).Start("runtime", "echo ran; kill $$", "--no-autorestart").MustExit(128 + 15)
	if left, _ := os.ReadDir(temp); result.Stdout != "ran\n" || !strings.Contains(result.Stderr, "PMGO_HOME="+temp) || len(left) != 1 {
		t.Error(left, result)
	}
}
