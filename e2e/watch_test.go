package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

// newWatchedApp writes an app that logs into the folder it watches.
func newWatchedApp(t *testing.T) *Host {
	h := NewHost(t)
	h.Write("job.sh", "echo started; exec sleep 1000")
	h.Write("src/a.txt", "")
	h.Write("apps.yaml", `apps: [{script: job.sh, watch: true, ignore_watch: [cache], out_file: out.log, log_file: logs/all.log, pid_file: job.pid}]`)
	return h
}

// awaitInotify waits until the daemon holds this many watches.
func awaitInotify(h *Host, watches int) {
	h.T.Helper()
	testenv.Eventually(h.T, fmt.Sprint("the daemon watches ", watches, " folders"), func() bool { return inotifyWatches(h) == watches })
}

func inotifyWatches(h *Host) (count int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", h.DaemonPid()))
	for _, path := range paths {
		count += strings.Count(h.Read(path), "inotify wd:")
	}
	return count
}

func changeAndAwaitRestart(h *Host, file string) {
	h.T.Helper()
	before := h.App("job").Pid
	h.Write(file, "changed")
	h.Await("job", 1, "restart", func(in Instance) bool { return in.Pid != before && in.Status() == "online" })
	if events := h.MustRun("events").Stdout; !strings.Contains(events, file) {
		h.T.Errorf("the events do not name %s:\n%s", file, events)
	}
}

func TestWatchRestartsOncePerChange(t *testing.T) {
	t.Parallel()
	h := newWatchedApp(t)
	h.MustRun("start", "apps.yaml")
	awaitInotify(h, 4) // the work folder, its parent, src and logs
	h.Write("cache/ignored", "")
	changeAndAwaitRestart(h, "src/a.txt")
	changeAndAwaitRestart(h, "src/new/deep/b.txt")
	h.MustRun("stop", "job")
	if log := h.Read("out.log"); log != strings.Repeat("started\n", 3) {
		t.Errorf("two changes gave this log:\n%s", log)
	}
}

// Under PM2, watching ends for good with the first stop.
func TestWatchResumesAfterStop(t *testing.T) {
	t.Parallel()
	h := newWatchedApp(t)
	h.MustRun("start", "apps.yaml")
	for _, target := range []string{"apps.yaml", "job"} {
		h.MustRun("stop", "job")
		awaitInotify(h, 0)
		h.MustRun("start", target)
		awaitInotify(h, 4)
		changeAndAwaitRestart(h, "src/after-"+target)
	}
}

func TestWatchRevivesABrokenApp(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("job.sh", "exec sleep 1000")
	h.MustRun("start", "job.sh", "--watch", "--max-restarts", "1")
	awaitInotify(h, 2)
	h.Write("job.sh", "exit 1")
	h.AwaitStatus("job", 1, "errored")
	h.Write("job.sh", "exec sleep 1000")
	h.AwaitStatus("job", 1, "online")
}

func TestWatchALargeTree(t *testing.T) {
	t.Parallel()
	h := newWatchedApp(t)
	folders := testenv.Size(200, 5000)
	for i := range folders {
		dir := h.Path(fmt.Sprint("src/", i))
		h.Check(os.Mkdir(dir, 0o755))
		for j := range 10 {
			h.Check(os.Link(h.Path("src/a.txt"), filepath.Join(dir, fmt.Sprint(j))))
		}
	}
	h.MustRun("start", "sleep 1000")
	api, start := h.Client(), h.Start("start", "apps.yaml")
	var slowest time.Duration
	testenv.Eventually(t, "the daemon watches the tree", func() bool {
		began := time.Now()
		_, err := api.List(h.Context(), &pb.ListRequest{})
		h.Check(err)
		slowest = max(slowest, time.Since(began))
		return inotifyWatches(h) == 4+folders
	})
	start.MustExit(0)
	if t.Logf("the slowest list took %s", slowest); slowest > 2*time.Second {
		t.Error("reading the tree stalled the daemon")
	}
	changeAndAwaitRestart(h, fmt.Sprint("src/", folders-1, "/new"))
	h.Check(os.RemoveAll(h.Path("src")))
	awaitInotify(h, 3)
}
