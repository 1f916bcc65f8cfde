package eventloop

import (
	"container/heap"
	"math"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)
	// longestDelay, over a century, leaves room to add the loop's age.
	longestDelay = never / 2
)

// A Timer is a timeout or an interval.
type Timer struct {
	handle
	fn         func()
	delay      time.Duration
	deadline   time.Duration // on the loop's clock
	prev, next *Timer        // nil unless it waits in a timerList
	repeats    bool
	cleared    bool
}

// SetTimeout runs fn once, no sooner than delay from now. A delay is rounded
// up to whole milliseconds, and to at least one. Timers with the same delay
// fire in the order they were set.
func (l *Loop) SetTimeout(delay time.Duration, fn func()) *Timer {
	delay = min(max(delay, 1), longestDelay)
	delay = (delay + time.Millisecond - 1) / time.Millisecond * time.Millisecond
	t := &Timer{loop: l, fn: fn, delay: delay}
	t.schedule(l.clock.now())
	return t
}

// SetInterval runs fn every period, counted from the start of one call to the
// start of the next. Calls that a blocked loop missed are not made up for.
func (l *Loop) SetInterval(period time.Duration, fn func()) *Timer {
	t := l.SetTimeout(period, fn)
	t.repeats = true
	return t
}

// Clear cancels the timer for good. It does nothing on a nil Timer.
func (t *Timer) Clear() {
	if t != nil {
		t.cleared = true
		t.unschedule()
	}
}

// Refresh starts the timer's delay again from now, also after it has fired.
// It allocates nothing, which suits idle timeouts.
func (t *Timer) Refresh() {
	if !t.cleared {
		t.unschedule()
		t.schedule(t.loop.clock.now())
	}
}

func (t *Timer) schedule(from time.Duration) {
	t.deadline = from + t.delay
	end := &t.loop.timers.listFor(t).ring
	t.prev, t.next = end.prev, end
	end.prev.next, end.prev = t, t
	t.setActive(true)
}

func (t *Timer) unschedule() {
	if t.next == nil {
		return
	}
	t.prev.next, t.next.prev = t.next, t.prev
	if t.prev == t.next {
		t.loop.timers.dropList(t.delay)
	}
	t.prev, t.next = nil, nil
	t.setActive(false)
}

// timers holds a list for each delay. A list is in order without sorting, so
// setting and clearing take constant time, and only the lists need a heap.
type timers struct {
	byDelay map[time.Duration]*timerList
	soonest listHeap
	spare   *timerList

	alarm   *time.Timer // wakes the sleeping loop
	alarmAt time.Duration
}

type timerList struct {
	ring Timer // not a timer: its next is the first, its prev the last
	// due is the first timer's deadline, or earlier if that timer has gone.
	due   time.Duration
	index int
}

func (ts *timers) listFor(t *Timer) *timerList {
	list := ts.byDelay[t.delay]
	if list != nil {
		return list
	}
	if list, ts.spare = ts.spare, nil; list == nil {
		list = new(timerList)
	}
	list.ring.prev, list.ring.next, list.due = &list.ring, &list.ring, t.deadline
	ts.byDelay[t.delay] = list
	heap.Push(&ts.soonest, list)
	return list
}

func (ts *timers) dropList(delay time.Duration) {
	ts.spare = ts.byDelay[delay]
	delete(ts.byDelay, delay)
	heap.Remove(&ts.soonest, ts.spare.index)
}

func (ts *timers) nextDue() time.Duration {
	if len(ts.soonest) == 0 {
		return never
	}
	return ts.soonest[0].due
}

// runTimers stays with a list for a millisecond's worth of timers, which spares
// the heap. Delays differ by at least that, so no timer overtakes one that was
// set before it with a shorter delay.
func (l *Loop) runTimers(now time.Duration) {
	ts := &l.timers
	for ts.nextDue() <= now && !l.stopped() {
		list := ts.soonest[0]
		if first := list.ring.next; first.deadline <= now && first.deadline < list.due+time.Millisecond {
			l.fire(first)
		} else {
			list.due = first.deadline
			heap.Fix(&ts.soonest, 0)
		}
	}
}

func (l *Loop) fire(t *Timer) {
	t.unschedule()
	if !t.repeats {
		l.call(t.fn)
		return
	}
	// As in Node, an interval rejoins its list after the callback, but before
	// the callback's ticks and microtasks.
	start := l.clock.now()
	t.fn()
	if !t.cleared && t.next == nil {
		t.schedule(start)
	}
	l.drain()
}

// arm makes sure that the loop is woken for the next timer.
func (ts *timers) arm(now time.Duration, in *inbox) {
	due := ts.nextDue()
	switch {
	case due == ts.alarmAt:
	case due == never:
		ts.disarm()
	case ts.alarm == nil:
		ts.alarm = time.AfterFunc(due-now, in.ring)
	default:
		ts.alarm.Reset(due - now)
	}
	ts.alarmAt = due
}

func (ts *timers) disarm() {
	if ts.alarm != nil {
		ts.alarm.Stop()
	}
}

type listHeap []*timerList

func (h listHeap) Len() int { return len(h) }

func (h listHeap) Less(i, j int) bool { return h[i].due < h[j].due }

func (h listHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *listHeap) Push(item any) {
	list := item.(*timerList)
	list.index = len(*h)
	*h = append(*h, list)
}

func (h *listHeap) Pop() any {
	last := len(*h) - 1
	list := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return list
}
