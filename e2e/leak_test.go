package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

type footprint struct{ Descriptors, HeapKB int }

// pipesOf counts each pipe once, as a new keeper briefly holds its stderr twice.
func pipesOf(pid int) int {
	pipes := map[string]bool{}
	fds, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, entry := range fds {
		fd, _ := strconv.Atoi(entry.Name())
		if target := fdTarget(pid, fd); strings.HasPrefix(target, "pipe:") {
			pipes[target] = true
		}
	}
	return len(pipes)
}

func footprintOf(pid int) (f footprint) {
	fds, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	_, rest, _ := strings.Cut(Proc(pid, "status"), "RssAnon:")
	_, _ = fmt.Sscan(rest, &f.HeapKB)
	f.Descriptors = len(fds)
	return f
}

var programGoroutine = regexp.MustCompile(`(?m)^created by (github\.com|google\.golang|main\.|net|time|context|sync)`)

// goroutinesAtDeath counts them in the dump that SIGABRT makes a Go program print.
func goroutinesAtDeath(h *Host, foreground *Process, pid int) int {
	h.T.Helper()
	start := len(foreground.Stderr())
	h.Kill(pid, syscall.SIGABRT)
	h.AwaitGone(pid)
	var dump string
	testenv.Eventually(h.T, "the dump ends with the registers", func() bool {
		dump = foreground.Stderr()[start:]
		return strings.Contains(dump, "\nrip ") || strings.Contains(dump, "\nfault ")
	})
	return len(programGoroutine.FindAllString(dump, -1))
}

func TestCrashRestartsLeakNothing(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	foreground := h.Start("daemon")
	idlePipes := pipesOf(h.KeeperPid())
	h.Write("crash.sh", "#!/bin/sh\necho out; echo err >&2; exit 1\n")
	h.MustRun("start", "crash.sh", "-i", "4", "--listen", Address(FreePort(t)), "--restart-delay", "1", "--no-autostart")
	crash := func(times int) (daemon, keeper footprint) {
		t.Helper()
		restarts := func() (sum int) {
			for _, in := range h.List() {
				sum += in.Restarts()
			}
			return sum
		}
		done := restarts()
		h.Run("start", "crash", "--no-wait")
		for goal := done + times; done < goal; {
			step := min(done+200, goal)
			testenv.Eventually(t, "the app restarts", func() bool { done = restarts(); return done >= step })
		}
		h.MustRun("stop", "crash")
		info := h.Info()
		defer func() {
			if t.Failed() {
				t.Logf("the keeper had %d pipes, and has %d", idlePipes, pipesOf(int(info.KeeperPid)))
			}
		}()
		testenv.Eventually(t, "the keeper lets go of the last workers", func() bool { return pipesOf(int(info.KeeperPid)) == idlePipes })
		return footprintOf(int(info.Pid)), footprintOf(int(info.KeeperPid))
	}

	// Counting goroutines ends a daemon, so an earlier one gives the baseline.
	crash(20)
	goroutines := goroutinesAtDeath(h, foreground, h.DaemonPid())
	daemon, keeper := crash(testenv.Size(100, 1500))
	restarts := testenv.Size(200, 10_000)
	daemonAfter, keeperAfter := crash(restarts)
	goroutinesAfter := goroutinesAtDeath(h, foreground, h.DaemonPid())
	keeperGoroutines := goroutinesAtDeath(h, foreground, h.KeeperPid())
	h.MustRun("kill")
	t.Logf("over %d restarts: daemon %+v to %+v, goroutines %d to %d; keeper %+v to %+v, goroutines %d",
		restarts, daemon, daemonAfter, goroutines, goroutinesAfter, keeper, keeperAfter, keeperGoroutines)

	// A caller's connection may be closing, and a heap swings between collections.
	const slack, slackKB = 4, 2 << 10
	for _, pair := range [][2]footprint{{daemon, daemonAfter}, {keeper, keeperAfter}} {
		if pair[1].Descriptors > pair[0].Descriptors+slack || !Race() && pair[1].HeapKB > pair[0].HeapKB+slackKB {
			t.Errorf("%+v grew to %+v", pair[0], pair[1])
		}
	}
	if goroutines == 0 || goroutinesAfter > goroutines+2*slack || keeperGoroutines > slack {
		t.Error("goroutines pile up")
	}
}
