package eventloop

import (
	"context"
	"sync"
	"time"
)

// Post runs fn in the poll phase. It never blocks, and posts from one goroutine
// run in order. It reports false if the loop has stopped; otherwise fn will
// run, unless the loop is stopped early. Any goroutine may call it.
//
// A post that is yet to be made does not keep the loop running: see [Loop.Hold].
func (l *Loop) Post(fn func()) bool {
	in := &l.inbox
	in.mu.Lock()
	open := !in.closed
	if open {
		in.posts.push(fn)
	}
	in.unlockAndRouse()
	return open
}

// Hold keeps the loop running until release is called, for the sake of a
// goroutine that is going to post. Any goroutine may call either.
func (l *Loop) Hold() (release func()) {
	in := &l.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.holds++
	return sync.OnceFunc(func() {
		in.mu.Lock()
		in.holds--
		in.unlockAndRouse()
	})
}

// Call runs fn on the loop and waits for its result. It returns [ErrStopped]
// if the loop stops first. If ctx ends first, fn may still run. Any goroutine
// may call it but the loop's own, which would wait for itself.
func (l *Loop) Call[T any](ctx context.Context, fn func() (T, error)) (T, error) {
	return await(ctx, l, func(reply func(T, error)) { reply(fn()) })
}

// await runs start on the loop, and waits until something there calls reply.
func await[T any](ctx context.Context, l *Loop, start func(reply func(T, error))) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	l.Post(func() {
		start(func(v T, err error) {
			value = v
			done <- err
		})
	})
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	case <-l.ctx.Done():
		if len(done) == 0 {
			return zero, ErrStopped
		}
		err := <-done
		return value, err
	}
}

// inbox is the one way into the loop from other goroutines.
type inbox struct {
	mu       sync.Mutex
	posts    postList
	holds    int
	sleeping bool // the loop waits for wake
	rung     bool // the alarm went off since the loop last looked
	closed   bool
	wake     chan time.Time // carries the moment the loop was wanted
}

// unlockAndRouse unlocks first, since waking a thread is a system call.
func (in *inbox) unlockAndRouse() {
	asleep := in.sleeping
	in.sleeping = false
	in.mu.Unlock()
	if asleep {
		in.wake <- time.Now()
	}
}

func (in *inbox) ring() {
	in.mu.Lock()
	in.rung = !in.sleeping
	in.unlockAndRouse()
}

func (in *inbox) close() {
	in.mu.Lock()
	in.closed, in.posts = true, postList{}
	in.unlockAndRouse()
}

func (in *inbox) closeIfUnused() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = in.closed || in.posts.first == nil && in.holds == 0
	return in.closed
}

func (in *inbox) takePosts() *postBlock {
	in.mu.Lock()
	defer in.mu.Unlock()
	return take(&in.posts).first
}

// doze reports whether the loop should now wait for wake.
func (in *inbox) doze(referenced bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sleeping = in.posts.first == nil && !in.rung && !in.closed && (referenced || in.holds > 0)
	in.rung = false
	return in.sleeping
}

func (l *Loop) poll() {
	block := l.inbox.takePosts()
	if block == nil && !l.hasWorkNow() && len(l.idle) == 0 {
		l.sleep()
		block = l.inbox.takePosts()
	}
	for ; block != nil; block = block.recycle() {
		for _, fn := range block.posts[:block.count] {
			l.call(fn)
		}
	}
}

// sleep waits for a post or the next timer.
func (l *Loop) sleep() {
	now, due := l.clock.mark(), l.timers.nextDue()
	if due <= now {
		return
	}
	l.timers.arm(now, &l.inbox)
	if !l.inbox.doze(l.refs > 0) {
		return
	}
	l.clock.sleep()
	wanted := (<-l.inbox.wake).Sub(l.clock.epoch)
	if idle := l.clock.wake(now, min(wanted, due)); idle > time.Second {
		l.trim()
	}
}

// trim gives back the memory of a burst that is long over.
func (l *Loop) trim() {
	l.ticks.trim()
	l.microtasks.trim()
	l.immediates.trim()
}
