package eventloop

import (
	"context"
	"errors"
	"fmt"
)

var errTerminated = errors.New("the worker was terminated")

// A Worker is a second loop on a goroutine of its own, as its parent sees it.
// It receives messages of type In and sends messages of type Out. A message is
// passed as it is, not copied, so the sender gives up whatever it points to.
//
// Its events come in the parent's poll phase: online first, then messages, an
// error if it failed, and exit always last.
type Worker[In, Out any] struct {
	handle
	inner    *Loop
	toWorker *mailbox[In]
	toParent *mailbox[Out]
	exited   Promise[int]

	onOnline func()
	onError  func(error)
	onExit   func(code int)
}

// NewWorker starts a worker. Its first callback is main, which gets the
// worker's own loop, its port to the parent, and data. The worker exits when
// that loop has nothing left to do.
func NewWorker[Data, In, Out any](l *Loop, data Data, main func(*Loop, *Port[In, Out], Data)) *Worker[In, Out] {
	inner := New(WithPoolSize(l.pool.size))
	w := &Worker[In, Out]{
		loop:     l,
		inner:    inner,
		toWorker: newMailbox[In](inner),
		toParent: newMailbox[Out](l),
		exited:   pending[int](l),
	}
	w.open(w)
	port := &Port[In, Out]{loop: inner, in: w.toWorker, out: w.toParent}
	inner.NextTick(func() { main(inner, port, data) })
	go func() {
		l.Post(func() { notify(w.onOnline) })
		err := inner.Run(context.Background())
		l.Post(func() { w.finish(err) })
	}()
	return w
}

func (w *Worker[In, Out]) finish(err error) {
	w.shut(w)
	w.toParent.deliver()
	w.toParent.close()
	code := 0
	if err != nil {
		code = 1
	}
	switch {
	case err == nil || errors.Is(err, errTerminated):
	case w.onError == nil:
		w.loop.Stop(fmt.Errorf("worker failed: %w", err))
	default:
		w.loop.call(func() { w.onError(err) })
	}
	w.loop.call(func() {
		emit(w.onExit, code)
		w.exited.settle(code, nil)
	})
}

// Send queues a message for the worker. It never blocks, and reports false if
// the worker no longer receives. Any goroutine may call it.
func (w *Worker[In, Out]) Send(message In) bool { return w.toWorker.send(message) }

// OnOnline sets the callback for when the worker has begun to run.
func (w *Worker[In, Out]) OnOnline(fn func()) { w.onOnline = fn }

// OnMessage sets the callback for the worker's messages, which wait for it.
func (w *Worker[In, Out]) OnMessage(fn func(Out)) { w.toParent.listen(fn) }

// OnError sets the callback for the error that ended the worker's loop, such
// as a [*PanicError]. Without one, that error ends the parent's loop too.
func (w *Worker[In, Out]) OnError(fn func(error)) { w.onError = fn }

// OnExit sets the callback for the worker's end. The code is 1 if it failed or
// was terminated, and otherwise 0.
func (w *Worker[In, Out]) OnExit(fn func(code int)) { w.onExit = fn }

// Terminate stops the worker, and returns a promise of its exit code. Go cannot
// kill a goroutine, so the worker's current callback runs to its end; a long
// one can watch [Loop.Context].
func (w *Worker[In, Out]) Terminate() Promise[int] {
	w.abort()
	w.Ref()
	return w.exited
}

func (w *Worker[In, Out]) abort() { w.inner.Stop(errTerminated) }

// A Port is a worker's line to its parent.
type Port[In, Out any] struct {
	handle
	in  *mailbox[In]
	out *mailbox[Out]
}

// Send queues a message for the parent. It never blocks, and reports false if
// the parent no longer receives. Any goroutine may call it.
func (p *Port[In, Out]) Send(message Out) bool { return p.out.send(message) }

// OnMessage sets the callback for the parent's messages, which wait for it.
// From then on the port keeps the worker running, until Close or Unref.
func (p *Port[In, Out]) OnMessage(fn func(In)) {
	p.setActive(fn != nil && !p.in.closed)
	p.in.listen(fn)
}

// Close stops receiving, and drops the messages that are waiting.
func (p *Port[In, Out]) Close() {
	p.setActive(false)
	p.in.close()
}
