package proc

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
)

// Command is what Spawn runs.
type Command struct {
	Path       string
	Args, Env  []string
	Dir        string
	Credential *syscall.Credential
	// FDs become the child's descriptors from 0 up.
	FDs []int
	// FromThisThread lets the child inherit the caller's seccomp filter.
	FromThisThread bool
}

// Spawn starts the tree's leader in a session of its own.
func (t *Tree) Spawn(c Command) (err error) {
	if c.FromThisThread || len(c.FDs) > descriptor.MaxPassed {
		err = t.fork(c, c.FDs)
	} else {
		err = t.reaper.forker.run(c.FDs, func(fds []int) error { return t.fork(c, fds) })
	}
	if err != nil {
		return &os.PathError{Op: "run", Path: c.Path, Err: err}
	}
	return nil
}

// fork takes the command's descriptors by their numbers in the calling thread.
func (t *Tree) fork(c Command, fds []int) error {
	attr := &syscall.ProcAttr{
		Dir: c.Dir,
		Env: c.Env,
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: c.Credential},
	}
	for _, fd := range fds {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	r := t.reaper
	r.forking.Lock()
	defer r.forking.Unlock()
	if t.LeaderOnly {
		// What the leader forks before it has its own tag must be spared too.
		setTag(0, r.family|leaderOnlyBit)
	} else {
		setTag(0, t.Tag)
	}
	pid, err := syscall.ForkExec(c.Path, c.Args, attr)
	if err != nil {
		return err
	}
	if t.LeaderOnly {
		setTag(pid, r.family|leaderOnlyBit|uint64(pid))
	}
	t.lead(pid)
	select {
	case r.forked <- struct{}{}:
	default:
	}
	return nil
}

// OnSpareThread runs do on a thread that ends with it, so do may change the
// thread for good.
func OnSpareThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- do()
			return
		}
		// The main thread cannot end. Holding it sends the next try elsewhere.
		defer runtime.UnlockOSThread()
		done <- OnSpareThread(do)
	}()
	return <-done
}
