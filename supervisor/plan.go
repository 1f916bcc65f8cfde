package supervisor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
)

// works says what each verb does to an app that exists.
func works(verb Verb) func(*change) error {
	switch verb {
	case Reload:
		return (*change).reload
	case Apply:
		return (*change).apply
	case Stop:
		return (*change).stop
	case Delete:
		return (*change).delete
	case Scale:
		return (*change).scale
	case Reset:
		return (*change).reset
	}
	return (*change).restart
}

// A wish is a Wanted that has been checked.
type wish struct {
	Wanted
	program *launch.Program
	// entry is nil for a new app.
	entry *entry
}

// plan checks a whole request, and only then turns it into a change for each app.
func (s *Supervisor) plan(k *caller) ([]*change, error) {
	if s.closed {
		return nil, fmt.Errorf("cannot %s: %w; try again in a moment", k.Verb, ErrClosed)
	}
	x, _ := s.apps.current()
	matches, err := x.find(k.Targets)
	if err != nil {
		return nil, err
	}
	if k.Verb == Scale {
		for _, m := range matches {
			if _, err := k.countFrom(len(m.ids)); err != nil {
				return nil, refusal(Scale, m.release.Spec.Name, err)
			}
		}
	}
	wishes, err := s.check(k, x)
	if err != nil {
		return nil, err
	}

	var changes []*change
	planned := map[*entry]bool{}
	for _, w := range wishes {
		if w.entry == nil && k.DryRun {
			k.tell(Step{Kind: Done, App: w.Spec.Name, Text: "would be started"})
			continue
		}
		var c *change
		if w.entry == nil {
			c = k.change(match{entry: s.add(w)}, (*change).restart)
			c.verb, c.creates = Start, true
			c.after = departures(x.names[w.Spec.Name])
		} else {
			c = k.change(w.scope(matches), works(k.Verb))
			planned[w.entry] = true
		}
		c.spec, c.program = w.Spec, w.program
		if c.creates || w.ID == 0 && !w.Spec.Autostart {
			c.keeps = []Rest{Stopped, Finished}
		}
		changes = append(changes, c)
	}
	for _, m := range matches {
		if !planned[m.entry] {
			changes = append(changes, k.change(m, works(k.Verb)))
		}
	}
	sequence(changes)
	return changes, nil
}

// scope is the whole app, unless the targets name only some of its instances
// and those can take the new settings alone.
func (w wish) scope(matches []match) match {
	old := w.entry.release
	i, named := slices.BinarySearchFunc(matches, w.entry.app.id, func(m match, id uint32) int { return cmp.Compare(m.app.id, id) })
	if named && old.Spec.Instances == w.Spec.Instances && keepsSockets(old, &Release{Spec: w.Spec, Program: w.program}) {
		return matches[i]
	}
	return match{entry: w.entry}
}

// check finds the app that each of the request's settings are for, and sees
// that they can run.
func (s *Supervisor) check(k *caller, x *index) ([]wish, error) {
	var wishes []wish
	taken := map[*entry]bool{}
	nextID := s.apps.peekID()
	for _, wanted := range k.Apps {
		w := wish{Wanted: wanted}
		var err error
		if w.entry, err = s.pair(k, x, wanted, taken); err == nil && w.entry != nil && k.Verb == Resurrect {
			continue
		}
		if err == nil {
			w.program, err = s.host.Resolve(w.Spec)
		}
		if err == nil && !k.DryRun {
			err = s.checkLogs(w.Spec, w.program.Instances, w.ids(), nextID)
		}
		if err != nil {
			verb := k.Verb
			if w.entry == nil && w.ID == 0 {
				verb = Start
			}
			err = refusal(verb, w.Spec.Name, err)
			if k.Verb != Resurrect {
				return nil, err
			}
			// One app that has vanished must not keep the others down.
			k.errs = append(k.errs, err)
			continue
		}
		nextID += max(w.program.Instances-len(w.ids()), 0)
		wishes = append(wishes, w)
	}
	return wishes, checkDependencies(k.Verb, x, wishes)
}

// checkLogs also makes the files, so that `tail -f` finds a quiet instance's.
// The instances have the ids given, and then those from nextID on.
func (s *Supervisor) checkLogs(spec *app.Spec, instances int, ids []int, nextID int) (err error) {
	for i := 0; i < instances && err == nil; i++ {
		if i < len(ids) {
			err = s.host.CheckLogs(spec, ids[i])
		} else {
			err = s.host.CheckLogs(spec, nextID+i-len(ids))
		}
	}
	return err
}

// ids are those of the instances that the app has already.
func (w wish) ids() []int {
	if w.entry == nil {
		return nil
	}
	return w.entry.ids
}

// pair returns the app that the settings are for, or nil if they add one.
// Namesakes are paired in order.
func (s *Supervisor) pair(k *caller, x *index, w Wanted, taken map[*entry]bool) (*entry, error) {
	candidates := x.names[w.Spec.Name]
	if w.ID != 0 {
		candidates = x.all
	}
	for _, e := range candidates {
		switch {
		case e.leaving, taken[e], w.ID != 0 && e.app.id != w.ID:
			continue
		case k.Verb == Start && (k.Force || scriptPath(e.release.Spec) != scriptPath(w.Spec)):
			continue
		case k.Verb == Start && e.app.active():
			return nil, fmt.Errorf("%w; use `pmgo restart %s`, or --force or another --name for a second copy", ErrExists, w.Spec.Name)
		case e.release.Spec.Name != w.Spec.Name && len(staying(x.names[w.Spec.Name])) > 0:
			// A slip must not make one name stand for two unlike apps.
			return nil, Invalid{fmt.Errorf("cannot rename %q: another app is called %q; choose another name, or delete that app", e.release.Spec.Name, w.Spec.Name)}
		}
		taken[e] = true
		return e, nil
	}
	if w.ID != 0 {
		return nil, ErrNotFound
	}
	return nil, nil
}

func (a *application) active() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.Rest == "" })
}

// add gives a new app its ids, which so follow the order of the request.
func (s *Supervisor) add(w wish) *entry {
	a := s.newApplication(s.apps.takeAppID(), &Release{Spec: w.Spec, Program: w.program})
	rest := Rest("")
	if !w.Spec.Autostart {
		rest = Finished
	}
	for i, sl := range a.resize(w.program.Instances, rest) {
		if len(w.Slots) > 0 {
			was := w.Slots[min(i, len(w.Slots)-1)]
			sl.Rest, sl.Restarts = was.Rest, was.Restarts
		}
	}
	return &entry{app: a, release: a.release}
}

// departures are the deletions that a new namesake must wait for, as it may
// need their ports.
func departures(namesakes []*entry) (deletions []*change) {
	for _, e := range namesakes {
		if e.leaving {
			e.app.mu.Lock()
			deletions = append(deletions, e.app.queue...)
			e.app.mu.Unlock()
		}
	}
	return deletions
}
