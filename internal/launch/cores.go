package launch

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Cores is how many cores apps can use now: the CPU affinity, or the cgroup's
// quota rounded up if that is less.
func Cores() int {
	cores := runtime.NumCPU()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(os.Getpid(), &allowed) == nil {
		cores = allowed.Count()
	}
	return withinQuota(os.DirFS("/"), cores)
}

// withinQuota applies the limit of this process's cgroup and of each above it.
// A container often sees its own cgroup at the root, where the walk ends.
func withinQuota(root fs.FS, cores int) int {
	read := func(dir, name string) string {
		text, _ := fs.ReadFile(root, path.Join(dir, name))
		return string(text)
	}
	for line := range strings.Lines(read("proc/self", "cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for group := range upwards(path.Join("/", fields[2])) {
			if fields[1] == "" {
				cores = capCores(cores, read("sys/fs/cgroup"+group, "cpu.max"))
			} else if slices.Contains(strings.Split(fields[1], ","), "cpu") {
				dir := "sys/fs/cgroup/cpu" + group
				cores = capCores(cores, read(dir, "cpu.cfs_quota_us")+" "+read(dir, "cpu.cfs_period_us"))
			}
		}
	}
	return cores
}

// capCores reads "QUOTA PERIOD", where no limit is spelt "max" or -1.
func capCores(cores int, limit string) int {
	fields := strings.Fields(limit)
	if len(fields) != 2 {
		return cores
	}
	quota, _ := strconv.Atoi(fields[0])
	period, _ := strconv.Atoi(fields[1])
	if quota <= 0 || period <= 0 {
		return cores
	}
	return min(cores, (quota+period-1)/period)
}
