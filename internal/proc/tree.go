package proc

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killPatience bounds the wait after SIGKILL, which a process stuck in the
// kernel does not obey.
const killPatience = 5 * time.Second

// Options describe a tree.
type Options struct {
	// UID is the user that the leader runs as.
	UID int
	// LeaderOnly lets the leader's children outlive it.
	LeaderOnly bool
	// Gone is called once, from its own goroutine, when the whole tree has
	// ended. It gets the leader's status.
	Gone func(Status)
}

// Tree is a leader and all that descends from it.
type Tree struct {
	Options
	Tag uint64

	reaper *Reaper
	pid    atomic.Int64
	// headless: the leader has ended.
	headless atomic.Bool
	// stopping: the rest may finish in their own time after the leader.
	stopping atomic.Bool
	// killedAt is when Kill was first called.
	killedAt atomic.Pointer[time.Time]
	adopted  bool
}

// NewTree reserves a tag. Call Spawn next, and Forget in the end.
func (r *Reaper) NewTree(o Options) *Tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := &Tree{Options: o, reaper: r, Tag: r.randomTag()}
	for r.trees[t.Tag] != nil {
		t.Tag = r.randomTag()
	}
	r.trees[t.Tag] = t
	return t
}

func (t *Tree) lead(pid int) {
	t.pid.Store(int64(pid))
	t.reaper.mu.Lock()
	defer t.reaper.mu.Unlock()
	t.reaper.sessions[pid] = t
}

// Forget drops the tree and its recorded exit.
func (t *Tree) Forget() {
	r := t.reaper
	r.vault.Delete(exitName(t.Tag))
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.trees, t.Tag)
	if r.sessions[t.Pid()] == t {
		delete(r.sessions, t.Pid())
	}
}

// Pid is the leader's.
func (t *Tree) Pid() int { return int(t.pid.Load()) }

// Members lists the tree's processes, as of a moment after the call began.
func (t *Tree) Members() []int { return t.reaper.Census()[t.Tag] }

// Alive reports whether the leader has a thread that is not ending. A process
// can sleep on its way out, and must not then pass for one that idles.
func (t *Tree) Alive() bool {
	return !t.headless.Load() && slices.ContainsFunc(numbersIn(procPath(t.Pid(), "/task")), func(thread int) bool {
		stat, err := readThreadStat(t.Pid(), thread)
		return err == nil && !stat.Exiting
	})
}

// Signal sends sig to the leader alone.
func (t *Tree) Signal(sig syscall.Signal) error {
	if t.headless.Load() || t.Pid() < 2 {
		return os.ErrProcessDone
	}
	return unix.Kill(t.Pid(), sig)
}

// ExpectExit says that a stop is under way: when the leader ends, the rest of
// the tree is waited for instead of killed.
func (t *Tree) ExpectExit() { t.stopping.Store(true) }

// Stop sends sig to the whole tree, and wakes what is suspended.
func (t *Tree) Stop(sig syscall.Signal) {
	t.ExpectExit()
	t.signalAll(sig, unix.SIGCONT)
}

// Kill ends the whole tree.
func (t *Tree) Kill() {
	now := time.Now()
	t.killedAt.CompareAndSwap(nil, &now)
	t.signalAll(unix.SIGKILL)
}

func (t *Tree) signalAll(signals ...syscall.Signal) {
	// The group as a whole, since that also reaches a child in mid-fork.
	group := !t.LeaderOnly && !t.headless.Load() && t.Pid() > 1
	var targets []int
	if group {
		targets = append(targets, -t.Pid())
	}
	for _, pid := range t.Members() {
		if pgid, err := unix.Getpgid(pid); err == nil && (!group || pgid != t.Pid()) {
			targets = append(targets, pid)
		}
	}
	for _, sig := range signals {
		for _, pid := range targets {
			_ = unix.Kill(pid, sig)
		}
	}
}

func (t *Tree) leaderEnded(status Status) {
	if t.headless.Swap(true) {
		return
	}
	if !t.stopping.Load() {
		now := time.Now()
		t.killedAt.CompareAndSwap(nil, &now)
	}
	go func() {
		awaitAll(t.Members, t.killedAt.Load)
		t.Gone(status)
	}()
}

// awaitAll returns once list holds no live process. From the time that killAt
// gives, if it gives one, it kills what it finds.
func awaitAll(list func() []int, killAt func() *time.Time) {
	// Zombies stay listed until their parent reaps them.
	dead := map[int]bool{}
	for {
		var live []int
		for _, pid := range list() {
			if !dead[pid] {
				live = append(live, pid)
			}
		}
		if len(live) == 0 {
			return
		}
		deadline := time.Now().Add(killPatience)
		if at := killAt(); at != nil {
			if time.Now().Before(*at) {
				deadline = *at
			} else {
				for _, pid := range live {
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
			if time.Since(*at) > killPatience {
				return
			}
		}
		for _, pid := range live {
			if dead[pid] = awaitExit(pid, deadline); !dead[pid] {
				break
			}
		}
	}
}

// awaitExit waits in Go's poller for a process that need not be our child.
func awaitExit(pid int, deadline time.Time) (ended bool) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return true
		}
		// Out of descriptors, or a sandbox that forbids the call.
		time.Sleep(20 * time.Millisecond)
		return false
	}
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	conn, err := file.SyscallConn()
	if err != nil || file.SetReadDeadline(deadline) != nil {
		return false
	}
	return conn.Read(func(fd uintptr) bool {
		for {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return n > 0
			}
		}
	}) == nil
}
