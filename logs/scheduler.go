package logs

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// stuckTime is how long one batch may take before another worker takes over.
const stuckTime = 25 * time.Millisecond

// A scheduler gives each stream with work one batch a round. There is one
// worker; one that gets stuck in a file is replaced, and ends when it is free.
// Collector.mu guards it.
type scheduler struct {
	round, next []*stream
	worker      *journal
	// polling says that the worker waits for the pipes, and serving that it has
	// begun the batch that batches counts.
	polling, interrupted, serving bool
	batches                       uint64
	watched                       bool
}

// hire starts a worker in place of the last. The caller holds c.mu.
func (c *Collector) hire(j *journal) {
	c.scheduler.worker, c.scheduler.serving = j, false
	c.jobs.Go(func() { c.work(j) })
}

func (c *Collector) work(j *journal) {
	defer j.discard(c.vault)
	q := &c.scheduler
	events := make([]unix.EpollEvent, 128)
	c.mu.Lock()
	defer c.mu.Unlock()
	for q.worker == j && !c.closed {
		if len(q.round) == 0 {
			c.poll(events)
			continue
		}
		s := q.round[0]
		q.round[0], q.round, s.queued = nil, q.round[1:], false
		if !c.claim(s) {
			continue
		}
		b := batch{Collector: c, journal: j, s: s, closing: s.capture.closing}
		b.shared = slices.ContainsFunc(s.files, func(f *file) bool { return f.users > 1 })
		q.serving = true
		q.batches++
		c.watch()
		c.mu.Unlock()
		b.serve()
		c.mu.Lock()
		if q.worker == j {
			q.serving = false
		}
		c.settle(&b)
	}
}

// poll begins a round, and sleeps if nothing is due. It lets go of c.mu meanwhile.
func (c *Collector) poll(events []unix.EpollEvent) {
	q := &c.scheduler
	if q.interrupted {
		q.interrupted = false
		_ = c.epoll.SetReadDeadline(time.Time{})
	}
	due := len(q.next) > 0
	q.polling = !due
	c.mu.Unlock()
	n := 0
	_ = c.poller.Read(func(epoll uintptr) bool {
		n, _ = unix.EpollWait(int(epoll), events, 0)
		return n != 0 || due
	})
	c.mu.Lock()
	q.polling = false
	for _, event := range events[:max(n, 0)] {
		if s := c.streams[event.Fd]; s != nil {
			c.wake(s)
		}
	}
	q.round, q.next = append(q.round, q.next...), nil
}

// wake puts a stream in the next round. The caller holds c.mu.
func (c *Collector) wake(s *stream) {
	if !s.queued {
		s.queued = true
		c.scheduler.next = append(c.scheduler.next, s)
		c.interrupt()
	}
}

// hurry puts streams before all others. The caller holds c.mu.
func (c *Collector) hurry(streams ...*stream) {
	if len(streams) > 0 {
		c.scheduler.round = slices.Insert(c.scheduler.round, 0, streams...)
		c.interrupt()
	}
}

func (c *Collector) interrupt() {
	if q := &c.scheduler; q.polling && !q.interrupted {
		q.interrupted = true
		_ = c.epoll.SetReadDeadline(time.Unix(1, 0))
	}
}

// wakeAt wakes a stream no later than at. The caller holds c.mu.
func (c *Collector) wakeAt(s *stream, at time.Time) {
	if !s.alarmAt.IsZero() && !s.alarmAt.After(at) {
		return
	}
	s.alarmAt = at
	if s.alarm != nil {
		s.alarm.Reset(time.Until(at))
		return
	}
	s.alarm = time.AfterFunc(time.Until(at), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.alarmAt = time.Time{}
		c.wake(s)
	})
}

// claim takes a stream and all its turns, or arranges to be back when they are
// free. The caller holds c.mu.
func (c *Collector) claim(s *stream) bool {
	if s.released || s.busy {
		s.again = true
		return false
	}
	for i, t := range s.turns {
		if !t.try() {
			t.waiters = enlist(t.waiters, s)
			for _, taken := range s.turns[:i] {
				<-taken.held
			}
			return false
		}
	}
	s.busy, s.again = true, false
	return true
}

// settle gives up what claim took, and plans the stream's next batch. The
// caller holds c.mu.
func (c *Collector) settle(b *batch) {
	s, k := b.s, b.s.capture
	s.busy = false
	for _, f := range s.files {
		if f.reserved.IsZero() {
			c.hurry(f.behind...)
			f.behind = nil
		}
	}
	for _, t := range s.turns {
		c.pass(t)
	}
	k.tail.add(s, b.taken)
	if s.id.Stderr {
		k.errTail.add(s, b.taken)
	}
	if b.lost > 0 {
		c.dropped[k.ID] = tally{k.Name, c.dropped[k.ID].lines + b.lost}
	}
	c.sweepSoon()
	switch {
	case b.finished:
		c.release(s)
	case b.more || s.again:
		c.wake(s)
	case !b.due.IsZero():
		c.wakeAt(s, b.due)
	}
}

// watch looks at the worker in a moment, and again for as long as it is in a
// batch. The caller holds c.mu.
func (c *Collector) watch() {
	q := &c.scheduler
	if q.watched {
		return
	}
	q.watched = true
	batches := q.batches
	time.AfterFunc(stuckTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if q.watched = false; !q.serving || c.closed {
			return
		}
		if q.batches == batches {
			if j, err := newJournal(c.vault); err == nil {
				c.hire(j)
				return
			}
		}
		c.watch()
	})
}
