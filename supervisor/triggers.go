package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/watch"
)

const (
	// clockCheck bounds how late a schedule can be after the clock is set.
	clockCheck = time.Minute
	// reprieve is how long a worker is left alone after its replacement failed.
	reprieve = 10 * time.Second
)

// triggers are the schedule and the file watch that restart an app.
type triggers struct {
	// release is the one that they were set from, or nil when they are off.
	release      *Release
	cron         *time.Timer
	stopWatching func()
}

// arm makes the triggers agree with the app's record.
func (a *application) arm() {
	t, release := &a.triggers, a.release
	if a.halted || !a.stored || !slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.Rest != Stopped }) {
		release = nil
	}
	// Left alone, a watch misses no change and can tell that the app causes them.
	if t.release == release || t.release != nil && release != nil &&
		t.release.Program.Dir == release.Program.Dir && len(app.Diff(t.release.Spec, release.Spec)) == 0 {
		return
	}
	if t.cron != nil {
		t.cron.Stop()
	}
	if t.stopWatching != nil {
		t.stopWatching()
	}
	if *t = (triggers{release: release}); release == nil {
		return
	}
	spec := release.Spec
	if spec.CronRestart != "" {
		a.schedule(release, spec.CronRestart.Next(time.Now()))
	}
	if len(spec.Watch) > 0 {
		t.stopWatching = a.host.Watch(spec, watch.Config{
			Dir: release.Program.Dir, Paths: spec.Watch, Ignore: spec.IgnoreWatch, Delay: spec.WatchDelay.Std(),
			Changed: func(path string) { go a.whileArmed(release, func() { a.trigger(ByWatch, path+" changed") }) },
			Problem: func(err error) { a.Notice(a.id, err.Error()) },
		})
	}
}

func (a *application) whileArmed(release *Release, do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.triggers.release == release {
		do()
	}
}

func (a *application) schedule(release *Release, due time.Time) {
	if due.IsZero() {
		return
	}
	a.triggers.cron = time.AfterFunc(min(time.Until(due), clockCheck), func() {
		a.whileArmed(release, func() {
			if now := time.Now(); !now.Before(due) {
				due = release.Spec.CronRestart.Next(now)
				a.trigger(ByCron, "on schedule")
			}
			a.schedule(release, due)
		})
	})
}

// trigger reloads what the user has not stopped. A newer file overtakes the
// reload for an older one; a schedule skips its turn instead.
func (a *application) trigger(reason Reason, detail string) {
	same := func(c *change) bool { return c.reason == reason }
	if a.halted || a.leaving() || reason == ByCron && slices.ContainsFunc(a.queue, same) {
		return
	}
	a.cancelChanges(errGaveWay, same)
	c := a.newChange(Reload, reason, (*change).reload)
	c.detail, c.keeps = detail, []Rest{Stopped}
	c.enqueue()
}

// Condemn replaces a worker that has broken a limit, unless that is under way.
func (s *Supervisor) Condemn(appID uint32, process Process, reason Reason, detail string) {
	e := s.apps.byID(appID)
	if e == nil {
		return
	}
	e.app.mu.Lock()
	defer e.app.mu.Unlock()
	for in := range e.app.live {
		if in.run.process == process {
			in.condemn(reason, detail)
		}
	}
}

func (in *instance) condemn(reason Reason, detail string) {
	a, r := in.app, in.run
	current := func() bool { return in.run == r && in.listed() && in.state.running() && !r.Trial && !a.halted }
	if !current() || r.condemned || time.Now().Before(r.sparedUntil) {
		return
	}
	r.condemned = true
	c := a.newChange(replace, reason, func(c *change) error {
		if !current() {
			return nil
		}
		if !a.shared(in) {
			in.clear(c.order())
			if c.ctx.Err() == nil {
				in.start(order{reason: reason, detail: detail, countsAsRestart: true})
			}
			return nil
		}
		c.giveWay()
		_, err := c.replace(in.slot, in.release, 0, nil)
		if err != nil && context.Cause(c.ctx) == nil {
			r.sparedUntil = time.Now().Add(reprieve)
		}
		return err
	})
	c.detail = detail
	// However the change ends, a worker that outlives it can be condemned again.
	context.AfterFunc(c.ctx, func() { in.during(r, func() { r.condemned = false }) })
	c.enqueue()
}
