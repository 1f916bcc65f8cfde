package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/logs"
)

func (c *change) scale() error {
	a := c.app
	c.only = nil
	want, err := c.options().countFrom(len(a.slots))
	switch {
	case err != nil:
		return err
	case want == 0:
		// As under PM2.
		return c.delete()
	}
	next := a.release.counting(want)
	if err := a.checkLogs(next.Spec, want-len(a.slots), nil, a.apps.peekID()); err != nil {
		return Invalid{err}
	}
	return c.scaleTo(next)
}

// countFrom is what a Scale makes of an app's count.
func (r Request) countFrom(has int) (int, error) {
	want := r.Count
	if r.Relative {
		want += has
	}
	if want < 0 || want == 0 && r.Relative || want > app.MaxInstances {
		return 0, Invalid{fmt.Errorf("it has %s, and would have %d; an app has from 1 to %d", count(has), want, app.MaxInstances)}
	}
	return want, nil
}

// counting returns the same release with a fixed count, and with whatever
// followed from the old count left as it is.
func (r *Release) counting(n int) *Release {
	spec, program := r.Spec.Clone(), *r.Program
	spec.Instances, program.Instances = app.Count(n), n
	if merged := logs.Merged(r.Spec); logs.Merged(spec) != merged {
		spec.MergeLogs = &merged
	}
	switch {
	case !program.Cluster:
		spec.ExecMode = app.Fork
	case n == 1:
		spec.ExecMode = app.Cluster
	}
	return &Release{r.Revision, spec, &program}
}

// recount moves the app, and the instances that are on its release, to one that
// differs only in its count.
func (a *application) recount(next *Release) {
	a.release = next
	for _, sl := range a.slots {
		if sl.instance.release.Revision == next.Revision {
			sl.instance.release = next
		}
	}
}

// scaleTo brings a release that differs only in its count, so no worker need
// be replaced. If a new one fails, the count goes back.
func (c *change) scaleTo(next *Release) error {
	a, old := c.app, c.app.release
	before := slices.Clone(a.slots)
	err := c.fit(next, nil)
	if f, failed := errors.AsType[failure](err); failed {
		c.reason = ByRollback
		if err := c.fit(old, before); err != nil {
			return err
		}
		if f.portInUse() && !old.Program.Cluster {
			return fmt.Errorf("%w, as instances in fork mode cannot share a port; use `pmgo reload %s --exec-mode cluster -i %d`", err, c.name(), next.Program.Instances)
		}
		return fmt.Errorf("%w; the app keeps its %s", err, count(len(a.slots)))
	}
	if err == nil {
		c.tell(Done, "has %s", count(len(a.slots)))
	}
	return err
}

// fit makes next the app's release, and adds or removes instances to match.
// It starts from the slots in keep, unless that is nil.
func (c *change) fit(next *Release, keep []*slot) error {
	a := c.app
	before := slices.Clone(a.slots)
	var added []*slot
	err := c.commit(func() {
		if a.release = next; keep != nil {
			a.slots = keep
		}
		added = a.resize(next.Program.Instances, a.commonRest())
	})
	if err != nil {
		return err
	}
	a.recount(next)
	o := c.order()
	o.replaced = a.serving()
	if err := c.halt(before, func(sl *slot) bool { return !a.has(sl) }, o); err != nil {
		return err
	}
	tries := c.launch(slices.DeleteFunc(added, func(sl *slot) bool { return sl.Rest != "" }), nil)
	return c.verify(tries, c.options().Wait)
}
