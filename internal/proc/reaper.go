// Package proc starts, finds, signals and waits for process trees.
//
// A tree is its leader's session, plus every process that carries the tree's
// tag. The tag sits in RLIMIT_LOCKS, which Linux has not enforced since 2.4:
// children inherit it through setsid, a cleared environment and a change of
// user, and one system call reads it. That tracks a tree without root or
// cgroups, and lets a daemon recognise what a dead one left behind.
package proc

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

const exitPrefix = "exit/"

// Reaper is the only waiter for the process's children, orphans included, so
// nothing else in the process may use os/exec.
type Reaper struct {
	vault keeper.Vault
	// family is the part that all tags of one home share.
	family uint64
	// forking is held from a fork until the child is registered.
	forking sync.Mutex
	forker  *forker
	forked  chan struct{}
	census  census

	mu       sync.Mutex
	trees    map[uint64]*Tree
	sessions map[int]*Tree
}

// NewReaper makes this process a subreaper and starts waiting for children.
func NewReaper(home string, vault keeper.Vault) (*Reaper, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	family, err := familyOf(home)
	if err != nil {
		return nil, err
	}
	forker, err := newForker()
	if err != nil {
		return nil, err
	}
	r := &Reaper{
		forker:   forker,
		vault:    vault,
		family:   family,
		forked:   make(chan struct{}, 1),
		trees:    map[uint64]*Tree{},
		sessions: map[int]*Tree{},
	}
	go r.reap()
	return r, nil
}

func (r *Reaper) reap() {
	for {
		pid, status, err := peekExit()
		if errors.Is(err, unix.ECHILD) {
			<-r.forked
		}
		if err != nil {
			continue
		}
		t := r.ledBy(pid)
		if t == nil {
			// It may have died before Spawn could register it.
			r.forking.Lock()
			t = r.ledBy(pid)
			r.forking.Unlock()
		}
		if t != nil {
			r.record(t, status)
		}
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
		if t != nil {
			t.leaderEnded(status)
		}
	}
}

// ledBy returns the tree whose live leader is pid.
func (r *Reaper) ledBy(pid int) *Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.sessions[pid]; t != nil && !t.headless.Load() {
		return t
	}
	return nil
}

// record keeps a status for the next daemon, before its other copy is dropped.
func (r *Reaper) record(t *Tree, status Status) {
	r.vault.Put(exitName(t.Tag), []byte(strconv.Itoa(int(status))))
}

func exitName(tag uint64) string { return exitPrefix + strconv.FormatUint(tag, 10) }

// peekExit waits for a child to end, and leaves it a zombie.
func peekExit() (int, Status, error) {
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		return 0, 0, err
	}
	// unix.Siginfo hides the union; this is its SIGCHLD member on 64-bit Linux.
	child := (*struct {
		_                [4]int32
		pid, uid, status int32
	})(unsafe.Pointer(&info))
	const exited = 1 // CLD_EXITED
	if info.Code == exited {
		return int(child.pid), Status(child.status << 8), nil
	}
	return int(child.pid), Status(child.status), nil
}
