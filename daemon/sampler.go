package daemon

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/monitor"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

const (
	// shelfLife is how long a reading serves those who ask.
	shelfLife = 400 * time.Millisecond
	// Unasked, every instance is read for its history, and more often one with a limit.
	historyEvery, limitEvery = 5 * time.Second, time.Second
	historyLength            = 60
)

// sampler measures the instances, and reports those that break a limit.
type sampler struct {
	*daemon
	limited chan struct{}

	mu     sync.Mutex
	gauges map[gaugeKey]*gauge
}

type gaugeKey struct {
	app uint32
	id  int
}

// A gauge follows an instance through its runs.
type gauge struct {
	worker *worker.Worker
	meter  *monitor.Meter
	pids   []int
	usage  monitor.Usage
	readAt time.Time
	// looked says that the worker's sockets have been looked for.
	looked  bool
	history []sample
}

type sample struct {
	at          int64
	memory      uint64
	cpu, loopMS float32
}

func newSampler(d *daemon) *sampler {
	return &sampler{daemon: d, limited: make(chan struct{}, 1), gauges: map[gaugeKey]*gauge{}}
}

func hasLimit(spec *app.Spec) bool { return spec.MaxMemoryRestart > 0 || spec.MaxLoopBlock > 0 }

// expect hears of each new worker, so that no limit waits for a slow round.
func (s *sampler) expect(spec *app.Spec) {
	if hasLimit(spec) {
		select {
		case s.limited <- struct{}{}:
		default:
		}
	}
}

func (s *sampler) run() {
	history := time.Tick(historyEvery)
	var limits <-chan time.Time
	for {
		select {
		case <-history:
			s.record()
		case <-s.limited:
			if limits == nil {
				limits = time.After(limitEvery)
			}
		case <-limits:
			if limits = nil; s.enforce() {
				limits = time.After(limitEvery)
			}
		}
	}
}

func workerOf(in supervisor.InstanceView) *worker.Worker {
	w, _ := in.Process.(*worker.Worker)
	return w
}

// each visits the instances with a fresh reading of each.
func (s *sampler) each(apps []supervisor.AppView, visit func(*supervisor.AppView, supervisor.InstanceView, *gauge)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, census := time.Now(), sync.OnceValue(s.workers.Census)
	for i := range apps {
		for _, in := range apps[i].Instances {
			key := gaugeKey{apps[i].ID, in.ID}
			g := s.gauges[key]
			if g == nil {
				g = &gauge{}
				s.gauges[key] = g
			}
			if w := workerOf(in); w != g.worker {
				*g = gauge{worker: w, meter: monitor.NewMeter(in.StartedAt), history: g.history}
			}
			if g.worker != nil && now.Sub(g.readAt) >= shelfLife {
				if !g.meter.Still() {
					g.pids = census()[g.worker.Tag()]
				}
				g.usage, g.readAt = g.meter.Read(g.pids, now), now
			}
			visit(&apps[i], in, g)
		}
	}
}

func (s *sampler) record() {
	apps, _ := s.supervisor.View(nil)
	now, listed := time.Now(), make(map[gaugeKey]bool, len(apps))
	s.each(apps, func(a *supervisor.AppView, in supervisor.InstanceView, g *gauge) {
		listed[gaugeKey{a.ID, in.ID}] = true
		point := sample{at: now.UnixMilli(), memory: g.usage.Memory, cpu: float32(g.usage.CPU), loopMS: -1}
		if g.worker != nil {
			if loop := g.worker.Report(now).Loop; loop != nil {
				point.loopMS = float32(max(loop.P99, milliseconds(loop.Blocked)))
			}
			g.lookForSockets()
		}
		if len(g.history) == historyLength {
			g.history = slices.Delete(g.history, 0, 1)
		}
		g.history = append(g.history, point)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.gauges, func(key gaugeKey, _ *gauge) bool { return !listed[key] })
}

// lookForSockets finds those of a worker that was adopted, or listened late. One
// that has slept since the last look can have opened none.
func (g *gauge) lookForSockets() {
	if (!g.looked || g.usage.CPU > 0) && (!g.worker.Listens() || len(g.worker.Addresses()) == 0) {
		g.worker.Observe(g.pids)
	}
	g.looked = true
}

func (g *gauge) samples() []*pb.Sample {
	samples := make([]*pb.Sample, len(g.history))
	for i, s := range g.history {
		samples[i] = &pb.Sample{Time: s.at, CpuPercent: s.cpu, MemoryBytes: s.memory, LoopMs: s.loopMS}
	}
	return samples
}

// enforce reports whether any instance still has a limit.
func (s *sampler) enforce() bool {
	apps, _ := s.supervisor.View(nil)
	apps = slices.DeleteFunc(apps, func(a supervisor.AppView) bool {
		return !hasLimit(a.Spec) && !slices.ContainsFunc(a.Instances, func(in supervisor.InstanceView) bool { return hasLimit(in.Spec) })
	})
	s.each(apps, func(a *supervisor.AppView, in supervisor.InstanceView, g *gauge) {
		if g.worker == nil {
			return
		}
		if limit := in.Spec.MaxMemoryRestart; limit > 0 && g.usage.Memory > uint64(limit) {
			s.supervisor.Condemn(a.ID, in.Process, supervisor.ByMemory,
				fmt.Sprintf("it uses %dM, and max_memory_restart is %s", g.usage.Memory>>20, limit))
		}
		loop := g.worker.Report(time.Now()).Loop
		if limit := in.Spec.MaxLoopBlock; limit > 0 && loop != nil && loop.Blocked >= limit.Std() {
			s.supervisor.Condemn(a.ID, in.Process, supervisor.ByBlock,
				fmt.Sprintf("its loop has been stuck for longer than max_loop_block, %s", limit))
		}
	})
	return len(apps) > 0
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
