package proc

import (
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

// Adopt registers a tree that an earlier daemon started. Its leader is now the
// keeper's child, so its exit arrives through Inherit.
func (r *Reaper) Adopt(tag uint64, pid int, o Options) *Tree {
	t := &Tree{Options: o, Tag: tag, reaper: r, adopted: true}
	r.mu.Lock()
	r.trees[tag] = t
	r.mu.Unlock()
	t.lead(pid)
	return t
}

// Inherit delivers the exits of adopted trees: those that an earlier daemon
// recorded, and those that the keeper reports. Call it after the last Adopt.
func (r *Reaper) Inherit(exits <-chan keeper.Exit, ack func(pid int)) {
	recorded := r.vault.Take(exitPrefix)
	for _, t := range r.adoptedTrees() {
		if item, ok := recorded[exitName(t.Tag)]; ok {
			delete(recorded, exitName(t.Tag))
			status, _ := strconv.Atoi(string(item.Data))
			t.leaderEnded(Status(status))
		}
	}
	for name := range recorded {
		r.vault.Delete(name)
	}
	go func() {
		for exit := range exits {
			if t := r.ledBy(exit.Pid); t != nil && t.adopted {
				r.record(t, Status(exit.Status))
				t.leaderEnded(Status(exit.Status))
			}
			ack(exit.Pid)
		}
		// The keeper has died, and its children have gone to init.
		for _, t := range r.adoptedTrees() {
			go func() {
				for !t.headless.Load() && !awaitExit(t.Pid(), time.Time{}) {
				}
				t.leaderEnded(Unknown)
			}()
		}
	}()
}

func (r *Reaper) adoptedTrees() []*Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	var trees []*Tree
	for _, t := range r.trees {
		if t.adopted {
			trees = append(trees, t)
		}
	}
	return trees
}

// EndSurvivors stops the processes that an earlier daemon of this home started
// and that nobody has adopted, and returns how many there were. After patience
// it kills them.
func (r *Reaper) EndSurvivors(patience time.Duration) int {
	found := r.survivors()
	if len(found) == 0 {
		return 0
	}
	for _, pid := range found {
		_ = unix.Kill(pid, unix.SIGTERM)
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	killAt := time.Now().Add(patience)
	awaitAll(r.survivors, func() *time.Time { return &killAt })
	return len(found)
}

func (r *Reaper) survivors() []int {
	return slices.DeleteFunc(numbersIn("/proc"), func(pid int) bool {
		tag := tagOf(pid)
		// A survivor may have started the CLI that started us.
		if !r.inFamily(tag) || pid == os.Getpid() || pid == os.Getppid() {
			return true
		}
		if tag&leaderOnlyBit != 0 && tag&treeBits != uint64(pid) {
			return true
		}
		// A daemon carries a tag too, and init may not have reaped the last one.
		if stat, err := ReadStat(pid); err != nil || stat.State == 'Z' && stat.Threads <= 1 {
			return true
		}
		r.mu.Lock()
		known := r.trees[tag] != nil
		r.mu.Unlock()
		return known || r.Owner(pid) != nil
	})
}
