package eventloop

import (
	"context"
	"errors"
	"runtime"
)

// Errors of [WorkerPool.Submit].
var (
	ErrQueueFull  = errors.New("the worker pool's queue is full")
	ErrPoolClosed = errors.New("the worker pool is closed")
)

// PoolLimits bounds a [WorkerPool].
type PoolLimits struct {
	Workers int // tasks that run at once; by default GOMAXPROCS less one for the loop
	Queue   int // tasks that may wait for a worker; by default 64 for each
}

// A WorkerPool runs CPU-bound tasks on workers that it starts when needed and
// then reuses. Unlike [Loop.Offload] it refuses work when its queue is full,
// which lets a server shed load, and it leaves the loop's pool free for files.
// An idle pool does not keep the loop running.
type WorkerPool[In, Out any] struct {
	loop    *Loop
	limits  PoolLimits
	work    func(context.Context, In) (Out, error)
	busy    int
	idle    []*poolWorker[In, Out]
	waiting queue[poolTask[In, Out]]
	closed  bool
}

type poolTask[In, Out any] struct {
	input  In
	result Promise[Out]
}

type poolReply[Out any] struct {
	value Out
	err   error
}

type poolWorker[In, Out any] struct {
	*Worker[In, poolReply[Out]]
	result Promise[Out]
}

// NewWorkerPool returns a pool whose workers run work. The context ends when
// the loop stops. A panic rejects that one task with a [*PanicError].
func NewWorkerPool[In, Out any](l *Loop, limits PoolLimits, work func(context.Context, In) (Out, error)) *WorkerPool[In, Out] {
	if limits.Workers <= 0 {
		limits.Workers = max(runtime.GOMAXPROCS(0)-1, 1)
	}
	if limits.Queue <= 0 {
		limits.Queue = 64 * limits.Workers
	}
	return &WorkerPool[In, Out]{loop: l, limits: limits, work: work}
}

// Submit returns a promise of the task's result. It is rejected at once with
// [ErrQueueFull] or [ErrPoolClosed] if the pool cannot take the task.
func (p *WorkerPool[In, Out]) Submit(input In) Promise[Out] {
	result := pending[Out](p.loop)
	switch {
	case p.closed:
		result.reject(ErrPoolClosed)
	case p.waiting.len() == p.limits.Queue:
		result.reject(ErrQueueFull)
	default:
		p.waiting.push(poolTask[In, Out]{input, result})
		p.dispatch()
	}
	return result
}

// Running returns the number of tasks that workers have in hand.
func (p *WorkerPool[In, Out]) Running() int { return p.busy }

// Queued returns the number of tasks that wait for a worker.
func (p *WorkerPool[In, Out]) Queued() int { return p.waiting.len() }

// Close refuses new tasks. The workers finish those already taken, and exit.
func (p *WorkerPool[In, Out]) Close() {
	p.closed = true
	p.dispatch()
}

func (p *WorkerPool[In, Out]) dispatch() {
	for p.waiting.len() > 0 && p.busy < p.limits.Workers {
		task, w := p.waiting.pop(), p.freeWorker()
		p.busy++
		w.result = task.result
		w.Ref()
		w.Send(task.input)
	}
	if p.closed {
		for _, w := range p.idle {
			w.Terminate()
		}
		p.idle = nil
	}
}

func (p *WorkerPool[In, Out]) freeWorker() *poolWorker[In, Out] {
	if last := len(p.idle) - 1; last >= 0 {
		w := p.idle[last]
		p.idle = p.idle[:last]
		return w
	}
	w := &poolWorker[In, Out]{Worker: NewWorker(p.loop, p.work, serveTasks[In, Out])}
	w.OnMessage(func(reply poolReply[Out]) {
		w.result.settle(reply.value, reply.err)
		w.result = Promise[Out]{}
		w.Unref()
		p.busy--
		p.idle = append(p.idle, w)
		p.dispatch()
	})
	return w
}

func serveTasks[In, Out any](l *Loop, parent *Port[In, poolReply[Out]], work func(context.Context, In) (Out, error)) {
	parent.OnMessage(func(input In) {
		var reply poolReply[Out]
		if err := catch(func() { reply.value, reply.err = work(l.ctx, input) }); err != nil {
			reply.err = err
		}
		parent.Send(reply)
	})
}
