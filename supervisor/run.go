package supervisor

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"
	"uuid"

	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/monitor"
)

// What a health check says of a run.
const passing, failing = "passing", "failing"

// A run is one process tree of an instance. The app's mutex guards it.
type run struct {
	memo
	// process is nil if it could not be started.
	process Process
	// cancel ends what waits on the process in this state.
	cancel context.CancelFunc

	// late says why it was not ready in time, and warning what it went without.
	late    error
	warning string
	// health is passing or failing, once there is a check's word.
	health string
	// condemned: its replacement has been asked for.
	condemned   bool
	sparedUntil time.Time
	forced      bool

	// These are set when it has ended, or could not be started.
	exit      *Exit
	outcome   worker.Outcome
	unstarted error
}

func (in *instance) spawn() {
	a, o := in.app, in.order
	if !a.host.Exists(in.release.Program) {
		in.relocate()
	}
	// A release that binds its own ports must not find them held for one that shared.
	if a.hasIdleSockets && !in.release.shares() {
		a.prune()
	}
	r := &run{cancel: func() {}, memo: memo{
		App: a.id, Slot: in.slot.ID, Revision: in.release.Revision,
		Name: in.release.Spec.Name, KillTimeout: in.release.Spec.KillTimeout,
		UniqueID: uuid.NewV4().String(), StartedAt: time.Now(), Restarts: in.slot.Restarts, Unstable: in.unstable,
		Trial: o.trial, Beside: !in.listed(),
	}}
	if o.countsAsRestart {
		r.Restarts++
	}
	in.run = r
	if r.process, r.unstarted = a.host.Start(in.job(r)); r.unstarted != nil {
		r.process = nil
		in.conclude(r, worker.Outcome{Status: proc.Unknown})
		return
	}
	a.live[in] = true
	if in.listed() {
		in.takeOffice()
	}
	in.note(KindStart, o.reason, sentence("started", o.detail))
	in.awaitReady(r, worker.Expectation{Listens: in.slot.listens, Addresses: o.addresses})
}

// takeOffice makes the run the one that its slot shows.
func (in *instance) takeOffice() {
	in.slot.Restarts = in.run.Restarts
	in.run.process.WritePidFile()
}

// relocate follows the paths again, since the release that worked is gone.
func (in *instance) relocate() {
	old := in.release
	program, err := in.app.host.Resolve(old.Spec)
	if err != nil {
		return
	}
	program.Instances = old.Program.Instances
	in.release = &Release{old.Revision, old.Spec, program}
	if in.app.release == old {
		in.app.release = in.release
	}
}

func (in *instance) job(r *run) worker.Job {
	name, id := in.release.Spec.Name, in.slot.ID
	return worker.Job{
		App: in.app.id, Spec: in.release.Spec, Program: in.release.Program, Instance: in.describe(), Memo: r.encode(), Hold: in.order.hold,
		Ended: func(outcome worker.Outcome) {
			in.during(r, func() {
				in.conclude(r, outcome)
				in.app.settle(in.order.reason)
			})
		},
		Notice: func(text string) {
			in.app.store.Note(Event{Time: time.Now(), App: name, ID: id, Kind: KindNotice, Text: text})
		},
	}
}

func (in *instance) describe() launch.Instance {
	about := launch.Instance{ID: in.slot.ID, Index: in.slot.Index, CreatedAt: in.slot.CreatedAt, Restarts: in.slot.Restarts, UnstableRestarts: in.unstable}
	if r := in.run; r != nil {
		about.UniqueID, about.StartedAt = r.UniqueID, r.StartedAt
		if r.exit == nil {
			about.Restarts = r.Restarts
		}
	}
	return about
}

func (r *run) remember() { r.process.Remember(r.encode()) }

func (r *run) watch() context.Context {
	r.cancel()
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	return ctx
}

func (in *instance) awaitReady(r *run, want worker.Expectation) {
	ctx := r.watch()
	go func() {
		warning, err := r.process.AwaitReady(ctx, want)
		in.during(r, func() {
			switch {
			case ctx.Err() != nil, errors.Is(err, worker.ErrEnded):
			case err != nil:
				in.overdue(err)
			default:
				r.warning = warning
				in.feed(becameReady)
			}
		})
	}()
}

// overdue deals with a run that was not ready in time. A trial's fate is the
// reload's to decide.
func (in *instance) overdue(why error) {
	r := in.run
	r.late = why
	in.note(KindNotice, "", why.Error())
	in.app.changed.Broadcast()
	switch {
	case r.Trial:
	case in.release.Spec.HealthCheck != nil:
		in.slot.listens = false
		in.condemn(ByHealth, "it did not become healthy")
	default:
		in.slot.listens = false
		in.awaitReady(r, worker.Expectation{Patient: true})
	}
}

func (in *instance) announce() {
	r := in.run
	r.Ready = true
	r.remember()
	if r.warning != "" {
		in.note(KindNotice, "", r.warning)
	}
	in.note(KindOnline, "", r.standing())
	in.watchHealth()
	if in.app.hasIdleSockets {
		in.app.settle(in.order.reason)
	}
}

// standing says what a ready run does.
func (r *run) standing() string {
	if addresses := r.process.Addresses(); len(addresses) > 0 {
		return "listening on " + strings.Join(addresses, ", ")
	}
	return "running, not listening"
}

func (in *instance) watchHealth() {
	r := in.run
	if in.release.Spec.HealthCheck == nil {
		return
	}
	r.health = passing
	ctx := r.watch()
	go r.process.WatchHealth(ctx, func(h monitor.Health) {
		in.during(r, func() {
			if ctx.Err() == nil {
				in.checked(h)
			}
		})
	})
}

func (in *instance) checked(h monitor.Health) {
	r, before := in.run, in.run.health
	if r.health = passing; h.Failing {
		r.health = failing
	}
	in.app.changed.Broadcast()
	switch {
	case h.Failing && h.Own:
		in.condemn(ByHealth, "its health check fails: "+h.Err.Error())
	case h.Failing && before != r.health:
		in.note(KindNotice, ByHealth, "the app's health check fails, on a port that any instance may answer: "+h.Err.Error())
	case before != r.health:
		in.note(KindNotice, ByHealth, "the health check passes again")
	}
}

// conclude records a run's end, and acts on it.
func (in *instance) conclude(r *run, outcome worker.Outcome) {
	a, now, status := in.app, time.Now(), outcome.Status
	r.cancel()
	delete(a.live, in)
	a.hasIdleSockets = true
	r.outcome = outcome
	r.exit = &Exit{Time: now, Code: status.Code(), Signal: status.Signal(), Reason: r.Stopping, Forced: r.forced}
	text, uptime := r.ending(), now.Sub(r.StartedAt)
	if r.unstarted != nil {
		uptime = -1
	} else {
		text += " after " + span(uptime)
	}

	verdict, unasked := endedToFinish, r.Stopping == ""
	if unasked {
		if r.exit.Reason = ByExit; r.exit.Signal != "" {
			r.exit.Reason = BySignal
		}
		in.order = order{reason: r.exit.Reason}
		if in.listed() && in.slot.Rest == "" {
			verdict, in.order.delay = in.judge(in.release.Spec, r.exit.Code, uptime, rand.Float64())
			in.slot.listens = in.slot.listens && !r.Ready || r.Ready && r.process.Listens()
		}
		if in.order.delay > 0 {
			text += "; restarting in " + span(in.order.delay)
		}
	}
	if !r.Trial || in.listed() {
		in.slot.LastExit = r.exit
	}
	event := in.event(KindExit, r.exit.Reason, text)
	event.Exit = r.exit
	crashed := unasked && r.exit.Code != 0
	if crashed {
		event.Output = outcome.Stderr
	}
	a.store.Note(event)
	spec := in.release.Spec

	in.feed(verdict)

	a.save()
	if r.process != nil {
		a.forgetOnceStored(r.process, unasked && in.slot.Rest != "")
		if crashed && spec.OnCrash != "" {
			a.alarm.raise(a, r.process, spec.OnCrash, event)
		}
	}
}

// forgetOnceStored leaves a run for the next daemon to find until its end is on
// disk, or a job could run twice. Any other run is not worth a full disk's wait.
func (s *Supervisor) forgetOnceStored(process Process, final bool) {
	s.store.Sync(false, func(err error) {
		if err != nil && final {
			s.forgetOnceStored(process, final)
		} else {
			process.Forget()
		}
	})
}

// ending says how a run that is over ended.
func (r *run) ending() string {
	switch status := r.outcome.Status; {
	case r.unstarted != nil:
		return "could not start: " + r.unstarted.Error()
	case r.forced:
		return "was killed at kill_timeout"
	case status.Signal() != "":
		return "was ended by " + status.Signal()
	default:
		return "exited with " + status.String()
	}
}

func span(d time.Duration) string {
	switch {
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return max(d.Round(time.Millisecond), time.Millisecond).String()
}
