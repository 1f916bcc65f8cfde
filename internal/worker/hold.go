package worker

import (
	"context"
	"slices"
	"time"

	"github.com/pmgo/pmgo/internal/wire"
)

// holdFor is how long a ready worker still leaves clients to the others. It is
// the first part of a reload's watch; the rest is for a crash on a request.
const holdFor = 600 * time.Millisecond

// admitSoon ends the hold after holdFor.
func (w *Worker) admitSoon() {
	if len(w.job.Hold) > 0 {
		time.AfterFunc(holdFor, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.admit()
		})
	}
}

// awaitAdmission comes before probes of a shared port, which only the old
// workers would answer during a hold.
func (w *Worker) awaitAdmission(ctx context.Context) {
	w.mu.Lock()
	holds := w.holding && len(w.links) > 0
	if !holds {
		// A program that does not talk to pmgo holds nothing back.
		w.admit()
	}
	w.mu.Unlock()
	if holds {
		w.admitSoon()
		_ = w.until(ctx, func() bool { return !w.holding })
	}
}

// admit ends the hold. The caller holds w.mu.
func (w *Worker) admit() {
	if !w.holding {
		return
	}
	w.holding = false
	for _, l := range w.links {
		w.tellAdmitted(l)
	}
	w.wake()
}

// tellAdmitted is also for a process that connects after the hold. The caller
// holds w.mu.
func (w *Worker) tellAdmitted(l *link) {
	if len(w.job.Hold) > 0 && !w.holding {
		go func() { _ = l.send(wire.Message{Type: wire.Admit}) }()
	}
}

// checkHold admits a worker that holds back on a socket of its own, as when it
// has moved from IPv4 to both families: that one is shared only once it
// listens. The caller holds w.mu.
func (w *Worker) checkHold(address string) {
	if w.holding && slices.Contains(w.job.Hold, address) && !slices.Contains(spell(w.ports.Held()), address) {
		w.admit()
	}
}
