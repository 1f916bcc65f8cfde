package eventloop

import (
	"slices"
	"sync/atomic"
	"time"
)

// probeInterval is the resolution of a DelayMonitor.
const probeInterval = time.Millisecond

// A DelayMonitor records how long events have to wait for the loop.
//
// It imagines one event arriving in every millisecond, and works out from the
// loop's own clock when each would have been served. No timer is involved, so
// an idle loop stays asleep and reads zero, a block of 300 ms gives a maximum
// of 300 ms even right after Reset, and percentiles are shares of time: that
// block weighs as much as the 300 events it would have held up.
//
// A block is recorded when it ends. [Loop.Stalled] shows it while it lasts.
type DelayMonitor struct {
	Histogram
	clock *clock
}

// MonitorDelay starts a monitor. It does not keep the loop running.
func (l *Loop) MonitorDelay() *DelayMonitor {
	c := &l.clock
	if len(c.monitors) == 0 {
		c.nextProbe = c.now()
	}
	m := &DelayMonitor{clock: c}
	c.monitors = append(c.monitors, m)
	return m
}

// Stop ends the recording. The figures can still be read.
func (m *DelayMonitor) Stop() {
	m.clock.monitors = slices.DeleteFunc(m.clock.monitors, func(other *DelayMonitor) bool { return other == m })
}

// Usage splits the time that a loop has run.
type Usage struct {
	Idle   time.Duration // asleep in the poll phase, with nothing to do
	Active time.Duration // all the rest
}

// Usage returns the totals since [Loop.Run] began.
func (l *Loop) Usage() Usage {
	c := &l.clock
	elapsed := c.ended - c.began
	if c.running {
		elapsed = c.now() - c.began
	}
	return Usage{Idle: c.idle, Active: elapsed - c.idle}
}

// Since returns the part of u that came after an earlier reading.
func (u Usage) Since(earlier Usage) Usage {
	return Usage{Idle: u.Idle - earlier.Idle, Active: u.Active - earlier.Active}
}

// Utilization is the active share of the time, from 0 to 1.
func (u Usage) Utilization() float64 {
	if u.Active <= 0 {
		return 0
	}
	return float64(u.Active) / float64(u.Active+u.Idle)
}

// Stalled returns how long the current turn has lasted, or zero if the loop is
// asleep or not running. Any goroutine may call it.
func (l *Loop) Stalled() time.Duration {
	began := time.Duration(l.clock.turnBegan.Load())
	if began == 0 {
		return 0
	}
	return l.clock.now() - (began - 1)
}

// clock gives the time since the loop was made, and accounts for it.
type clock struct {
	epoch        time.Time
	running      bool
	began, ended time.Duration
	idle         time.Duration
	turnBegan    atomic.Int64 // one more than the time, so that zero means none

	monitors  []*DelayMonitor
	nextProbe time.Duration
}

func (c *clock) now() time.Duration { return time.Since(c.epoch) }

func (c *clock) start() {
	c.began = c.now()
	c.running, c.nextProbe = true, c.began
	c.mark()
}

func (c *clock) stop() {
	c.running, c.ended = false, c.mark()
	c.sleep()
}

// mark notes that the loop is free to serve an event, and returns the time.
func (c *clock) mark() time.Duration {
	now := c.now()
	c.turnBegan.Store(int64(now) + 1)
	if len(c.monitors) > 0 && c.nextProbe <= now {
		c.serveProbes(now)
	}
	return now
}

func (c *clock) serveProbes(now time.Duration) {
	for ; c.nextProbe <= now; c.nextProbe += probeInterval {
		c.record(now-c.nextProbe, 1)
	}
}

func (c *clock) sleep() { c.turnBegan.Store(0) }

// wake ends a sleep, and returns how much of it was idle. The part after the
// loop was wanted is delay: it waited for a processor, or the process was stopped.
func (c *clock) wake(asleep, wanted time.Duration) time.Duration {
	if len(c.monitors) > 0 && c.nextProbe < wanted {
		probes := (wanted-c.nextProbe-1)/probeInterval + 1
		c.record(0, uint64(probes))
		c.nextProbe += probes * probeInterval
	}
	idle := c.mark() - asleep
	c.idle += idle
	return idle
}

func (c *clock) record(delay time.Duration, times uint64) {
	for _, m := range c.monitors {
		m.Record(delay, times)
	}
}
