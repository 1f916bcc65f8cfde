package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/pmgo/pmgo/e2e"
	"github.com/pmgo/pmgo/internal/proc"
)

// pss is the memory of some processes in MB, with each shared page divided
// among all that map it.
func pss(pids ...int) (megabytes float64) {
	for _, pid := range pids {
		_, rest, _ := strings.Cut(e2e.Proc(pid, "smaps_rollup"), "\nPss:")
		var kilobytes float64
		_, _ = fmt.Sscan(rest, &kilobytes)
		megabytes += kilobytes * 1024 / 1e6
	}
	return megabytes
}

// cpuTime includes helpers that have come and gone.
func cpuTime(pids ...int) (used time.Duration) {
	for _, pid := range pids {
		stat, _ := proc.ReadStat(pid)
		used += proc.CPUTime(pid) + stat.ChildrenCPU
	}
	return used
}

// cpuMeter returns a function that gives the processes' share of one core from now until then.
func cpuMeter(pids ...int) func() float64 {
	before, began := cpuTime(pids...), time.Now()
	return func() float64 { return (cpuTime(pids...) - before).Seconds() / time.Since(began).Seconds() }
}
