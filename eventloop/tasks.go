package eventloop

import (
	"context"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Offload runs blocking work on the loop's pool, and settles the promise in
// the poll phase. Work waits in line while the pool is full. Its context ends
// when the loop stops, and a panic in it stops the loop.
func (l *Loop) Offload[T any](work func(context.Context) (T, error)) Promise[T] {
	p, task := newTask(l, work)
	l.pool.submit(task)
	return p
}

// Go is [Loop.Offload] on a goroutine of its own, for work that waits on the
// network or a channel and so needs no thread: a database query, say.
func (l *Loop) Go[T any](work func(context.Context) (T, error)) Promise[T] {
	p, task := newTask(l, work)
	go task()
	return p
}

func newTask[T any](l *Loop, work func(context.Context) (T, error)) (Promise[T], func()) {
	p := pending[T](l)
	l.refs++
	return p, func() {
		if l.stopped() {
			return
		}
		panicked := catch(func() {
			value, err := work(l.ctx)
			l.Post(func() {
				l.refs--
				p.settle(value, err)
			})
		})
		if panicked != nil {
			l.Stop(panicked)
		}
	}
}

// pool runs up to size tasks at once. It has goroutines only while it has work.
type pool struct {
	size    int
	mu      sync.Mutex
	running int
	waiting queue[func()]
}

func (p *pool) submit(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == p.size {
		p.waiting.push(task)
		return
	}
	p.running++
	go func() {
		for next := task; next != nil; next = p.next() {
			next()
		}
	}()
}

func (p *pool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.len() > 0 {
		return p.waiting.pop()
	}
	p.running--
	p.waiting.trim()
	return nil
}

// ReadFile is [os.ReadFile] on the pool.
func (l *Loop) ReadFile(name string) Promise[[]byte] {
	return l.Offload(func(context.Context) ([]byte, error) { return os.ReadFile(name) })
}

// WriteFile is [os.WriteFile] on the pool. Leave data alone until it settles.
func (l *Loop) WriteFile(name string, data []byte, perm fs.FileMode) Promise[struct{}] {
	return l.Offload(func(context.Context) (struct{}, error) {
		return struct{}{}, os.WriteFile(name, data, perm)
	})
}

// LookupHost is [net.LookupHost] on the pool.
func (l *Loop) LookupHost(host string) Promise[[]string] {
	return l.Offload(func(ctx context.Context) ([]string, error) {
		return net.DefaultResolver.LookupHost(ctx, host)
	})
}

// Sleep returns a promise that is fulfilled after delay.
func (l *Loop) Sleep(delay time.Duration) Promise[struct{}] {
	p := pending[struct{}](l)
	l.SetTimeout(delay, func() { p.settle(struct{}{}, nil) })
	return p
}

// InChunks passes items to fn, size of them in each turn of the loop, so that
// timers and I/O are served in between. The promise is fulfilled after the
// last chunk, or rejected with fn's first error.
func (l *Loop) InChunks[T any](items []T, size int, fn func(chunk []T) error) Promise[struct{}] {
	p := pending[struct{}](l)
	var step func()
	step = func() {
		var err error
		if n := min(max(size, 1), len(items)); n > 0 {
			err = fn(slices.Clip(items[:n]))
			items = items[n:]
		}
		if err != nil || len(items) == 0 {
			p.settle(struct{}{}, err)
			return
		}
		l.SetImmediate(step)
		runtime.Gosched() // on one processor, the goroutines that do the I/O need a turn too
	}
	l.SetImmediate(step)
	return p
}
