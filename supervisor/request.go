package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pmgo/pmgo/app"
)

// Verb is what a request asks for, as errors spell it.
type Verb string

// The verbs. The API's methods of the same names say what each does.
const (
	Start     Verb = "start"
	Restart   Verb = "restart"
	Reload    Verb = "reload"
	Apply     Verb = "apply"
	Stop      Verb = "stop"
	Delete    Verb = "delete"
	Scale     Verb = "scale"
	Reset     Verb = "reset"
	Resurrect Verb = "resurrect"

	replace Verb = "replace"
)

// Errors that a request's error may wrap, beside ErrNotFound and Invalid.
var (
	ErrExists = errors.New("it already runs")
	ErrClosed = errors.New("the daemon is ending")
)

// Request is a change to some apps.
type Request struct {
	Verb    Verb
	Targets []string
	Apps    []Wanted

	Force, NoWait, DryRun bool
	// Wait is how long instances must stay up once they are ready.
	Wait time.Duration

	// Count is for Scale, and with Relative is added to the present one.
	Count    int
	Relative bool
}

// Wanted is the settings that an app should have.
type Wanted struct {
	// ID is zero to find the app by its name.
	ID   uint32
	Spec *app.Spec
	// Slots, for Resurrect, says how its instances stood.
	Slots []Slot
}

// Step is news of a request's progress.
type Step struct {
	Kind      StepKind
	App, Text string
	// Output is a failed instance's last lines.
	Output [][]byte
}

// StepKind says what a step tells.
type StepKind int

// The kinds of step, numbered as in the API.
const (
	Underway StepKind = iota
	Done
	Warning
	Failed
)

// Do carries out a request, and reports its steps from the calling goroutine.
// If it is refused, nothing has changed. Once accepted it goes on, even if ctx ends.
func (s *Supervisor) Do(ctx context.Context, request Request, report func(Step)) error {
	caller := newCaller(request)
	s.submitting.Lock()
	changes, err := s.plan(caller)
	caller.submit(changes)
	s.submitting.Unlock()
	if err != nil {
		return err
	}
	return caller.attend(ctx, changes, report)
}

// Shutdown stops every app for good, and leaves its record as it is. First it
// calls accept, if not nil, which may refuse.
func (s *Supervisor) Shutdown(accept func() error, report func(Step)) error {
	s.submitting.Lock()
	if accept != nil && !s.closed {
		if err := accept(); err != nil {
			s.submitting.Unlock()
			return err
		}
	}
	s.closed = true
	caller := newCaller(Request{Verb: Stop})
	var changes []*change
	x, _ := s.apps.current()
	for _, e := range x.all {
		c := caller.change(match{entry: e}, (*change).shutDown)
		c.reason = ByShutdown
		changes = append(changes, c)
	}
	sequence(changes)
	caller.submit(changes)
	s.submitting.Unlock()
	defer s.alarms.finish()
	return caller.attend(context.Background(), changes, report)
}

// Closed reports whether a Shutdown has begun.
func (s *Supervisor) Closed() bool {
	s.submitting.Lock()
	defer s.submitting.Unlock()
	return s.closed
}

// A caller collects the steps and outcomes of one request's changes, so that a
// slow reader holds up none of them.
type caller struct {
	Request
	news chan struct{}

	mu    sync.Mutex
	steps []Step
	errs  []error
	// open counts the changes that have yet to answer.
	open int
}

func newCaller(request Request) *caller {
	return &caller{Request: request, news: make(chan struct{}, 1)}
}

func (k *caller) submit(changes []*change) {
	k.open = len(changes)
	for _, c := range changes {
		c.app.mu.Lock()
		c.enqueue()
		c.app.mu.Unlock()
	}
}

func (k *caller) post(update func()) {
	k.mu.Lock()
	update()
	k.mu.Unlock()
	select {
	case k.news <- struct{}{}:
	default:
	}
}

func (k *caller) tell(step Step) { k.post(func() { k.steps = append(k.steps, step) }) }

func (k *caller) answer(err error) {
	k.post(func() {
		if k.open--; err != nil {
			k.errs = append(k.errs, err)
		}
	})
}

func (k *caller) attend(ctx context.Context, changes []*change, report func(Step)) error {
	for {
		k.mu.Lock()
		steps, open, errs := k.steps, k.open, slices.Clip(k.errs)
		k.steps = nil
		k.mu.Unlock()
		for _, step := range steps {
			report(step)
		}
		if open == 0 {
			return errors.Join(errs...)
		}
		select {
		case <-k.news:
		case <-ctx.Done():
			for _, c := range changes {
				c.app.mu.Lock()
				c.answer(nil)
				c.app.mu.Unlock()
			}
			return ctx.Err()
		}
	}
}
