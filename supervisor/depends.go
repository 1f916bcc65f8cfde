package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pmgo/pmgo/app"
)

// checkDependencies refuses settings that depend on an unknown app, or that
// close a cycle with the apps that are there.
func checkDependencies(verb Verb, x *index, wishes []wish) error {
	if verb == Resurrect || !slices.ContainsFunc(wishes, func(w wish) bool { return len(w.Spec.DependsOn) > 0 }) {
		return nil
	}
	var specs []*app.Spec
	names, replaced := map[string]bool{}, map[*entry]bool{}
	for _, w := range wishes {
		specs, names[w.Spec.Name], replaced[w.entry] = append(specs, w.Spec), true, true
	}
	for _, e := range staying(x.all) {
		if spec := e.release.Spec; !replaced[e] {
			specs, names[spec.Name] = append(specs, spec), true
		}
	}
	for _, w := range wishes {
		for _, name := range w.Spec.DependsOn {
			if !names[name] {
				return Invalid{refusal(verb, w.Spec.Name, fmt.Errorf("it depends on %q, and there is no such app; start that first, or take it out of depends_on", name))}
			}
		}
	}
	if _, err := app.Order(specs); err != nil {
		return Invalid{err}
	}
	return nil
}

// sequence makes one request's changes follow depends_on, or for stops its reverse.
func sequence(changes []*change) {
	specs, owners := make([]*app.Spec, len(changes)), map[*app.Spec]*change{}
	for i, c := range changes {
		c.app.mu.Lock()
		specs[i] = cmp.Or(c.spec, c.app.release.Spec)
		c.app.mu.Unlock()
		owners[specs[i]] = c
	}
	// With a cycle, which only a resurrected list can close, there is no order to keep.
	ordered, _ := app.Order(specs)
	earlier := map[string][]*change{}
	for _, spec := range ordered {
		c := owners[spec]
		for _, name := range spec.DependsOn {
			for _, dependency := range earlier[name] {
				if c.ends() {
					dependency.after = append(dependency.after, c)
				} else {
					c.needs = append(c.needs, dependency)
				}
			}
		}
		earlier[spec.Name] = append(earlier[spec.Name], c)
	}
}

// awaitOthers waits for the changes to other apps that must come first.
func (c *change) awaitOthers() (err error) {
	for _, other := range slices.Concat(c.after, c.needs) {
		c.app.unlocked(func() {
			select {
			case <-other.done:
			case <-c.ctx.Done():
				err = context.Cause(c.ctx)
			}
		})
		if err != nil {
			return err
		}
		if other.err != nil && slices.Contains(c.needs, other) {
			return errors.New("an app that it depends on has failed")
		}
	}
	return nil
}

// awaitDependencies holds back an app that does not run until those that it
// depends on are up. With no user to tell, it waits for as long as they are
// being tried, and starts without those that are not.
func (c *change) awaitDependencies() error {
	a := c.app
	if len(a.live) > 0 || !slices.ContainsFunc(a.slots, c.wakes) {
		return nil
	}
	for _, name := range cmp.Or(c.spec, a.release.Spec).DependsOn {
		x, _ := a.apps.current()
		for _, e := range staying(x.names[name]) {
			if err := c.awaitDependency(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *change) awaitDependency(e *entry) error {
	ctx, spec := c.ctx, e.release.Spec
	if c.caller != nil && spec.ListenTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, spec.ListenTimeout.Std(),
			fmt.Errorf("it depends on %q, which was not ready within %s; see `pmgo logs %[1]s`", spec.Name, spec.ListenTimeout))
		defer cancel()
	}
	var up bool
	var err error
	c.app.unlocked(func() {
		d := e.app
		d.mu.Lock()
		defer d.mu.Unlock()
		err = d.await(ctx, func() bool {
			return d.up() || len(d.slots) == 0 || d.commonRest() != "" && len(d.queue) == 0 && !d.halted
		})
		up = d.up()
	})
	if err == nil && !up && c.caller != nil && c.verb != Resurrect {
		return fmt.Errorf("it depends on %q, which does not run; start that first", spec.Name)
	}
	return err
}

// up says that the app serves, or is a job that has succeeded.
func (a *application) up() bool {
	return a.serving() || slices.ContainsFunc(a.slots, func(sl *slot) bool {
		return sl.Rest == Finished && sl.LastExit != nil && sl.LastExit.Code == 0
	})
}
