package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// trialWatch is how long a reload's first replacement must stay up before an
// old worker is touched.
const trialWatch = time.Second

var errDown = errors.New("it is down, as it shares no port and its old settings now fail too; fix the cause and reload again")

func (c *change) reload() error {
	next, err := c.next()
	if err != nil {
		return err
	}
	return c.reloadAs(next)
}

func (c *change) reloadAs(next *Release) error {
	a, old := c.app, c.app.release
	// Those that the new count drops serve until the end.
	kept := a.slots[:min(len(a.slots), next.Program.Instances)]
	slots := slices.DeleteFunc(slices.Clone(kept), func(sl *slot) bool { return !c.wakes(sl) })
	// The first must be one whose old worker is there to fall back on, and
	// best one that can go on serving beside its replacement.
	first := slices.IndexFunc(slots, func(sl *slot) bool { return a.shared(sl.instance) })
	shared := first >= 0
	if !shared {
		first = slices.IndexFunc(slots, func(sl *slot) bool { return sl.instance.state == online })
	}
	if first < 0 {
		if c.caller == nil && len(a.live) == 0 {
			c.giveWay()
		}
		if err := c.awaitDependencies(); err != nil {
			return err
		}
		return c.restartAs(next, c.options().Wait)
	}
	slots[0], slots[first] = slots[first], slots[0]
	stay := c.options().Wait
	// Only a lone instance that stays one, on ports of its own, goes unwatched.
	if len(slots) > 1 || next.Program.Instances > len(a.slots) || !keepsSockets(old, next) || shared {
		stay = max(stay, trialWatch)
	}
	if old.shares() && !next.shares() {
		return c.unshare(old, next, stay)
	}
	if err := c.checkStore(); err != nil {
		return err
	}
	defer c.dropDues()
	t, err := c.replace(slots[0], next, stay, func() error {
		return c.commit(func() {
			a.release = next
			for _, sl := range slots {
				// The first has had its turn, and as a job may have finished.
				if sl.Due = next.Revision; sl != slots[0] {
					sl.Rest = ""
				}
			}
		})
	})
	if err != nil {
		if a.release != old {
			a.release = old
			a.apps.publish(a)
		}
		return c.undone(err)
	}
	return c.roll([]try{t}, slots[1:])
}

// undone adds to a reload's failure that it did no harm, if that is so.
func (c *change) undone(err error) error {
	if c.ctx.Err() != nil || errors.Is(err, errDown) {
		return err
	}
	return fmt.Errorf("%w; the app stays on its old release", err)
}

// unshare restarts all instances at once, as next cannot run beside any of them.
func (c *change) unshare(old, next *Release, stay time.Duration) error {
	before := slices.Clone(c.app.slots)
	err := c.restartAs(next, stay)
	f, failed := errors.AsType[failure](err)
	if !failed {
		return err
	}
	c.tell(Underway, "going back to the old release")
	c.reason, c.app.slots = ByRollback, before
	if c.restartAs(&Release{next.Revision + 1, old.Spec, old.Program}, 0) != nil && c.ctx.Err() == nil {
		return fmt.Errorf("%w; %w", f, errDown)
	}
	return c.undone(f)
}

// roll brings the app's release to the rest of its slots, after those tried.
func (c *change) roll(tries []try, slots []*slot) error {
	a := c.app
	for i, sl := range slots {
		t, err := c.replace(sl, a.release, 0, nil)
		if err != nil {
			// The new count is given up too, or the next daemon would go on to it.
			if len(a.slots) != a.release.Program.Instances {
				a.recount(a.release.counting(len(a.slots)))
				a.apps.publish(a)
			}
			return fmt.Errorf("%w; the app is mixed, with %s not reloaded", err, count(len(slots)-i))
		}
		tries = append(tries, t)
	}
	if len(slots) > 0 {
		if err := c.verify(tries, c.options().Wait); err != nil {
			return err
		}
	}
	if len(a.slots) != a.release.Program.Instances {
		if err := c.fit(a.release, nil); err != nil {
			return err
		}
	}
	c.tell(Done, "reloaded; %s", standing(tries))
	return nil
}

// dropDues says that no rollout is under way, whatever became of it.
func (c *change) dropDues() {
	for _, sl := range c.app.slots {
		sl.Due = 0
	}
	c.app.save()
}

func (r *Release) shares() bool { return r.Program.Cluster || len(r.Spec.Listen) > 0 }

// shared reports whether another worker can run beside the instance's.
func (a *application) shared(in *instance) bool {
	if in.state != online || !in.release.shares() {
		return false
	}
	shared, _ := in.run.process.Shared()
	return shared
}

// replace gives a slot a worker of the next release. Once that has proved
// itself it calls accept, if not nil, which may still refuse. On any failure
// the slot is left with its old release.
func (c *change) replace(sl *slot, next *Release, stay time.Duration, accept func() error) (try, error) {
	if err := context.Cause(c.ctx); err != nil {
		return try{}, err
	}
	c.tell(Underway, "replacing instance %d", sl.ID)
	old, previous := sl.instance, sl.instance.release
	o := c.order()
	o.trial, o.countsAsRestart = true, old.state != stopped && old.state != errored

	in, beside := old, c.app.shared(old)
	if beside {
		in = &instance{app: c.app, slot: sl}
		_, o.addresses = old.run.process.Shared()
		if stay > 0 {
			o.hold = old.run.process.Addresses()
		}
		sl.listens = sl.listens || old.run.process.Listens()
	} else {
		old.clear(c.order())
		if err := context.Cause(c.ctx); err != nil {
			return try{}, err
		}
	}
	in.release = next
	t := in.try(o)
	t.mustStay = beside || sl.listens && next.Spec.Autorestart
	err := c.verify([]try{t}, stay)
	if err == nil && accept != nil {
		if err = accept(); err == nil {
			err = c.verify([]try{t}, 0)
		}
	}
	if err != nil {
		in.clear(order{reason: ByRollback})
		// A job that has failed has had its run.
		ranOut := sl.Rest == Finished && !sl.listens
		if in.release = previous; !beside && c.ctx.Err() == nil && !ranOut && !c.fallBack(in) {
			err = fmt.Errorf("%w; %w", err, errDown)
		}
		return t, err
	}

	sl.Due, t.Trial, t.mustStay = 0, false, false
	if t.exit == nil {
		t.remember()
	}
	if beside {
		sl.instance, sl.Rest = in, ""
		in.takeOffice()
		retire := c.order()
		retire.replaced = true
		old.stop(retire)
	}
	c.app.save()
	return t, nil
}

// fallBack starts an instance again after a failed trial in its place, and
// reports whether it came up.
func (c *change) fallBack(in *instance) bool {
	c.tell(Underway, "going back to the old release")
	in.slot.Rest, in.slot.Oldest = "", min(in.slot.Oldest, in.release.Revision)
	t := in.try(order{reason: ByRollback})
	return c.app.await(c.ctx, t.decided) != nil || t.Ready
}

// clear stops the instance and waits for that, come what may: whatever is next
// must not run beside it.
func (in *instance) clear(o order) {
	in.stop(o)
	_ = in.app.await(context.Background(), func() bool { return !in.app.live[in] })
}
