package worker

import (
	"context"
	"slices"
	"time"

	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/wire"
)

const (
	// BusyIdle is how long a drain waits for the next request of a client that
	// is likely to send one. Closing the connection may lose that request.
	BusyIdle = time.Second
	// A socket is busy while it has moved data within busyWithin.
	busyWithin = 2 * BusyIdle
)

// Leaving says that a stop has begun: the worker's sockets stay open for its
// successor, and its leader may end before the rest.
func (w *Worker) Leaving() {
	w.tree.ExpectExit()
	w.ports.Draining()
}

// Drain has the worker stop accepting and finish its requests, until ctx's
// deadline. It closes connections that are quiet for idle, or for BusyIdle if a
// shared socket is busy. For a worker that cannot drain it returns at once.
func (w *Worker) Drain(ctx context.Context, idle time.Duration) {
	if w.record.NodeCluster {
		w.channel.Retire()
	}
	deadline, _ := ctx.Deadline()
	// It may be accepting already, though its agent has yet to say so.
	serving := w.record.Agent && len(w.ports.Asked()) > 0
	asked := false
	_ = w.until(ctx, func() bool {
		waiting := false
		for _, l := range w.links {
			if !l.askedToDrain && (l.drains || serving && l.runtime == "node") {
				l.askedToDrain, asked = true, true
				go w.askToDrain(l, deadline, idle)
			}
			waiting = waiting || l.askedToDrain && !l.drained
		}
		// After a takeover the agent may still have to connect.
		return !waiting && (asked || !serving && !w.record.Drains)
	})
}

func (w *Worker) askToDrain(l *link, deadline time.Time, idle time.Duration) {
	// Only a shared socket queues new clients meanwhile. Any other refuses them.
	if idle < BusyIdle && slices.ContainsFunc(w.ports.Held(), func(s *ports.Socket) bool { return s.Busy(busyWithin) }) {
		idle = BusyIdle
	}
	_ = l.send(wire.Message{Type: wire.Drain, TimeoutMS: time.Until(deadline).Milliseconds(), IdleMS: idle.Milliseconds()})
}
