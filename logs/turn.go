package logs

import (
	"context"
	"slices"
)

// A turn is a lock that the worker never waits for, so that a stuck file holds
// up only those who write to it. Collector.mu guards waiters.
type turn struct {
	held    chan struct{}
	waiters []*stream
}

func newTurn() turn { return turn{held: make(chan struct{}, 1)} }

func (t *turn) try() bool {
	select {
	case t.held <- struct{}{}:
		return true
	default:
		return false
	}
}

// wait takes a free turn even if ctx is done, as when another file used up its time.
func (t *turn) wait(ctx context.Context) error {
	if t.try() {
		return nil
	}
	select {
	case t.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func enlist(list []*stream, s *stream) []*stream {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

// pass ends a turn, and puts those who waited first. The caller holds c.mu.
func (c *Collector) pass(t *turn) {
	<-t.held
	c.hurry(t.waiters...)
	t.waiters = nil
}
