package child

import (
	"context"
	"os"
	"sync"
	"time"
)

// For a drain that a signal starts. One that the daemon starts brings its own.
const (
	defaultDrainTimeout = 5 * time.Second
	defaultIdleGrace    = 500 * time.Millisecond
)

type drain struct {
	deadline time.Time // guarded by App.mu
	done     chan struct{}
}

// OnDrain adds work to the drain, which comes before every stop and reload: the
// listeners close, HTTP requests finish, and meanwhile each fn runs on a
// goroutine of its own. It should take no new work, and return when what it
// has in hand is done, or when ctx ends. This is the place for a gRPC server's
// GracefulStop, for a queue consumer, or to say goodbye on WebSockets.
func (a *App) OnDrain(fn func(ctx context.Context)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onDrain = append(a.onDrain, fn)
}

// beginDrain starts the drain unless it has begun. Only an order from the
// daemon moves its deadline.
func (a *App) beginDrain(timeout, idleGrace time.Duration, ordered bool) drain {
	a.mu.Lock()
	defer a.mu.Unlock()
	deadline := time.Now().Add(timeout)
	if a.drain != nil {
		if ordered {
			a.drain.deadline = deadline
		}
		return *a.drain
	}
	done := make(chan struct{})
	a.drain = &drain{deadline, done}
	a.connections.draining.Store(true)

	ctx, cancel := context.WithDeadline(a.ctx, deadline)
	var work sync.WaitGroup
	for _, fn := range a.onDrain {
		work.Go(func() { fn(ctx) })
	}
	listeners, servers := a.listeners, a.servers
	go func() {
		defer close(done)
		defer cancel()
		for _, listener := range listeners {
			listener.Close()
		}
		a.finishRequests(servers, idleGrace)
		work.Wait()
	}()
	return *a.drain
}

func (a *App) finishRequests(servers []server, idleGrace time.Duration) {
	for _, s := range servers {
		s.listener.Close()
	}
	a.hold.end()
	for _, s := range servers {
		select {
		case <-s.accepted:
		case <-a.ctx.Done():
			return
		}
	}
	select {
	case <-a.connections.drain(idleGrace):
	case <-a.ctx.Done():
	}
}

// drainForExit returns how much of the drain's time is left.
func (a *App) drainForExit(signals <-chan os.Signal) time.Duration {
	d := a.beginDrain(a.drainTimeout, defaultIdleGrace, false)
	expired := time.After(time.Until(d.deadline))
	for {
		select {
		case <-d.done:
			return time.Until(d.deadline)
		case <-expired:
			return 0
		case signal := <-signals:
			// SIGTERM often comes twice: to the group, and passed on by a wrapper.
			if signal == os.Interrupt {
				return 0
			}
		}
	}
}
