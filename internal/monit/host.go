package monit

import (
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// host is the machine's load.
type host struct {
	cpu               float64 // 0 to 1, over all cores
	memory, installed uint64
}

// readHost gives the CPU load since the last call, and leaves at zero what the
// system does not tell.
func readHost() (now host) {
	if memory, err := mem.VirtualMemory(); err == nil {
		now.memory, now.installed = memory.Total-memory.Available, memory.Total
	}
	if percent, _ := cpu.Percent(0, false); len(percent) > 0 {
		now.cpu = percent[0] / 100
	}
	return now
}
