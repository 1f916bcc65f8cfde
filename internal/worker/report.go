package worker

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/wire"
	"github.com/pmgo/pmgo/monitor"
)

const (
	// reconnectPatience is how long an agent may take to find a new daemon.
	reconnectPatience = time.Second
	// These bound what an app can make the daemon hold.
	maxLinks, maxMetrics, maxActions, maxAddresses = 256, 512, 64, 256
)

// said is what the app has told the daemon. Worker.mu guards it.
type said struct {
	links []*link
	// announced are the addresses that it says it listens on, and observed
	// those that it was seen to.
	announced, observed []string

	lastBeat    time.Time
	loop        wire.Loop
	heap        uint64
	connections int
	metrics     map[string]wire.Metric

	// actions maps to who offers each: a link, or nil for the IPC channel.
	actions  map[string]*link
	calls    []*call
	lastCall uint64
}

// Report is what a worker says about itself.
type Report struct {
	// Loop is nil when it does not report.
	Loop             *monitor.Loop
	Heap             uint64
	Connections      int
	Runtime, Version string
}

// Report returns the latest figures.
func (w *Worker) Report(now time.Time) Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := Report{Heap: w.heap, Connections: w.connections}
	if !w.lastBeat.IsZero() {
		r.Loop = new(monitor.LoopAt(now, w.lastBeat, w.loop))
	}
	if l := w.reporter(); l != nil {
		r.Runtime, r.Version = l.runtime, l.version
	}
	return r
}

// Custom returns the app's own metrics and actions.
func (w *Worker) Custom() (metrics map[string]wire.Metric, actions []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.metrics), slices.Sorted(maps.Keys(w.actions))
}

// reporter is the link that speaks for the worker. The caller holds w.mu.
func (w *Worker) reporter() *link {
	if len(w.links) == 0 {
		return nil
	}
	return w.links[max(0, slices.IndexFunc(w.links, func(l *link) bool { return l.listens }))]
}

func (w *Worker) join(l *link) bool {
	w.attached.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || len(w.links) == maxLinks {
		return false
	}
	w.links = append(w.links, l)
	return true
}

// leave forgets what a process said, as the tree may well outlive it.
func (w *Worker) leave(l *link) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reporter() == l {
		w.lastBeat, w.heap, w.connections = time.Time{}, 0, 0
		w.note(&w.record.Beats, false)
	}
	w.links = slices.DeleteFunc(w.links, func(other *link) bool { return other == l })
	maps.DeleteFunc(w.actions, func(_ string, offerer *link) bool { return offerer == l })
	if l.drains {
		w.note(&w.record.Drains, slices.ContainsFunc(w.links, func(l *link) bool { return l.drains }))
	}
	w.wake()
}

// note changes a fact in the record. The caller holds w.mu.
func (w *Worker) note(fact *bool, value bool) {
	if *fact != value {
		*fact = value
		w.save()
		w.wake()
	}
}

// hear takes a message from a link, or with none from the IPC channel.
func (w *Worker) hear(l *link, m wire.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if l != nil {
		l.spoke = true
	}
	switch m.Type {
	case wire.Beat:
		if l == w.reporter() && m.Loop != nil {
			w.lastBeat, w.loop, w.heap, w.connections = time.Now(), *m.Loop, m.HeapBytes, m.Connections
			w.note(&w.record.Beats, true)
		}
		return
	case wire.Hello:
		l.runtime, l.version, l.saysReady = m.Runtime, m.Version, m.SaysReady
		w.tellAdmitted(l)
	case wire.Listening:
		w.hearListening(l, m)
	case wire.Ready:
		w.note(&w.record.Ready, true)
	case wire.StopSignal:
		if signal, err := app.ParseSignal(m.Name); err == nil && l == w.reporter() && signal != w.record.StopSignal {
			w.record.StopSignal = signal
			w.save()
		}
	case wire.Metrics:
		for name, metric := range m.Metrics {
			put(&w.metrics, maxMetrics, name, metric)
		}
	case wire.Action:
		put(&w.actions, maxActions, m.Name, l)
	case wire.Reply:
		w.hearReply(m)
	case wire.Drained:
		l.drained = l.askedToDrain
	}
	w.wake()
}

func (w *Worker) hearListening(l *link, m wire.Message) {
	// Apps say "[::]:3000" or "0.0.0.0:3000" for what pmgo spells ":3000".
	if at, err := netip.ParseAddrPort(m.Address); err == nil && at.Addr().IsUnspecified() {
		m.Address = ":" + strconv.Itoa(int(at.Port()))
	}
	if !slices.Contains(w.announced, m.Address) && len(w.announced) < maxAddresses {
		w.announced = append(w.announced, m.Address)
		if w.record.NodeCluster && len(w.ports.Held()) == 0 {
			w.job.Notice("binds " + m.Address + " by itself, so a reload interrupts it; set share: bind")
		}
	}
	if w.note(&w.record.Listens, true); l == nil {
		return
	}
	l.listens = true
	w.ports.Delivered()
	w.checkHold(m.Address)
	if m.Drains {
		l.drains = true
		w.note(&w.record.Drains, true)
	}
}

// put sets an entry, unless it is a new one past the limit.
func put[V any](m *map[string]V, limit int, name string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	if _, known := (*m)[name]; known || len(*m) < limit {
		(*m)[name] = value
	}
}
