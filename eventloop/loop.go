package eventloop

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// DefaultPoolSize is how many calls of [Loop.Offload] run at once, as in Node.
const DefaultPoolSize = 4

// ErrStopped reports that a loop has ended, and runs no more callbacks.
var ErrStopped = errors.New("the event loop has stopped")

// A Loop runs callbacks one at a time. Make one with [New]. It runs once.
type Loop struct {
	ticks      queue[func()]
	microtasks queue[microtask]
	timers     timers
	pending    queue[func()]
	idle       hooks
	prepare    hooks
	immediates immediates
	closing    queue[func()]

	rejections  queue[*rejection]
	onUnhandled func(error)

	refs      int // handles and tasks that keep the loop running
	resources map[resource]struct{}
	clock     clock
	pool      pool

	ctx     context.Context
	cancel  context.CancelCauseFunc
	started atomic.Bool
	result  atomic.Pointer[error] // set once, by Stop

	// Other goroutines write to the inbox all the time, so it stays off the
	// cache lines that the loop reads after every callback.
	_     [64]byte
	inbox inbox
}

// A resource is something outside the loop that must not outlive it.
type resource interface{ abort() }

// An Option changes a setting of [New].
type Option func(*Loop)

// WithPoolSize sets how many calls of [Loop.Offload] run at once: at least one.
func WithPoolSize(size int) Option {
	return func(l *Loop) { l.pool.size = max(size, 1) }
}

// New returns a loop that takes work at once, and starts on it in [Loop.Run].
func New(options ...Option) *Loop {
	l := &Loop{resources: map[resource]struct{}{}}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.clock.epoch = time.Now()
	l.inbox.wake = make(chan time.Time, 1)
	l.timers.byDelay = map[time.Duration]*timerList{}
	l.pool.size = DefaultPoolSize
	for _, option := range options {
		option(l)
	}
	return l
}

// Run runs callbacks on the calling goroutine, and returns nil when nothing
// referenced is left. It ends early, between two callbacks, with the cause of
// ctx, with the error given to [Loop.Stop], with a [*PanicError] or with an
// [*UnhandledRejectionError].
//
// As it returns it closes the loop's servers and connections, terminates its
// workers, kills its child processes and cancels [Loop.Context].
func (l *Loop) Run(ctx context.Context) error {
	if l.started.Swap(true) {
		return errors.New("cannot run the event loop twice; make another with New")
	}
	defer l.release()
	interrupt := func() { l.Stop(context.Cause(ctx)) }
	if ctx.Err() != nil {
		interrupt()
	}
	defer context.AfterFunc(ctx, interrupt)()

	if err := catch(l.turnUntilDone); err != nil {
		l.Stop(err)
		return err
	}
	l.Stop(nil)
	return *l.result.Load()
}

func (l *Loop) turnUntilDone() {
	l.clock.start()
	l.drain()
	for !l.stopped() && l.alive() {
		l.runTimers(l.clock.mark())
		l.runQueued(&l.pending)
		l.runHooks(&l.idle)
		l.runHooks(&l.prepare)
		l.poll()
		l.runImmediates()
		l.runQueued(&l.closing)
	}
}

// alive closes the inbox when it reports false, so no accepted post is lost.
func (l *Loop) alive() bool {
	return l.refs > 0 || l.hasWorkNow() || !l.inbox.closeIfUnused()
}

func (l *Loop) hasWorkNow() bool {
	return l.immediates.refs > 0 || l.pending.len() > 0 || l.closing.len() > 0
}

func (l *Loop) release() {
	l.Stop(nil)
	l.clock.stop()
	l.timers.disarm()
	for r := range l.resources {
		r.abort()
	}
	clear(l.resources)
}

// Stop makes [Loop.Run] return err, which may be nil, as soon as the current
// callback ends. The first call decides. Any goroutine may call it.
func (l *Loop) Stop(err error) {
	if l.result.CompareAndSwap(nil, &err) {
		l.inbox.close()
		l.cancel(ErrStopped)
	}
}

func (l *Loop) stopped() bool { return l.result.Load() != nil }

// Context is cancelled when the loop stops. Any goroutine may call it.
func (l *Loop) Context() context.Context { return l.ctx }

// NextTick runs fn right after the current callback, before any microtask.
func (l *Loop) NextTick(fn func()) { l.ticks.push(fn) }

// QueueMicrotask runs fn after the current callback and its ticks, in line
// with the reactions of promises.
func (l *Loop) QueueMicrotask(fn func()) { l.microtasks.push(funcTask(fn)) }

// QueuePending runs fn in the next pending phase. It suits the result of an
// I/O call that is known at once, but must not be delivered at once.
func (l *Loop) QueuePending(fn func()) { l.pending.push(fn) }

// QueueClose runs fn in the next close phase, the last of a turn.
func (l *Loop) QueueClose(fn func()) { l.closing.push(fn) }

type microtask interface{ run() }

type funcTask func()

func (f funcTask) run() { f() }

// call runs one callback, and what it leaves in the tick and microtask queues.
func (l *Loop) call(fn func()) {
	if l.stopped() {
		return
	}
	fn()
	if l.needsDrain() {
		l.drain()
	}
}

func (l *Loop) needsDrain() bool {
	return l.ticks.len()|l.microtasks.len()|l.rejections.len() != 0
}

func (l *Loop) drain() {
	for l.needsDrain() && !l.stopped() {
		for l.ticks.len() > 0 && !l.stopped() {
			l.ticks.pop()()
		}
		for l.microtasks.len() > 0 && !l.stopped() {
			l.microtasks.pop().run()
		}
		if l.ticks.len() == 0 {
			l.reportRejections()
		}
	}
}

// runQueued leaves what the callbacks add for the next turn.
func (l *Loop) runQueued(q *queue[func()]) {
	for range q.len() {
		l.call(q.pop())
	}
}

// A PanicError is a panic in a callback, or in work started from one.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // the stack of the goroutine that panicked
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

func catch(fn func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	fn()
	return nil
}
