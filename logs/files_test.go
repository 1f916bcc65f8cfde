package logs

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestPathsAreNamedAsUnderPM2(t *testing.T) {
	for want, change := range map[string]func(*app.Spec){
		"{/l/my-app--.x-out.log /l/my-app--.x-error.log }": func(s *app.Spec) { s.Name = "my_app é.x" },
		"{/l/a-out-7.log /l/a-error-7.log /l/a-7.log}":     func(s *app.Spec) { s.Instances, s.LogFile = "1", "true" },
		"{/l/a-out.log /l/a-error.log }":                   func(s *app.Spec) { s.Instances = "max" },
		"{/o.txt /e-2024-7.log }":                          func(s *app.Spec) { s.ExecMode, s.OutFile, s.ErrorFile = app.Cluster, "/o.txt", "/e-2024.log" },
		"{/o.log /l/a-error.log }":                         func(s *app.Spec) { s.Instances, s.MergeLogs, s.OutFile = "4", new(true), "/o.log" },
		"{/dev/null /dev/null }":                           func(s *app.Spec) { s.DisableLogs, s.LogFile = true, "true" },
	} {
		equal(t, fmt.Sprint((&rig{dir: "/l"}).source(7, change).Paths), want)
	}
}

func TestAFileMayBeMovedEmptiedOrRemoved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, func(s *app.Spec) { s.OutFile = r.path("sub/o") })
	for i, disturb := range []func() error{
		func() error { return nil },
		func() error { return os.Rename(r.path("sub/o"), r.path("moved")) },
		func() error { return os.Truncate(r.path("sub/o"), 0) },
		func() error { return os.RemoveAll(r.path("sub")) },
	} {
		testenv.Check(t, disturb())
		p.print(numbered(i, i+1))
		r.await("sub/o", numbered(i, i+1))
	}
	equal(t, r.read("moved"), numbered(0, 1))
	testenv.Check(t, os.Remove(r.path("sub/o")))
	r.Reopen()
	_, err := os.Stat(r.path("sub/o"))
	testenv.Check(t, err)
}

func TestFlushTakesOnlyTheLogsOwnArchives(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	testenv.Check(t, os.WriteFile(r.path("a-out.log-1.gz"), []byte("logrotate's"), 0o600))
	p := r.start(0, func(s *app.Spec) { s.LogMaxSize = 100 })
	p.print(numbered(0, 50))
	p.exit()
	testenv.Check(t, r.Flush(t.Context(), r.path("a-out.log"), r.path("absent"), os.DevNull, ""))
	r.awaitTidy()
	equal(t, fmt.Sprintf("%q", pieces(t, r.path("a-out.log"))), `[""]`)
	equal(t, r.read("a-out.log-1.gz"), "logrotate's")
}

func TestLinesThatCannotBeWrittenAreCountedAndMarked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.OwnLog(r.path("pmgo.log"))
	testenv.Check(t, os.Mkdir(r.path("a-out.log"), 0o700))
	p := r.start(4, nil)
	p.print(numbered(0, 30_000))
	testenv.Eventually(t, "all are counted", func() bool { return r.Dropped(4) == 30_000 })
	testenv.Check(t, os.Remove(r.path("a-out.log")))
	p.print("back\n")
	r.await("a-out.log", "[pmgo] dropped 30000 lines: is a directory\nback\n")
	testenv.Eventually(t, "pmgo's log tells once", func() bool { return strings.Count(r.read("pmgo.log"), "cannot write the log") == 1 })
}

func TestAStuckFIFOHoldsUpNoOtherApp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	testenv.Check(t, unix.Mkfifo(r.path("fifo"), 0o600))
	stuck := r.start(0, func(s *app.Spec) { s.OutFile = r.path("fifo") })
	stuck.print(numbered(0, 10_000))
	r.start(1, nil).print("alive\n")
	r.await("a-out.log", "alive\n")
	testenv.Eventually(t, "lines are dropped", func() bool { return r.Dropped(0) > 0 })
	fifo, err := os.Open(r.path("fifo"))
	testenv.Check(t, err)
	defer fifo.Close()
	line, _ := bufio.NewReader(fifo).ReadString('\n')
	equal(t, line, "line 0\n")
}

func TestAStuckFileMakesNoOtherWait(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	usedUp, cancel := context.WithCancel(t.Context())
	cancel()
	for range 50 {
		testenv.Check(t, r.withFile(usedUp, r.path("free"), func(*file) error { return nil }))
	}
}

func TestRootFollowsNoUsersLinkToAFileOfAnother(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	r := newRig(t)
	testenv.Check(t, os.WriteFile(r.path("precious"), []byte("keep"), 0o600))
	testenv.Check(t, os.Symlink("precious", r.path("a-out.log")))
	paths := r.source(0, nil).Paths
	testenv.Check(t, paths.Check())
	testenv.Check(t, os.Lchown(r.path("a-out.log"), 65534, 65534))
	equal(t, strings.Contains(fmt.Sprint(paths.Check()), "belongs to user 65534"), true)
	equal(t, r.Flush(t.Context(), paths.Out) != nil, true)
	equal(t, r.read("precious"), "keep")
}

func TestOwnLogRotates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	out := r.OwnLog(r.path("pmgo.log"))
	r.own.rotation.MaxSize = 14
	for i := range 5 {
		fmt.Fprint(out, numbered(i, i+1))
	}
	r.awaitTidy()
	equal(t, strings.Join(pieces(t, r.path("pmgo.log")), "|"), numbered(0, 2)+"|"+numbered(2, 4)+"|"+numbered(4, 5))
}

func BenchmarkApps(b *testing.B) {
	for _, apps := range []int{100, 1000} {
		r := newRig(b)
		start := func() (runs []*run) {
			for id := range apps {
				counted := func(s *app.Spec) { s.Instances = "2" }
				testenv.Check(b, r.source(id, counted).Paths.Check())
				runs = append(runs, r.start(id, counted))
			}
			return runs
		}
		b.Run(fmt.Sprint("StartAndStop/", apps), func(b *testing.B) {
			for b.Loop() {
				for _, p := range start() {
					p.exit()
				}
			}
		})
		b.Run(fmt.Sprint("Reopen/", apps), func(b *testing.B) {
			for start(); b.Loop(); {
				r.Reopen()
			}
		})
	}
}

func BenchmarkTimestampedLines(b *testing.B) {
	r := newRig(b)
	p := r.start(0, stamped)
	const lines = 800
	text := strings.Repeat(strings.Repeat("x", 79)+"\n", lines)
	for b.Loop() {
		p.print(text)
	}
	b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
}
