package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/proc"
)

// scratchVar gives the guard's child its folder.
const scratchVar = "PMGO_BENCH_SCRATCH"

// guard runs the benchmark as its child, and is init to whatever that starts:
// daemons that detach stay its descendants. However the child ends, or on a
// signal, it kills them all and removes their files.
func guard(o options) (code int, err error) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	dir, err := os.MkdirTemp("", "pmgo-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	// Installing needs the network, which the child lacks.
	b := &bench{options: o, dir: dir}
	if err := b.prepare(); err != nil {
		return 0, err
	}
	child, err := syscall.ForkExec("/proc/self/exe", append(os.Args, "-pmgo", b.pmgo, "-pm2", b.pm2, "-pebble", b.pebble), &syscall.ProcAttr{
		Env:   append(os.Environ(), scratchVar+"="+dir),
		Files: []uintptr{0, 1, 2},
		Sys:   isolated(),
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start the benchmark in a network namespace: %w; run it as root", err)
	}
	defer killBelow(os.Getpid())
	ended := make(chan syscall.WaitStatus, 1)
	go reap(child, ended)
	select {
	case <-stop:
		return 1, nil
	case status := <-ended:
		if status.Signaled() {
			return 0, fmt.Errorf("the benchmark was ended by %s", unix.SignalName(status.Signal()))
		}
		return status.ExitStatus(), nil
	}
}

func reap(child int, ended chan<- syscall.WaitStatus) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err == syscall.ECHILD:
			return
		case pid == child:
			ended <- status
			child = 0
		}
	}
}

// below lists the descendants of root, parents first, without the caller.
func below(root int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if stat, err := proc.ReadStat(pid); err == nil {
				children[stat.Parent] = append(children[stat.Parent], pid)
			}
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return slices.DeleteFunc(found, func(pid int) bool { return pid == os.Getpid() })
}

// killBelow ends the descendants of root, as a power cut would: all are
// stopped first, so that none reacts to another's death.
func killBelow(root int) {
	for pids := below(root); len(pids) > 0; pids = below(root) {
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range pids {
				_ = syscall.Kill(pid, signal)
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
}
