package proc

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Under a crowd of callers, walks begin this many times their length apart.
const censusSpacing, maxCensusPause = 8, 50 * time.Millisecond

// census lets callers that ask at the same time share one walk of /proc, so
// that stopping a thousand trees does not take a thousand walks.
type census struct {
	callers atomic.Int32

	mu      sync.Mutex
	began   time.Time
	took    time.Duration
	members map[uint64][]int
}

// Census lists the processes of every tree by tag, as of a moment after the
// call began. The result is shared: do not change it.
func (r *Reaper) Census() map[uint64][]int {
	asked := time.Now()
	c := &r.census
	c.callers.Add(1)
	defer c.callers.Add(-1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.After(asked) {
		return c.members
	}
	// Callers that keep coming would else have it take a whole core.
	if c.callers.Load() > 1 {
		time.Sleep(min(time.Until(c.began.Add(censusSpacing*c.took)), maxCensusPause))
	}
	c.began = time.Now()
	members := make(map[uint64][]int, len(c.members))
	for _, pid := range numbersIn("/proc") {
		if t := r.Owner(pid); t != nil {
			members[t.Tag] = append(members[t.Tag], pid)
		}
	}
	c.members, c.took = members, time.Since(c.began)
	return members
}

// Owner returns the tree that a process belongs to, or nil.
func (r *Reaper) Owner(pid int) *Tree {
	if t := r.ledBy(pid); t != nil {
		return t
	}
	session, err := unix.Getsid(pid)
	// Kernel threads have no session. Our own tag is that of the last fork.
	if err != nil || session == 0 || pid == os.Getpid() {
		return nil
	}
	r.mu.Lock()
	t := r.sessions[session]
	r.mu.Unlock()
	// A leader that has ended awaits a foreign parent, or its pid has been reused.
	if t != nil && pid != session && !t.LeaderOnly {
		return t
	}

	tag := tagOf(pid)
	if !r.inFamily(tag) {
		return nil
	}
	r.mu.Lock()
	t = r.trees[tag]
	r.mu.Unlock()
	// Anybody can read a tag and set it, so it takes more to join a tree.
	if t == nil || t.LeaderOnly || !runsAs(pid, t.UID) && !descendsFromUs(pid) {
		return nil
	}
	return t
}

func runsAs(pid, uid int) bool {
	var stat unix.Stat_t
	// The entries of a process that is not dumpable belong to root, but its
	// folder keeps its user.
	return unix.Stat(procPath(pid, ""), &stat) == nil && int(stat.Uid) == uid
}

// descendsFromUs counts the keeper too, which inherits a dead daemon's children.
func descendsFromUs(pid int) bool {
	for pid > 1 {
		stat, err := ReadStat(pid)
		if err != nil {
			return false
		}
		if pid = stat.Parent; pid == os.Getpid() || pid > 1 && pid == os.Getppid() {
			return true
		}
	}
	return false
}

// numbersIn lists a folder's numeric names.
func numbersIn(dir string) []int {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	names, _ := file.Readdirnames(0)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
