package proc

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// A tag is 29 bits of family, a flag, and 32 bits that tell trees apart.
const (
	treeBits = 1<<32 - 1
	// leaderOnlyBit marks a tag that ends in its leader's pid, and counts for
	// that process alone.
	leaderOnlyBit = 1 << 32
	familyBits    = (1<<29 - 1) << 33
	// taggedBit keeps a tag clear of any limit that a person would set.
	taggedBit = 1 << 62
)

// familyOf hashes what makes a home unique on this machine. The pid namespace
// counts, since a host sees the processes of containers with the same paths.
func familyOf(home string) (uint64, error) {
	var stat unix.Stat_t
	if err := unix.Stat(home, &stat); err != nil {
		return 0, fmt.Errorf("cannot read %q: %w", home, err)
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return 0, fmt.Errorf("cannot watch processes: %w; mount /proc", err)
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, namespace, " ", stat.Dev, " ", stat.Ino, " ", home)
	return taggedBit | hash.Sum64()&familyBits, nil
}

func (r *Reaper) randomTag() uint64 { return r.family | rand.Uint64()&treeBits }

func (r *Reaper) inFamily(tag uint64) bool { return tag&^(treeBits|leaderOnlyBit) == r.family }

// setTag fails only under a finite hard limit; trees are then just sessions.
func setTag(pid int, tag uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: tag, Max: unix.RLIM_INFINITY}, nil)
}

func tagOf(pid int) uint64 {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return limit.Cur
}
