// Package monitor measures apps from outside: the CPU and memory of their
// process trees, whether their loops turn, and whether they are healthy.
package monitor

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/pmgo/pmgo/internal/proc"
)

const (
	// shortestWindow keeps a CPU figure from resting on a single time slice.
	shortestWindow = 250 * time.Millisecond
	// memoryShelfLife is how long a sleeping process's memory is taken as
	// unchanged; only reclaim and swapping can change it.
	memoryShelfLife = time.Minute
)

// Usage is what a process tree consumes.
type Usage struct {
	// CPU is a percentage of one core.
	CPU float64
	// Memory is the sum of resident sets, in bytes.
	Memory uint64
}

// Meter follows the usage of one process tree. It reads /proc only for
// processes that have run since the last look, so idle apps cost next to
// nothing. One goroutine at a time may use it.
type Meter struct {
	processes map[int]reading
	since     time.Time
	usedSince time.Duration
	cpu       float64
	// still says that the last reading found every process as the one before did.
	still bool
}

type reading struct {
	at            time.Time
	own, children time.Duration
	memory        uint64
}

// NewMeter measures a tree that began at the given time.
func NewMeter(began time.Time) *Meter {
	return &Meter{processes: map[int]reading{}, since: began}
}

// Read returns the memory of these processes, and their CPU use since the
// last reading.
func (m *Meter) Read(pids []int, now time.Time) Usage {
	var used time.Duration
	var memory uint64
	m.still = len(pids) == len(m.processes)
	for _, pid := range pids {
		r, own := m.processes[pid], proc.CPUTime(pid)
		m.still = m.still && own == r.own
		if own != r.own || now.Sub(r.at) > memoryShelfLife {
			r = read(pid, own, now)
			m.processes[pid] = r
		}
		used += r.own + r.children
		memory += r.memory
	}
	if len(m.processes) > len(pids) {
		live := make(map[int]reading, len(pids))
		for _, pid := range pids {
			live[pid] = m.processes[pid]
		}
		m.processes = live
	}
	if window := now.Sub(m.since); window >= shortestWindow {
		// The total falls when a process leaves with nobody to wait for it.
		m.cpu = 100 * max(0, float64(used-m.usedSince)) / float64(window)
		m.since, m.usedSince = now, used
	}
	return Usage{CPU: m.cpu, Memory: memory}
}

// Still reports whether none of the processes has run since before the last
// reading. The tree then has the same members, as a fork takes CPU time.
func (m *Meter) Still() bool {
	for pid, r := range m.processes {
		m.still = m.still && proc.CPUTime(pid) == r.own
	}
	return m.still && len(m.processes) > 0
}

func read(pid int, own time.Duration, now time.Time) reading {
	r := reading{at: now, own: own}
	if stat, err := proc.ReadStat(pid); err == nil {
		r.children = stat.ChildrenCPU
	}
	if info, err := (&process.Process{Pid: int32(pid)}).MemoryInfo(); err == nil {
		r.memory = info.RSS
	}
	return r
}
