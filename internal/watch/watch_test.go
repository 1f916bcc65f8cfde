package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/testenv"
)

type fixture struct {
	*testing.T
	watcher *Watcher
	dir     string
	changes chan string
	stop    func()
}

func newFixture(t *testing.T, files ...string) *fixture {
	t.Parallel()
	f := &fixture{T: t, watcher: New(), dir: filepath.Join(t.TempDir(), "app"), changes: make(chan string, 100)}
	t.Cleanup(f.watcher.Close)
	f.write(append(files, "app.js")...)
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(names ...string) {
	f.Helper()
	for _, name := range names {
		f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		f.check(os.WriteFile(f.path(name), []byte("x"), 0o644))
	}
}

func (f *fixture) watch(config Config) {
	config.Dir = f.dir
	config.Changed = func(path string) { f.changes <- path }
	config.Problem = func(err error) { f.changes <- err.Error() }
	f.stop = f.watcher.Add(config)
	f.awaitWalk()
}

func (f *fixture) awaitWalk() {
	testenv.Eventually(f, "the walk ends", func() bool {
		f.watcher.mu.Lock()
		defer f.watcher.mu.Unlock()
		for t := range f.watcher.trees {
			if t.walking {
				return false
			}
		}
		return true
	})
}

func (f *fixture) next() string {
	f.Helper()
	select {
	case path := <-f.changes:
		return path
	case <-time.After(30 * time.Second):
		f.Fatal("no change was reported")
		return ""
	}
}

// expect lets pass the leftovers of earlier steps, which a slow machine can
// split over several bursts.
func (f *fixture) expect(want string, earlier ...string) {
	f.Helper()
	for got := f.next(); got != want; got = f.next() {
		if !slices.Contains(earlier, got) {
			f.Fatalf("changed: %q, want %q", got, want)
		}
	}
}

func TestWhichChangesCount(t *testing.T) {
	for name, c := range map[string]struct {
		paths, ignore, own, quiet []string
		loud                      string
	}{
		"defaults":     {paths: []string{"."}, quiet: []string{".git/index", "node_modules/a/b.js", "a/node_modules/c.js", "a/.cache", "app.js~", "../beside"}, loud: "a/b/c.js"},
		"ignore":       {paths: []string{"."}, ignore: []string{"./logs/", "*.tmp", "src/cache/*", "node_modules"}, quiet: []string{"logs/a", "a/b.tmp", "src/cache/x/y", "a/node_modules/c", ".app.js.swp"}, loud: ".env"},
		"anchored":     {paths: []string{"."}, ignore: []string{"logs"}, quiet: []string{"logs/a"}, loud: "src/logs/a.js"},
		"folder":       {paths: []string{"./src"}, quiet: []string{"app.js", "src2/a"}, loud: "src/a/b"},
		"file":         {paths: []string{".env"}, quiet: []string{"app.js", ".env.local"}, loud: ".env"},
		"glob":         {paths: []string{"src/**/*.{js,ts}"}, quiet: []string{"app.js", "src/a/b.css"}, loud: "src/a/b/c.ts"},
		"shallow glob": {paths: []string{"*.js"}, quiet: []string{"a/b.js"}, loud: "b.js"},
		"negation":     {paths: []string{".", "!data"}, quiet: []string{"data/a", ".git/a"}, loud: "b.js"},
		"outside":      {paths: []string{"../lib"}, quiet: []string{"app.js"}, loud: "../lib/a.js"},
		"own files":    {paths: []string{"."}, own: []string{"app.log", "out", "state"}, quiet: []string{"app.log", "app-3.log", "app.log.1.gz", "out.1", "state/db"}, loud: "app.js"},
	} {
		for _, existing := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/existing=%v", name, existing), func(t *testing.T) {
				f := newFixture(t)
				if existing {
					f.write(append(c.quiet, c.loud)...)
				}
				config := Config{Paths: c.paths, Ignore: c.ignore}
				for _, own := range c.own {
					config.IgnoreFiles = append(config.IgnoreFiles, f.path(own))
				}
				f.watch(config)
				f.write(c.quiet...)
				f.write(c.loud)
				if strings.HasPrefix(c.loud, "..") {
					f.expect(f.path(c.loud))
				} else {
					f.expect(c.loud)
				}
			})
		}
	}
}

func TestSaveByRename(t *testing.T) {
	f := newFixture(t)
	f.watch(Config{Paths: []string{"app.js"}})
	for range 2 {
		f.write("app.js.123")
		f.check(os.Rename(f.path("app.js.123"), f.path("app.js")))
		f.expect("app.js")
	}
}

func TestTouchCountsAndChmodDoesNot(t *testing.T) {
	f := newFixture(t, "mode.js")
	f.check(os.Chtimes(f.path("mode.js"), time.Unix(1, 0), time.Unix(1, 0)))
	f.watch(Config{Paths: []string{"."}})
	f.check(os.Chmod(f.path("mode.js"), 0o600))
	f.check(touch(f.path("app.js")))
	f.expect("app.js")
}

func TestRebuiltAndMovedFolders(t *testing.T) {
	f := newFixture(t, "dist/deep/a.js")
	f.watch(Config{Paths: []string{"dist/deep", "moved"}})
	f.check(os.Rename(f.path("dist"), f.path("moved")))
	f.next()
	f.write("dist/deep/b.js")
	f.expect("dist/deep/b.js", "moved/deep/a.js")
	f.write("moved/deep/c.js")
	f.expect("moved/deep/c.js", "dist/deep/b.js")
}

func TestSymlinks(t *testing.T) {
	f := newFixture(t, "../one/a.js", "../two/b.js")
	f.check(os.Symlink("../one", f.path("current")))
	f.check(os.Symlink(".", f.path("loop")))
	f.watch(Config{Paths: []string{"."}})
	f.write("../one/a.js")
	f.expect("current/a.js")
	f.check(os.Symlink("../two", f.path(".next")))
	f.check(os.Rename(f.path(".next"), f.path("current")))
	f.expect("current/b.js", "current/a.js")
}

func TestAppsShareFolders(t *testing.T) {
	f := newFixture(t)
	f.watch(Config{Paths: []string{"."}})
	stopFirst := f.stop
	f.watch(Config{Paths: []string{"."}})
	stopFirst()
	f.write("b.js")
	f.expect("b.js")
	f.stop()
	f.watcher.mu.Lock()
	defer f.watcher.mu.Unlock()
	if f.watcher.notify != nil || len(f.watcher.folders) != 0 {
		t.Errorf("%d folders are still watched", len(f.watcher.folders))
	}
}

func TestOverflow(t *testing.T) {
	limit := 0
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	if _, err := fmt.Sscan(string(text), &limit); err != nil || limit > 1<<16 {
		t.Skip("the inotify queue is too long to fill")
	}
	f := newFixture(t, ".a", ".b")
	f.watch(Config{Paths: []string{"**/*.js"}})
	f.watcher.mu.Lock() // holds up the reader
	for i := range limit + 5000 {
		_ = touch(f.path([]string{".a", ".b"}[i%2]))
	}
	f.write("lost/new.js")
	f.watcher.mu.Unlock()
	f.expect("lost/new.js")
	f.awaitWalk()
	f.write("lost/later.js")
	f.expect("lost/later.js", "lost/new.js")
}

func TestDebounce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes, problems := make(chan string, 100), make(chan error, 100)
		d := newDebounce(Config{
			Dir: "/app", Delay: time.Second,
			Changed: func(path string) { changes <- path },
			Problem: func(err error) { problems <- err },
		})
		burst := func(path string, count int, gap time.Duration, want int) {
			t.Helper()
			for range count {
				d.note(path)
				time.Sleep(gap)
			}
			time.Sleep(time.Minute)
			if len(changes) != want {
				t.Errorf("%d changes %s apart gave %d calls, want %d", count, gap, len(changes), want)
			}
			for len(changes) > 0 {
				<-changes
			}
		}
		burst("/app/a", 8, 500*time.Millisecond, 1)
		burst("/app/a", 20, 450*time.Millisecond, 2) // never quiet
		burst("/app/a", 20, 10*time.Second, 20)
		if len(problems) != 0 {
			t.Fatal(<-problems)
		}
		burst("/app/state", 30, 1500*time.Millisecond, loopLength)
		if err := <-problems; !strings.Contains(err.Error(), `"state"`) {
			t.Error(err)
		}
		burst("/app/state", 1, 0, 1)
		d.note("/app/a")
		d.stop()
		burst("/app/a", 1, 0, 0)
	})
}

func touch(path string) error { return unix.UtimesNano(path, nil) }
