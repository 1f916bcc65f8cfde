package proc

import (
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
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
func (t *Tree) Spawn(c Command) error {
	r := t.reaper
	r.forking.Lock()
	defer r.forking.Unlock()
	setTag(0, t.Tag)
	pid, err := r.forker.fork(c)
	if err != nil {
		return &os.PathError{Op: "run", Path: c.Path, Err: err}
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

func (c Command) fork() (pid int, err error) {
	attr := &syscall.ProcAttr{
		Dir: c.Dir,
		Env: c.Env,
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: c.Credential},
	}
	for _, fd := range c.FDs {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	return syscall.ForkExec(c.Path, c.Args, attr)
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
