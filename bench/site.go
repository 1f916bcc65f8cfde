package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/e2e"
	"github.com/pmgo/pmgo/internal/home"
)

// site is one supervisor's own folder, home and FIFO, for one round.
type site struct {
	*bench
	// TB is nil. It lets a site stand in for a test in the few methods that
	// e2e's ports and load call.
	testing.TB

	peer     *peer
	dir      string
	starts   chan start
	appPids  map[int]bool
	cleanups []func()
	// limit is how long anything may take.
	limit time.Duration
}

// start is an app's word that it runs.
type start struct {
	pid int
	at  time.Time
}

// failure is the panic that ends a round, as Fatal ends a test.
type failure struct{ error }

// setupPatience multiplies the patience for all but the timed verbs, since a
// round cannot go on without its start or its boot.
const setupPatience = 4

var errTooSlow = errors.New("it took too long; raise -patience")

func (s *site) Helper()                  {}
func (s *site) Context() context.Context { return context.Background() }
func (s *site) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *site) Fatal(args ...any)        { s.check(errors.New(fmt.Sprint(args...))) }

func (s *site) Fatalf(format string, args ...any) { s.check(fmt.Errorf(format, args...)) }

func (s *site) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// attempt returns the failure that ended job, if any.
func attempt(job func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	job()
	return nil
}

// try reports a job's failure, and lets the benchmark go on.
func (s *site) try(job func()) bool {
	err := attempt(job)
	if err != nil {
		s.failures++
		log.Printf("FAILED on %s: %v", s.peer.name, err)
	}
	return err == nil
}

// inTurn gives each peer the machine to itself for one job.
func (b *bench) inTurn(peers []*peer, job func(*site)) {
	for _, p := range peers {
		s := &site{bench: b, peer: p}
		s.try(func() { s.open(); job(s) })
		s.close()
	}
}

func (s *site) open() {
	s.limit = setupPatience * s.patience
	s.dir = filepath.Join(s.bench.dir, "at-"+s.peer.name)
	s.check(os.Mkdir(s.dir, 0o700))
	s.check(syscall.Mkfifo(s.fifo(), 0o600))
	// Holding the writing end too means that it never reads as ended.
	fifo, err := os.OpenFile(s.fifo(), os.O_RDWR, 0)
	s.check(err)
	s.Cleanup(func() { fifo.Close() })
	starts := make(chan start, 1<<14)
	s.starts, s.appPids = starts, map[int]bool{}
	go func() {
		for lines := bufio.NewScanner(fifo); lines.Scan(); {
			pid, _ := strconv.Atoi(lines.Text())
			starts <- start{pid, time.Now()}
		}
	}()
}

// close ends every process, those of other sites too.
func (s *site) close() {
	killBelow(os.Getppid())
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
	_ = os.RemoveAll(s.dir)
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }
func (s *site) fifo() string                { return s.path("fifo") }
func (s *site) home() home.Dir              { return home.Dir(s.path("home")) }
func (s *site) homeSetting() string         { return home.Var + "=" + string(s.home()) }

func (s *site) write(name, text string) (path string) {
	path = s.path(name)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (s *site) writeJSON(name string, value any) {
	text, err := json.Marshal(value)
	s.check(err)
	s.write(name, string(text))
}

// sync keeps a supervisor that syncs its own files from paying for the benchmark's.
func (s *site) sync() {
	dir, err := os.Open(s.dir)
	s.check(err)
	defer dir.Close()
	s.check(unix.Syncfs(int(dir.Fd())))
}

// probes returns n apps that announce themselves and sleep.
func (s *site) probes(n int) []app {
	apps := make([]app, n)
	for i := range apps {
		apps[i] = app{Name: fmt.Sprint("app", i), Script: s.probe(), Args: []string{s.fifo()}}
	}
	return apps
}

// launch starts the supervisor and its apps. It returns their pids, and the
// time until the last one ran.
func (s *site) launch(apps ...app) (pids []int, took time.Duration) {
	argv := s.peer.configure(s, apps)
	instances := 0
	for _, a := range apps {
		instances += max(a.Instances, 1)
	}
	s.sync()
	c := s.spawn(argv...)
	pids, last := s.awaitStarts(instances, c)
	if !s.peer.foreground {
		c.wait()
	}
	return pids, last.Sub(c.began)
}

// awaitStarts returns the next n pids that apps announce, and when the last
// came. It gives up early if the command that should cause them fails.
func (s *site) awaitStarts(n int, cause *command) (pids []int, last time.Time) {
	var ended chan struct{}
	if cause != nil {
		ended = cause.done
	}
	for deadline := time.After(s.limit); len(pids) < n; {
		select {
		case start := <-s.starts:
			pids, last = append(pids, start.pid), start.at
			s.appPids[start.pid] = true
		case <-ended:
			cause.wait()
			ended = nil
		case <-deadline:
			s.Fatalf("only %d of %d apps started: %w", len(pids), n, errTooSlow)
		}
	}
	return pids, last
}

// running counts the apps that are alive.
func (s *site) running() int {
	maps.DeleteFunc(s.appPids, func(pid int, _ bool) bool { return !e2e.Alive(pid) })
	return len(s.appPids)
}

// supervisorPids lists the site's processes that are not apps.
func (s *site) supervisorPids() []int {
	pids := slices.DeleteFunc(below(os.Getppid()), func(pid int) bool {
		return s.appPids[pid] || !strings.Contains(e2e.Proc(pid, "environ"), s.homeSetting())
	})
	if len(pids) == 0 {
		s.Fatal("the supervisor has no process")
	}
	return pids
}

func (s *site) record(r row, value float64) { s.results.add(r, s.peer.name, sample{value: value}) }

// again runs a job at least once, and goes on for a while, so that quick jobs
// give many samples and slow ones do not hold up the run.
func (s *site) again(job func()) {
	const most = 50
	began := time.Now()
	for i := 0; i == 0 || i < most && time.Since(began) < s.repeatFor; i++ {
		job()
	}
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
