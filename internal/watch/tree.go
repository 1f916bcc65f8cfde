package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/files"
)

// tree is one app's watch. The Watcher's lock guards it and its folders.
type tree struct {
	watcher  *Watcher
	rules    *rules
	debounce *debounce
	root     *folder

	queue   []scan
	walking bool
	// warned keeps a lack of watches from being reported for every folder.
	warned bool
}

// folder is a watched directory, as one tree reaches it.
type folder struct {
	tree *tree
	// path is the way there from the app's folder; resolved has no symlinks.
	path, resolved string
	parent         *folder
	children       map[string]*folder
	dropped        bool
}

// scan is a folder that waits to be watched and read.
type scan struct {
	parent *folder
	path   string
	// report says that files changed after since count as changes.
	report bool
	since  time.Time
}

func (t *tree) schedule(s scan) {
	t.queue = append(t.queue, s)
	if !t.walking {
		t.walking = true
		go t.walk()
	}
}

func (t *tree) walk() {
	for {
		t.watcher.mu.Lock()
		if len(t.queue) == 0 {
			t.queue, t.walking = nil, false
			t.watcher.mu.Unlock()
			return
		}
		next := t.queue[0]
		t.queue = t.queue[1:]
		t.watcher.mu.Unlock()
		t.visit(next)
	}
}

// visit watches a folder before it reads it, so that no file falls between.
func (t *tree) visit(s scan) {
	f, err := t.enter(s)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !t.warned {
		t.warned = true
		t.debounce.problem(err)
	}
	if f == nil {
		return
	}
	entries, _ := os.ReadDir(f.resolved) // if it has gone, an event says so
	for _, entry := range entries {
		path, resolved := filepath.Join(f.path, entry.Name()), filepath.Join(f.resolved, entry.Name())
		switch {
		case entry.IsDir() || entry.Type() == fs.ModeSymlink && files.IsDir(resolved):
			if t.rules.enters(path, resolved) {
				t.visit(scan{parent: f, path: path, report: s.report, since: s.since})
			}
		case s.report && t.rules.wants(path, resolved) && changedAfter(resolved, s.since):
			t.debounce.note(path)
		}
	}
	// Only its folder's time tells of a file deleted while events were lost.
	if !s.since.IsZero() && t.rules.wants(f.path, f.resolved) && changedAfter(f.resolved, s.since) {
		t.debounce.note(f.path)
	}
}

// enter returns nil for a folder that needs no watch.
func (t *tree) enter(s scan) (*folder, error) {
	resolved, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return nil, explain(s.path, err)
	}
	w, name := t.watcher, filepath.Base(s.path)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.trees[t] {
		return nil, nil
	}
	if s.parent == nil {
		w.drop(t.root)
	} else {
		isLink := resolved != filepath.Join(s.parent.resolved, name)
		seen := slices.ContainsFunc(w.folders[resolved], func(f *folder) bool { return f.tree == t })
		if s.parent.dropped || isLink && seen {
			return nil, nil
		}
	}
	f := &folder{tree: t, path: s.path, resolved: resolved, parent: s.parent, children: map[string]*folder{}}
	if s.parent != nil {
		w.drop(s.parent.children[name])
	}
	if err := w.register(f); err != nil {
		return nil, err
	}
	if s.parent == nil {
		t.root = f
	} else {
		s.parent.children[name] = f
	}
	return f, nil
}

func changedAfter(path string, since time.Time) bool {
	if since.IsZero() {
		return true
	}
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).After(since)
}
