package monit

import (
	"fmt"
	"os"

	"github.com/shirou/gopsutil/v3/mem"
)

// host is the machine's load.
type host struct {
	cpu               float64 // 0 to 1, over all cores
	memory, installed uint64
}

// hostMeter remembers the CPU counters from one reading to the next.
type hostMeter struct{ busy, total uint64 }

// read leaves at zero what the system does not tell.
func (h *hostMeter) read() (now host) {
	if memory, err := mem.VirtualMemory(); err == nil {
		now.memory, now.installed = memory.Total-memory.Available, memory.Total
	}
	// Importing gopsutil's cpu package would read this file at every start of pmgo.
	stat, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, wait, irq, softirq, steal uint64
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &wait, &irq, &softirq, &steal); err != nil {
		return now
	}
	busy := user + nice + system + irq + softirq + steal
	total := busy + idle + wait
	if total > h.total && busy >= h.busy {
		now.cpu = min(float64(busy-h.busy)/float64(total-h.total), 1)
	}
	h.busy, h.total = busy, total
	return now
}
