// Package watch tells apps when their files change. All apps share one inotify
// instance, and folders are walked in the background.
package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Config says what one app watches.
type Config struct {
	// Dir is the absolute folder that relative Paths and Ignore start from.
	Dir string
	// Paths are files, folders or globs. They need not exist yet.
	Paths []string
	// Ignore replaces the default, which is dot files and node_modules.
	Ignore []string
	// IgnoreFiles are the absolute paths of what pmgo itself writes: folders,
	// and files along with their numbered and rotated siblings.
	IgnoreFiles []string
	// Delay is how long the files must stay quiet before Changed is called.
	Delay time.Duration
	// Changed gets the first path of a burst, relative to Dir if it is below it.
	Changed func(path string)
	// Problem hears why some changes will go unnoticed.
	Problem func(error)
}

// Watcher serves any number of apps.
type Watcher struct {
	mu     sync.Mutex
	notify *fsnotify.Watcher // nil while nothing is watched
	trees  map[*tree]bool
	// folders is keyed by real path, as inotify knows a folder only once.
	folders map[string][]*folder
	closed  bool
}

// New returns a Watcher that costs nothing until it is used.
func New() *Watcher {
	return &Watcher{trees: map[*tree]bool{}, folders: map[string][]*folder{}}
}

// Add starts to watch, and returns at once. A callback that is already under
// way may still finish after stop.
func (w *Watcher) Add(config Config) (stop func()) {
	t := &tree{watcher: w, rules: newRules(config), debounce: newDebounce(config)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.trees[t] = true
		t.schedule(scan{path: t.rules.top})
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.remove(t)
	}
}

// Close stops every watch.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	for t := range w.trees {
		w.remove(t)
	}
}

func (w *Watcher) remove(t *tree) {
	delete(w.trees, t)
	t.debounce.stop()
	t.queue = nil
	w.drop(t.root)
	if len(w.trees) == 0 && w.notify != nil {
		go w.notify.Close() // it waits for the kernel, and for dispatch, which needs the lock
		w.notify = nil
	}
}

func (w *Watcher) register(f *folder) error {
	if w.notify == nil {
		notify, err := fsnotify.NewWatcher()
		if err != nil {
			return explain(f.path, err)
		}
		w.notify = notify
		go w.dispatch(notify)
	}
	if err := w.notify.Add(f.resolved); err != nil {
		return explain(f.path, err)
	}
	w.folders[f.resolved] = append(w.folders[f.resolved], f)
	return nil
}

func explain(path string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("cannot watch %q: this user is out of inotify watches; raise the sysctl fs.inotify.max_user_watches, or add to ignore_watch", path)
	case errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("cannot watch %q: this user is out of inotify instances or descriptors; raise the sysctl fs.inotify.max_user_instances", path)
	}
	return fmt.Errorf("cannot watch %q: %w", path, err)
}

// drop forgets a folder and those below it.
func (w *Watcher) drop(f *folder) {
	if f == nil || f.dropped {
		return
	}
	f.dropped = true
	for _, child := range f.children {
		w.drop(child)
	}
	if f.parent != nil {
		delete(f.parent.children, filepath.Base(f.path))
	}
	w.folders[f.resolved] = slices.DeleteFunc(w.folders[f.resolved], func(other *folder) bool { return other == f })
	if len(w.folders[f.resolved]) == 0 {
		delete(w.folders, f.resolved)
		_ = w.notify.Remove(f.resolved) // the kernel has already dropped a deleted one
	}
}

func (w *Watcher) dispatch(notify *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-notify.Events:
			if !open {
				return
			}
			w.handle(event)
		case err := <-notify.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				w.rescan()
			}
		}
	}
}

func (w *Watcher) handle(event fsnotify.Event) {
	if event.Op == fsnotify.Chmod && !touched(event.Name) {
		return
	}
	// A new folder is no change by itself; the files that a scan finds in it are.
	var newFolder bool
	if event.Has(fsnotify.Create) {
		info, err := os.Stat(event.Name)
		newFolder = err == nil && info.IsDir()
	}
	name := filepath.Base(event.Name)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range slices.Clone(w.folders[filepath.Dir(event.Name)]) {
		path, child := filepath.Join(f.path, name), f.children[name]
		w.drop(child)
		switch {
		case newFolder:
			if f.tree.rules.enters(path, event.Name) {
				f.tree.schedule(scan{parent: f, path: path, report: true})
			}
		case child != nil && event.Has(fsnotify.Rename), f.tree.rules.wants(path, event.Name):
			f.tree.debounce.note(path)
		}
	}
}

// touched tells touch(1), which people use to ask for a restart, from chmod.
func touched(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Mtim == stat.Ctim
}

// rescan makes up for lost events. It goes by the files' times, so that one
// app's flood does not restart the others.
func (w *Watcher) rescan() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := range w.trees {
		w.drop(t.root)
		t.queue = nil
		t.schedule(scan{path: t.rules.top, report: true, since: t.debounce.settled()})
	}
}
