package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
)

// A change is some work on one app, which waits its turn in the app's queue.
// The app's mutex guards it.
type change struct {
	app  *application
	verb Verb
	work func(*change) error
	// reason and detail go into the events.
	reason Reason
	detail string
	// only names the instances concerned, or is nil for all.
	only map[int]bool
	// keeps lists the rests that it does not end.
	keeps []Rest

	// spec is the new settings, if any, and program what they led to when the
	// request was checked.
	spec    *app.Spec
	program *launch.Program
	creates bool

	// caller is nil for a trigger's change. Attended says that it still waits.
	caller   *caller
	attended bool
	// yields: what is left to do can be dropped; see giveWay.
	yields bool

	// It begins once the changes in after have ended, and those in needs have succeeded.
	after, needs []*change
	ctx          context.Context
	cancel       context.CancelCauseFunc
	done         chan struct{}
	err          error
}

var errGaveWay = errors.New("another change came")

func (a *application) newChange(verb Verb, reason Reason, work func(*change) error) *change {
	c := &change{app: a, verb: verb, reason: reason, work: work, done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

func (k *caller) change(m match, work func(*change) error) *change {
	c := m.app.newChange(k.Verb, ByUser, work)
	c.caller, c.attended, c.only = k, true, m.only
	return c
}

// options are those of the user's request, if there is one.
func (c *change) options() Request {
	if c.caller == nil {
		return Request{}
	}
	return c.caller.Request
}

func (c *change) ends() bool { return c.verb == Stop || c.verb == Delete }

func (c *change) deletesApp() bool { return c.verb == Delete && c.only == nil }

// leaving says that the app can no longer be named.
func (a *application) leaving() bool {
	creating := slices.ContainsFunc(a.queue, func(c *change) bool { return c.creates })
	return !a.stored && !creating || slices.ContainsFunc(a.queue, (*change).deletesApp)
}

func (c *change) enqueue() {
	a := c.app
	if c.ends() {
		a.cancelChanges(fmt.Errorf("a %s cancelled it", c.verb), func(other *change) bool { return !other.ends() })
	}
	a.halted = a.halted || c.reason == ByShutdown
	a.queue = append(a.queue, c)
	a.clearWay()
	if c.creates || c.deletesApp() {
		a.apps.publish(a)
	}
	go c.run()
}

func (a *application) cancelChanges(why error, which func(*change) bool) {
	for _, c := range a.queue {
		if which(c) {
			c.cancel(why)
		}
	}
}

// giveWay says that from here on the change only watches. Once nobody waits for
// its outcome, it need not hold up a user's next change.
func (c *change) giveWay() {
	c.yields = true
	c.app.clearWay()
}

func (a *application) clearWay() {
	wanted := false
	for _, c := range slices.Backward(a.queue) {
		if wanted && c.yields && !c.attended {
			c.cancel(errGaveWay)
		}
		wanted = wanted || c.caller != nil
	}
}

func (c *change) run() {
	a := c.app
	a.mu.Lock()
	defer a.mu.Unlock()
	err := c.awaitTurn()
	if err == nil {
		a.retireUnwanted(ByRollback)
		err = c.work(c)
	}
	if errors.Is(err, errGaveWay) {
		err = nil
	}
	if err != nil {
		c.err = refusal(c.verb, c.name(), err)
		// What it has undone must not be redone by the next daemon.
		if c.attended && a.queue[0] == c {
			_ = a.sync()()
		}
		if a.stored && c.ctx.Err() == nil && (c.verb == Reload || !c.attended) {
			a.notice(c.reason, c.err.Error())
		}
	}
	c.cancel(nil)
	a.queue = slices.DeleteFunc(a.queue, func(other *change) bool { return other == c })
	if err != nil {
		a.apps.publish(a)
	}
	a.arm()
	a.settle(c.reason)
	a.changed.Broadcast()
	c.answer(c.err)
	close(c.done)
}

// refusal words an error, unless the cause has done so itself.
func refusal(verb Verb, name string, cause error) error {
	if text := cause.Error(); strings.HasPrefix(text, "cannot ") && strings.Contains(text, fmt.Sprintf("%q", name)) {
		return cause
	}
	return fmt.Errorf("cannot %s %q: %w", verb, name, cause)
}

func (c *change) name() string { return c.app.release.Spec.Name }

func (c *change) awaitTurn() error {
	a := c.app
	if first := a.queue[0]; first != c {
		if first.ctx.Err() == nil {
			c.tell(Underway, "waiting for a %s that is under way", first.verb)
		}
		// The files may change meanwhile.
		c.program = nil
	}
	if err := a.await(c.ctx, func() bool { return a.queue[0] == c }); err != nil {
		return err
	}
	if err := c.awaitOthers(); err != nil {
		return err
	}
	if !a.stored && !c.creates && !c.ends() {
		return errors.New("it has been removed")
	}
	return context.Cause(c.ctx)
}

func (c *change) tell(kind StepKind, format string, args ...any) {
	if c.attended {
		c.caller.tell(Step{Kind: kind, App: c.name(), Text: fmt.Sprintf(format, args...)})
	}
}

// answer lets the caller go, if it still waits.
func (c *change) answer(err error) {
	if c.attended {
		c.attended = false
		c.caller.answer(err)
		c.app.clearWay()
	}
}

func (c *change) order() order { return order{reason: c.reason, detail: c.detail} }

func (c *change) covers(sl *slot) bool { return c.only == nil || c.only[sl.ID] }

// wakes says whether the slot should run after the change.
func (c *change) wakes(sl *slot) bool { return c.covers(sl) && !slices.Contains(c.keeps, sl.Rest) }

// slots returns those of the app that pass a test.
func (c *change) slots(test func(*slot) bool) []*slot {
	return slices.DeleteFunc(slices.Clone(c.app.slots), func(sl *slot) bool { return !test(sl) })
}

// commit edits the app's record and stores it. A user's edit must reach the
// disk, or else is undone; a trigger's waits for it too, but goes ahead on a full one.
func (c *change) commit(edit func()) error {
	a := c.app
	stored, release, slots, before := a.stored, a.release, slices.Clone(a.slots), a.record()
	edit()
	a.save()
	// A boot only brings back what is stored already.
	if c.reason != ByBoot {
		if err := a.sync()(); err != nil && c.caller != nil {
			a.stored, a.release, a.slots = stored, release, slots
			for i, sl := range slots {
				was := before.Slots[i]
				sl.Rest, sl.Due, sl.Oldest = was.Rest, was.Due, was.Oldest
			}
			a.save()
			return err
		}
	}
	a.apps.publish(a)
	a.arm()
	return nil
}

// checkStore refuses a change before it does what a failed commit would not undo.
func (c *change) checkStore() error {
	if c.app.store.HasRoom() {
		return nil
	}
	return c.commit(func() {})
}

// halt stops the instances of the slots that pass a test, hidden ones too, and
// waits until they are gone. Dropped slots are among those given.
func (c *change) halt(slots []*slot, test func(*slot) bool, o order) error {
	a := c.app
	var leaving []*instance
	for in := range a.live {
		if test(in.slot) {
			leaving = append(leaving, in)
			in.stop(o)
		}
	}
	for _, sl := range slots {
		if test(sl) && !a.live[sl.instance] {
			sl.instance.stop(o)
		}
	}
	if len(leaving) > 0 {
		c.tell(Underway, "stopping %s", count(len(leaving)))
	}
	for _, in := range leaving {
		if err := a.await(c.ctx, func() bool { return !a.live[in] }); err != nil {
			return err
		}
		if in.run.forced {
			c.tell(Warning, "instance %d did not stop within %s (kill_timeout), and was killed", in.slot.ID, in.release.Spec.KillTimeout)
		}
	}
	return nil
}

func count(instances int) string {
	if instances == 1 {
		return "1 instance"
	}
	return fmt.Sprintf("%d instances", instances)
}

func (a *application) notice(reason Reason, text string) {
	a.store.Note(Event{Time: time.Now(), App: a.release.Spec.Name, ID: -1, Kind: KindNotice, Reason: reason, Text: text})
}
