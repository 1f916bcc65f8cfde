package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

// next is the release that the change brings: its settings or the app's, and
// the files as they are now.
func (c *change) next() (*Release, error) {
	a := c.app
	spec, program := cmp.Or(c.spec, a.release.Spec), c.program
	if program == nil {
		var err error
		if a.unlocked(func() { program, err = a.host.Resolve(spec) }); err != nil {
			return nil, err
		}
	}
	if c.only != nil {
		program.Instances = a.release.Program.Instances
	}
	// A trial that was given up may still be leaving, under a number of its own.
	latest := a.release.Revision
	for in := range a.live {
		latest = max(latest, in.release.Revision)
	}
	return &Release{latest + 1, spec, program}, nil
}

// restart stops the instances and starts them again; it also starts a new app.
func (c *change) restart() error {
	if err := c.awaitDependencies(); err != nil {
		return err
	}
	next, err := c.next()
	switch {
	case err != nil:
		return err
	case c.creates:
		return c.create(next)
	}
	return c.restartAs(next, c.options().Wait)
}

// create lets a new app boot while its record is being written, as there is no
// old worker to lose. Where the write is likely to fail, the app waits for it.
func (c *change) create(next *Release) error {
	a := c.app
	a.stored, a.release = true, next
	a.resize(next.Program.Instances, a.commonRest())
	slots := c.slots(c.wakes)
	for _, sl := range slots {
		sl.Rest = ""
	}
	a.apps.publish(a)
	a.save()
	written := sync.OnceValue(a.sync())
	var tries []try
	if a.store.HasRoom() || written() == nil && c.ctx.Err() == nil {
		tries = c.launch(slots, nil)
	}
	if err := written(); err != nil {
		c.discard()
		return err
	}
	a.arm()
	c.giveWay()
	return c.conclude(tries, c.verify(tries, c.options().Wait))
}

func (c *change) restartAs(next *Release, stay time.Duration) error {
	a := c.app
	old, before := a.release, slices.Clone(a.slots)
	ran := map[*slot]bool{}
	err := c.commit(func() {
		a.release = next
		a.resize(next.Program.Instances, a.commonRest())
		for _, sl := range c.slots(c.wakes) {
			ran[sl] = a.live[sl.instance] || sl.instance.state == waiting
			sl.Rest, sl.Due, sl.Oldest = "", 0, next.Revision
		}
	})
	if err == nil {
		err = c.halt(before, c.covers, c.order())
	}
	if err = cmp.Or(err, context.Cause(c.ctx)); err != nil {
		return err
	}
	a.makeWay(old)
	slots := c.slots(func(sl *slot) bool { _, woken := ran[sl]; return woken })
	finished := false
	for _, sl := range slots {
		finished, sl.Rest = finished || sl.Rest != "", ""
		sl.listens = sl.listens && old.Spec.Script == next.Spec.Script && slices.Equal(old.Spec.Args, next.Spec.Args)
	}
	// One that finished while the record was being written has been stored so.
	if finished {
		a.save()
	}
	tries := c.launch(slots, ran)
	c.giveWay()
	return c.conclude(tries, c.verify(tries, stay))
}

func keepsSockets(old, next *Release) bool {
	return old.Program.Cluster == next.Program.Cluster && slices.Equal(old.Spec.Listen, next.Spec.Listen)
}

// commonRest is what a new slot gets: it runs unless all the others rest.
func (a *application) commonRest() Rest {
	if len(a.slots) == 0 || slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.Rest == "" }) {
		return ""
	}
	return a.slots[0].Rest
}

// A try is a run that a change has started, and must answer for.
type try struct {
	*run
	id int
	// mustStay: even exit code 0 is a failure.
	mustStay bool
}

func (c *change) launch(slots []*slot, ran map[*slot]bool) (tries []try) {
	if len(slots) == 0 || c.app.await(c.ctx, func() bool { return !c.app.obstructed() }) != nil {
		return nil
	}
	c.tell(Underway, "starting %s", count(len(slots)))
	for i, sl := range slots {
		// A thousand forks must not keep others from the app, nor a stop waiting.
		if i > 0 {
			if c.app.unlocked(runtime.Gosched); c.ctx.Err() != nil {
				break
			}
		}
		o := c.order()
		o.countsAsRestart = ran[sl]
		sl.instance.release = c.app.release
		tries = append(tries, sl.instance.try(o))
	}
	return tries
}

func (in *instance) try(o order) try {
	in.start(o)
	return try{run: in.run, id: in.slot.ID}
}

// A failure is a try that went wrong.
type failure struct{ try }

func (t try) failed() bool {
	return t.late != nil || t.exit == nil && t.health == failing || t.exit != nil && (t.exit.Code != 0 || t.mustStay)
}

func (t try) decided() bool { return t.Ready || t.exit != nil || t.failed() }

func (f failure) Error() string {
	what := "fails its health check"
	switch {
	case f.unstarted != nil:
		return f.unstarted.Error()
	case f.late != nil:
		what = f.late.Error()
	case f.exit != nil && f.outcome.Refused != nil:
		what = fmt.Sprintf("%s (%v)", f.ending(), f.outcome.Refused)
	case f.exit != nil:
		what = f.ending()
	}
	return fmt.Sprintf("instance %d %s", f.id, what)
}

func (f failure) output() [][]byte {
	if f.exit == nil {
		return f.process.Output()
	}
	return f.outcome.Output
}

// portInUse goes by the app's own words too, as pmgo sees only shared sockets.
func (f failure) portInUse() bool {
	return errors.Is(f.late, syscall.EADDRINUSE) || f.exit != nil && (f.outcome.Refused != nil || slices.ContainsFunc(f.outcome.Output, func(line []byte) bool {
		line = bytes.ToLower(line)
		return bytes.Contains(line, []byte("eaddrinuse")) || bytes.Contains(line, []byte("address already in use"))
	}))
}

// verify waits until the tries are ready and have stayed up for a while, or
// one has failed.
func (c *change) verify(tries []try, stay time.Duration) error {
	a := c.app
	failed := func() bool { return slices.ContainsFunc(tries, try.failed) }
	if c.options().NoWait && !slices.ContainsFunc(tries, func(t try) bool { return t.unstarted != nil }) {
		c.answer(nil)
	}
	err := a.await(c.ctx, func() bool {
		return failed() || !slices.ContainsFunc(tries, func(t try) bool { return !t.decided() })
	})
	if err == nil && stay > 0 && !failed() {
		c.tell(Underway, "ready; watching for %s", span(stay))
		watch, cancel := context.WithTimeout(c.ctx, stay)
		defer cancel()
		_ = a.await(watch, func() bool {
			return failed() || !slices.ContainsFunc(tries, func(t try) bool { return t.exit == nil })
		})
	}
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	if i := slices.IndexFunc(tries, try.failed); i >= 0 {
		f := failure{tries[i]}
		if output := f.output(); c.attended && len(output) > 0 {
			c.caller.tell(Step{Kind: Failed, App: c.name(), Text: fmt.Sprintf("the last output of instance %d:", f.id), Output: output})
		}
		return f
	}
	if i := slices.IndexFunc(tries, func(t try) bool { return t.warning != "" }); i >= 0 {
		c.tell(Warning, "instance %d %s", tries[i].id, tries[i].warning)
	}
	return nil
}

// conclude tells how a start has ended, and what became of the app.
func (c *change) conclude(tries []try, err error) error {
	f, failed := errors.AsType[failure](err)
	switch {
	case err == nil && len(tries) == 0 && c.app.triggers.cron != nil:
		c.tell(Done, "waits for its schedule")
		return nil
	case err == nil:
		c.tell(Done, "%s", standing(tries))
		if len(tries) > 0 && tries[0].exit != nil && c.app.commonRest() == "" {
			c.tell(Warning, "it will be restarted whenever it ends; a job needs --no-autorestart, and a server that ended has a reason in `pmgo logs %s`", c.name())
		}
		return nil
	case !failed:
		return err
	case c.creates && f.unstarted != nil:
		c.discard()
		return err
	case c.creates && c.attended && f.portInUse():
		c.discard()
		return fmt.Errorf("%w; with its port in use, the app has not been added", err)
	case f.exit == nil:
		return fmt.Errorf("%w; it runs on, so see `pmgo logs %s`", err, c.name())
	case slices.ContainsFunc(c.app.slots, func(sl *slot) bool { return sl.ID == f.id && sl.Rest == "" }):
		return fmt.Errorf("%w; pmgo keeps trying, until `pmgo stop %[2]s` or `pmgo delete %[2]s`", err, c.name())
	}
	return fmt.Errorf("%w; see `pmgo logs %s`", err, c.name())
}

func standing(tries []try) string {
	switch {
	case len(tries) == 0:
		return "not started"
	case tries[0].exit != nil:
		return tries[0].ending()
	case len(tries) == 1:
		return tries[0].standing()
	}
	return count(len(tries)) + " " + tries[0].standing()
}
