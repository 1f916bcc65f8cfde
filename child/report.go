package child

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/wire"
)

// window holds the last ten seconds or so, a second to a slot.
type window struct {
	slots [10]slot
}

type slot struct {
	second int64
	delays eventloop.Histogram
	usage  eventloop.Usage
}

// add takes what happened since the last call, and returns the new figures.
func (w *window) add(now time.Time, delays *eventloop.Histogram, usage eventloop.Usage) *wire.Loop {
	second, length := now.Unix(), int64(len(w.slots))
	current := &w.slots[uint64(second)%uint64(length)]
	if current.second != second {
		*current = slot{second: second}
	}
	current.delays.Merge(delays)
	current.usage.Active += usage.Active
	current.usage.Idle += usage.Idle

	var total slot
	for i := range w.slots {
		if s := &w.slots[i]; s.second > second-length && s.second <= second {
			total.delays.Merge(&s.delays)
			total.usage.Active += s.usage.Active
			total.usage.Idle += s.usage.Idle
		}
	}
	return &wire.Loop{
		P50:         milliseconds(total.delays.Percentile(50)),
		P99:         milliseconds(total.delays.Percentile(99)),
		Max:         milliseconds(total.delays.Max()),
		Utilization: total.usage.Utilization(),
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func nextBeat() time.Time { return time.Now().Truncate(wire.BeatInterval).Add(wire.BeatInterval) }

func (a *App) beat(figures *wire.Loop) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	a.link.send(wire.Message{Type: wire.Beat, Loop: figures, HeapBytes: heap[0].Value.Uint64(), Connections: a.connections.count()})
	a.reportMetrics()
}

// reportLoop beats from the loop itself, so that silence means it is blocked.
// The loop is not running yet.
func (a *App) reportLoop(background *sync.WaitGroup) {
	loop := a.loop
	if a.trace {
		loop.NextTick(func() {
			header := goroutineHeader()
			background.Go(func() { traceBlocks(loop, header) })
		})
	}
	if a.link == nil {
		return
	}
	var (
		recent  window
		last    eventloop.Usage
		beat    func()
		monitor = loop.MonitorDelay()
	)
	beat = func() {
		usage := loop.Usage()
		a.beat(recent.add(time.Now(), &monitor.Histogram, usage.Since(last)))
		monitor.Reset()
		last = usage
		loop.SetTimeout(time.Until(nextBeat()), beat).Unref()
	}
	loop.SetTimeout(0, beat).Unref()
}

// reportScheduler is for a program without a loop. Its delay is the time that
// goroutines wait to run, and its utilization the share of GOMAXPROCS in use.
func (a *App) reportScheduler(background *sync.WaitGroup) {
	if a.link == nil {
		return
	}
	background.Go(func() {
		var recent window
		var scheduler schedulerSampler
		scheduler.sample() // start-up is no part of the figures
		for due := time.Now(); ; due = nextBeat() {
			// By the monotonic clock, so that a step of the wall clock is no delay.
			wait, began := time.Until(due), time.Now()
			select {
			case <-time.After(wait):
			case <-a.ctx.Done():
				return
			}
			delays, usage := scheduler.sample()
			// The runtime samples only some waits, and sees none while the process is stopped.
			delays.Record(time.Since(began)-wait, 1)
			a.beat(recent.add(time.Now(), delays, usage))
		}
	})
}

type schedulerSampler struct {
	at     time.Time
	used   time.Duration
	counts []uint64
}

// sample returns what happened since the last call.
func (s *schedulerSampler) sample() (*eventloop.Histogram, eventloop.Usage) {
	samples := []metrics.Sample{{Name: "/sched/latencies:seconds"}}
	metrics.Read(samples)
	latencies := samples[0].Value.Float64Histogram()
	delays := new(eventloop.Histogram)
	for i, before := range s.counts {
		delays.Record(time.Duration(max(latencies.Buckets[i], 0)*float64(time.Second)), latencies.Counts[i]-before)
	}
	last := *s
	*s = schedulerSampler{time.Now(), processorTime(), slices.Clone(latencies.Counts)}
	active := (s.used - last.used) / time.Duration(runtime.GOMAXPROCS(0))
	return delays, eventloop.Usage{Active: active, Idle: max(s.at.Sub(last.at)-active, 0)}
}
