package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/pmgo/pmgo/app"
)

// ErrNotFound is wrapped by the error for a target that matches nothing.
var ErrNotFound = errors.New("no app has that name, id or namespace; see `pmgo list`")

// directory finds apps. Its mutex is the last to be taken, so a look-up never
// waits for an app.
type directory struct {
	mu      sync.Mutex
	entries map[uint32]*entry
	// index is nil when an entry has changed since it was built.
	index           *index
	lastApp         uint32
	nextID, version int
}

// An entry is how an app can be named. It never changes.
type entry struct {
	app     *application
	release *Release
	ids     []int
	// leaving: its deletion is under way.
	leaving bool
}

type index struct {
	all                    []*entry
	names, scripts, spaces map[string][]*entry
	ids                    map[int]*entry
}

// publish enters an app as it is now. The caller holds the app's mutex.
func (d *directory) publish(a *application) {
	e := &entry{app: a, release: a.release, leaving: a.leaving()}
	for _, sl := range a.slots {
		e.ids = append(e.ids, sl.ID)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[uint32]*entry{}
	}
	d.entries[a.id], d.index = e, nil
	d.version++
}

func (d *directory) remove(a *application) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries[a.id] == nil {
		return
	}
	delete(d.entries, a.id)
	d.index = nil
	d.version++
}

// reserve keeps ids that are in use from being given out.
func (d *directory) reserve(appID uint32, id int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastApp, d.nextID = max(d.lastApp, appID), max(d.nextID, id+1)
}

func (d *directory) takeAppID() uint32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastApp++
	return d.lastApp
}

func (d *directory) takeID() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nextID++
	return d.nextID - 1
}

// peekID returns the next instance id. Ids start over once no app is left, as
// under PM2. The caller is submitting, so no app is on its way in.
func (d *directory) peekID() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.entries) == 0 {
		d.nextID = 0
	}
	return d.nextID
}

func (d *directory) byID(id uint32) *entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.entries[id]
}

func (d *directory) name(id uint32) (string, bool) {
	if e := d.byID(id); e != nil {
		return e.release.Spec.Name, true
	}
	return "", false
}

// current returns the index, which never changes, and its version.
func (d *directory) current() (*index, int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.index != nil {
		return d.index, d.version
	}
	x := &index{names: map[string][]*entry{}, scripts: map[string][]*entry{}, spaces: map[string][]*entry{}, ids: map[int]*entry{}}
	for _, id := range slices.Sorted(maps.Keys(d.entries)) {
		e := d.entries[id]
		spec := e.release.Spec
		x.all = append(x.all, e)
		x.names[spec.Name] = append(x.names[spec.Name], e)
		x.spaces[spec.Namespace] = append(x.spaces[spec.Namespace], e)
		for _, path := range slices.Compact([]string{scriptPath(spec), e.release.Program.Script}) {
			x.scripts[path] = append(x.scripts[path], e)
		}
		for _, id := range e.ids {
			x.ids[id] = e
		}
	}
	d.index = x
	return x, d.version
}

// scriptPath keeps the symlinks that Program.Script has lost.
func scriptPath(spec *app.Spec) string {
	if filepath.IsAbs(spec.Script) {
		return spec.Script
	}
	return filepath.Join(spec.Cwd, spec.Script)
}

// A match is an app that targets name: all of it, or only some ids.
type match struct {
	*entry
	only map[int]bool
}

func (m match) includes(id int) bool { return m.only == nil || m.only[id] }

// find returns what the targets name, in the order that the apps were added.
// With an error it still returns what the other targets name.
func (x *index) find(targets []string) (matches []match, err error) {
	found := map[*entry]map[int]bool{}
	for _, target := range targets {
		entries, id, problem := x.lookUp(target)
		if problem != nil && err == nil {
			err = fmt.Errorf("cannot find %q: %w", target, problem)
		}
		for _, e := range entries {
			switch only, known := found[e]; {
			case id < 0:
				found[e] = nil
			case !known:
				found[e] = map[int]bool{id: true}
			case only != nil:
				only[id] = true
			}
		}
	}
	for e, only := range found {
		if len(only) == len(e.ids) {
			only = nil
		}
		matches = append(matches, match{e, only})
	}
	slices.SortFunc(matches, func(a, b match) int { return int(a.app.id) - int(b.app.id) })
	return matches, err
}

// lookUp returns an id only when the target is one, and otherwise -1.
func (x *index) lookUp(target string) (entries []*entry, id int, err error) {
	pattern := len(target) > 2 && target[0] == '/' && target[len(target)-1] == '/'
	switch {
	case target == "all":
		if entries = staying(x.all); len(entries) == 0 {
			return nil, -1, noApps{}
		}
	case pattern:
		names, err := regexp.Compile(target[1 : len(target)-1])
		if err != nil {
			return nil, -1, Invalid{err}
		}
		entries = slices.DeleteFunc(staying(x.all), func(e *entry) bool { return !names.MatchString(e.release.Spec.Name) })
	default:
		for _, by := range []map[string][]*entry{x.names, x.scripts, x.spaces} {
			if entries = staying(by[target]); len(entries) > 0 {
				return entries, -1, nil
			}
		}
		if id, err := strconv.ParseUint(target, 10, 31); err == nil && x.ids[int(id)] != nil && !x.ids[int(id)].leaving {
			return []*entry{x.ids[int(id)]}, int(id), nil
		}
	}
	if len(entries) == 0 {
		return nil, -1, ErrNotFound
	}
	return entries, -1, nil
}

func staying(entries []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.leaving })
}

type noApps struct{}

func (noApps) Error() string { return "there are no apps; start one with `pmgo start SCRIPT`" }
func (noApps) Unwrap() error { return ErrNotFound }

// Invalid wraps the error for a request that makes no sense, whatever runs.
type Invalid struct{ error }

func (e Invalid) Unwrap() error { return e.error }

// Matcher returns a test of whether the targets name an instance at that
// moment; none name all. The test never waits for an app, and is for one
// goroutine at a time.
func (s *Supervisor) Matcher(targets []string) func(id int) bool {
	if len(targets) == 0 {
		return func(int) bool { return true }
	}
	seen, named := -1, map[int]bool{}
	return func(id int) bool {
		if x, version := s.apps.current(); version != seen {
			seen = version
			// An id that has left the list stays named, for its last words.
			maps.DeleteFunc(named, func(id int, _ bool) bool { return x.ids[id] != nil })
			matches, _ := x.find(targets)
			for _, m := range matches {
				for _, id := range m.ids {
					named[id] = m.includes(id)
				}
			}
		}
		return named[id]
	}
}
