package eventloop

import (
	"context"
	"errors"
)

var (
	errNilRejection = errors.New("promise rejected with a nil error")
	errChainCycle   = errors.New("cannot chain a promise to itself")
)

// A Promise is a value, or an error, that arrives later. Its reactions run as
// microtasks, in the same order as JavaScript's. An error skips along a chain
// to the first [Promise.Catch] or [Promise.Done]; if there is none, see
// [Loop.OnUnhandledRejection]. A panic is not a rejection: it ends the loop.
//
// A Promise is a small handle: copy it freely. The zero value is not usable.
// Consecutive steps of one type share their memory, so a promise that is kept
// may keep the values of up to 128 neighbours in its chain.
type Promise[T any] struct {
	cell *cell[T]
	link int
}

func pending[T any](l *Loop) Promise[T] { return Promise[T]{cell: &cell[T]{loop: l}} }

// NewPromise returns a pending promise and the function that settles it: with
// the error if that is not nil, else with the value. Only the first call counts.
func NewPromise[T any](l *Loop) (p Promise[T], settle func(T, error)) {
	p = pending[T](l)
	return p, p.settle
}

// Resolved returns a promise that is fulfilled with value.
func Resolved[T any](l *Loop, value T) Promise[T] {
	return Promise[T]{cell: &cell[T]{loop: l, value: value, settled: 1}}
}

// Rejected returns a promise that is rejected with err.
func Rejected[T any](l *Loop, err error) Promise[T] {
	if err == nil {
		err = errNilRejection
	}
	p := pending[T](l)
	p.reject(err)
	return p
}

func (p Promise[T]) settle(value T, err error) { p.cell.settle(value, err) }

func (p Promise[T]) result() (T, error) { return p.cell.result(p.link) }

func (p Promise[T]) subscribe(reaction microtask) { p.cell.subscribe(p.link, reaction) }

func (p Promise[T]) reject(err error) {
	var zero T
	p.settle(zero, err)
}

// Then returns a promise of what fn makes of p's value. If p is rejected, fn
// is skipped and the error passed on.
func (p Promise[T]) Then[U any](fn func(T) (U, error)) Promise[U] {
	step, sameType := any(fn).(func(T) (T, error))
	if c := p.cell; sameType && c.pack != nil && c.reaction == nil {
		if n := len(c.pack.values); p.link == n && c.settled <= n && n < len(c.pack.steps) {
			c.pack.values = c.pack.values[:n+1]
			c.pack.steps[n] = step
			return Promise[U]{any(c).(*cell[U]), n + 1}
		}
	}
	return thenInNewCell(p, fn, sameType)
}

func thenInNewCell[T, U any](p Promise[T], fn func(T) (U, error), sameType bool) Promise[U] {
	var link *thenLink[T, U]
	if sameType {
		link = newPackedLink[T, U](p.link)
	} else {
		link = new(thenLink[T, U])
	}
	link.source, link.fn = p, fn
	return derive(p, &link.cell, link)
}

// derive returns the promise of next, which reaction settles once p has settled.
func derive[T, U any](p Promise[T], next *cell[U], reaction microtask) Promise[U] {
	next.loop = p.cell.loop
	p.subscribe(reaction)
	return Promise[U]{cell: next}
}

// Chain is [Promise.Then] for a step that is itself asynchronous: the result
// settles as the promise that fn returns does.
func (p Promise[T]) Chain[U any](fn func(T) Promise[U]) Promise[U] {
	link := &chainLink[T, U]{source: p, fn: fn}
	return derive(p, &link.cell, link)
}

// Catch returns a promise of p's value or, if p is rejected, of what fn makes
// of the error.
func (p Promise[T]) Catch(fn func(error) (T, error)) Promise[T] {
	link := &catchLink[T]{source: p, fn: fn}
	return derive(p, &link.cell, link)
}

// Finally runs fn however p settles, and returns a promise that then settles
// in the same way.
func (p Promise[T]) Finally(fn func()) Promise[T] {
	link := &finallyLink[T]{source: p, fn: fn}
	return derive(p, &link.cell, link)
}

// Done ends a chain: fn gets p's value or its error, which counts as handled.
func (p Promise[T]) Done(fn func(T, error)) {
	p.subscribe(funcTask(func() { fn(p.result()) }))
}

// Wait blocks until p settles, ctx ends or the loop stops ([ErrStopped]). A
// rejection that comes before Wait is unhandled unless the loop has handled
// it. Any goroutine may call it but the loop's own.
func (p Promise[T]) Wait(ctx context.Context) (T, error) {
	return await(ctx, p.cell.loop, p.Done)
}

// All returns a promise of every value, in order, or of the first error.
func All[T any](l *Loop, promises ...Promise[T]) Promise[[]T] {
	values, missing := make([]T, len(promises)), len(promises)
	if missing == 0 {
		return Resolved(l, values)
	}
	all := pending[[]T](l)
	for i, p := range promises {
		p.Done(func(value T, err error) {
			values[i] = value
			if missing--; missing == 0 || err != nil {
				all.settle(values, err)
			}
		})
	}
	return all
}

// Race returns a promise that settles as the first of promises does.
func Race[T any](l *Loop, promises ...Promise[T]) Promise[T] {
	first, settle := NewPromise[T](l)
	for _, p := range promises {
		p.Done(settle)
	}
	return first
}

// An UnhandledRejectionError is the error of a promise that nothing reacted to.
type UnhandledRejectionError struct{ Err error }

func (e *UnhandledRejectionError) Error() string {
	return "unhandled promise rejection: " + e.Err.Error()
}

func (e *UnhandledRejectionError) Unwrap() error { return e.Err }

// OnUnhandledRejection gives fn the error of each rejected promise that has no
// reaction once the tick and microtask queues are empty. Without it, such a
// promise ends [Loop.Run] with an [*UnhandledRejectionError], as in Node.
func (l *Loop) OnUnhandledRejection(fn func(error)) { l.onUnhandled = fn }

func (l *Loop) reportRejections() {
	for range l.rejections.len() {
		switch rejection := l.rejections.pop(); {
		case rejection.handled || l.stopped():
		case l.onUnhandled != nil:
			l.onUnhandled(rejection.err)
		default:
			l.Stop(&UnhandledRejectionError{Err: rejection.err})
		}
	}
}
