package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/pmgo/pmgo/internal/worker"
)

const (
	// How long a connection may stay quiet in a drain. A worker that is being
	// replaced can afford more, since another already serves.
	stopIdle, replacedIdle = 250 * time.Millisecond, worker.BusyIdle
)

// A slot is a Slot with the instance that fills it.
type slot struct {
	Slot
	instance *instance
	// listens says that a run here has listened, so the next is expected to.
	listens bool
}

// An instance runs one release, again and again. While a reload tries it out,
// and once it has been replaced, it is not its slot's instance; it is then
// hidden, and never restarts. The app's mutex guards it.
type instance struct {
	app     *application
	slot    *slot
	release *Release
	state   state
	// run is the present or else the last one, or nil.
	run *run
	history

	// order is the last request to start or stop, for the action that follows.
	order order
	timer *time.Timer
	// drainBy and killAt are the deadlines of a stop.
	drainBy, killAt time.Time
	// restartAt ends a pause.
	restartAt time.Time
}

// An order says why and how an instance is to start or stop.
type order struct {
	reason Reason
	// detail completes the event's text.
	detail string

	// For a start.
	trial, countsAsRestart bool
	addresses, hold        []string
	// For a stop: another worker has taken over, so there is no hurry.
	replaced bool
	// For a restart.
	delay time.Duration
}

func (in *instance) start(o order) { in.order = o; in.feed(askedToStart) }
func (in *instance) stop(o order)  { in.order = o; in.feed(askedToStop) }

func (in *instance) listed() bool { return in.slot.instance == in && in.app.has(in.slot) }

// feed is the only way to change an instance's state.
func (in *instance) feed(what input) {
	before := in.state
	next, act := transition(before, what)
	if in.state = next; next != before {
		in.stopTimer()
	}
	switch act {
	case respawn:
		in.order = order{reason: in.order.reason, countsAsRestart: true}
		in.spawn()
	case spawn:
		in.history = history{}
		in.spawn()
	case announce:
		in.announce()
	case drain:
		in.drain()
	case hurry:
		in.hurry()
	case signal:
		in.setTimer(time.Until(in.killAt))
		go in.run.process.Terminate()
	case kill:
		in.run.forced = true
		go in.run.process.Kill()
	case pause:
		in.pause()
	case finish:
		in.rest(Finished)
	case giveUp:
		in.rest(Errored)
		in.note(KindErrored, in.run.exit.Reason, in.surrender())
	}
	in.app.changed.Broadcast()
}

func (in *instance) setTimer(d time.Duration) {
	in.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		in.app.mu.Lock()
		defer in.app.mu.Unlock()
		// One that was stopped too late must not act on a later state.
		if in.timer == timer {
			in.feed(timeUp)
		}
	})
	in.timer = timer
}

func (in *instance) stopTimer() {
	if in.timer != nil {
		in.timer.Stop()
		in.timer = nil
	}
}

func (in *instance) pause() {
	if in.order.delay == 0 {
		in.feed(timeUp)
	} else {
		in.restartAt = time.Now().Add(in.order.delay)
		in.setTimer(in.order.delay)
	}
}

func (in *instance) rest(why Rest) {
	if in.listed() && in.slot.Rest == "" {
		in.slot.Rest = why
	}
}

func (in *instance) surrender() string {
	if limit := in.release.Spec.MaxRestarts; limit != nil && in.release.Spec.Autorestart {
		return fmt.Sprintf("given up, as max_restarts is %d", *limit)
	}
	return "given up, as autorestart is off"
}

func (in *instance) drain() {
	r, o := in.run, in.order
	r.cancel()
	r.Stopping, r.Replaced = o.reason, o.replaced
	r.remember()
	r.process.Leaving()
	in.slot.listens = in.slot.listens || r.Ready && r.process.Listens()
	in.note(KindStop, o.reason, sentence("stopping", o.detail))

	now, timeout, idle := time.Now(), in.release.Spec.KillTimeout.Std(), stopIdle
	in.drainBy, in.killAt = now.Add(timeout/2), now.Add(timeout)
	switch {
	case o.reason == ByBlock:
		in.drainBy = now
	case o.replaced:
		in.drainBy, in.killAt, idle = now.Add(timeout), now.Add(2*timeout), replacedIdle
	}
	ctx, cancel := context.WithDeadline(context.Background(), in.drainBy)
	r.cancel = cancel
	in.setTimer(in.drainBy.Sub(now))
	go func() {
		r.process.Drain(ctx, idle)
		in.during(r, func() { in.feed(drained) })
	}()
}

// hurry holds a replaced worker to the time that a plain stop takes.
func (in *instance) hurry() {
	timeout := in.release.Spec.KillTimeout.Std()
	if killAt := time.Now().Add(timeout); !in.order.replaced && killAt.Before(in.killAt) {
		if in.killAt = killAt; in.state == draining {
			timeout = min(timeout/2, time.Until(in.drainBy))
		}
		in.setTimer(timeout)
	}
}

// during calls do under the app's mutex, unless the run is over.
func (in *instance) during(r *run, do func()) {
	in.app.mu.Lock()
	defer in.app.mu.Unlock()
	if in.run == r && r.exit == nil {
		do()
	}
}

func (in *instance) event(kind EventKind, reason Reason, text string) Event {
	e := Event{Time: time.Now(), App: in.release.Spec.Name, ID: in.slot.ID, Kind: kind, Reason: reason, Text: text}
	if in.run != nil && in.run.process != nil {
		e.Pid = in.run.process.Pid()
	}
	return e
}

func (in *instance) note(kind EventKind, reason Reason, text string) {
	in.app.store.Note(in.event(kind, reason, text))
}

func sentence(what, detail string) string {
	if detail == "" {
		return what
	}
	return what + ": " + detail
}
