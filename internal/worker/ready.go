package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/proc"
)

const (
	// A program that neither listens nor idles counts as running after this
	// long. One that is likely a server gets longer.
	busyBoot, busyServerBoot = time.Second, 5 * time.Second
	// On a crowded host a boot may take this many times as long.
	crowding = 4
	// A server that is seen to listen may not be done yet: it may only be
	// testing the port, or have more to open.
	listenSettle = 100 * time.Millisecond
	// A short wait in the middle of a boot should not pass for its end.
	clusterQuiet, nodeQuiet = 50 * time.Millisecond, 20 * time.Millisecond
	firstLook, slowestLook  = time.Millisecond, 50 * time.Millisecond
)

// Expectation is what a worker must show, beyond what its settings ask for.
type Expectation struct {
	// Listens: going idle is not enough.
	Listens bool
	// Addresses are the fixed ones of the worker that it replaces. It must take
	// over those, or as many others.
	Addresses []string
	// Patient lifts the time limit.
	Patient bool
}

// AwaitReady waits for the strongest sign of readiness that the worker has. A
// warning says what it went without.
func (w *Worker) AwaitReady(ctx context.Context, want Expectation) (warning string, err error) {
	warning, err = w.awaitReady(ctx, want)
	if err != nil && !w.tree.Alive() {
		return "", ErrEnded
	}
	// Some frameworks hand the error to the app, which then idles as if all were well.
	if refused := w.ports.Refused(); err == nil && refused != nil && !want.Patient && len(w.Addresses()) == 0 {
		return "", fmt.Errorf("does not listen: %w", refused)
	}
	if err == nil {
		w.admitSoon()
	}
	return warning, err
}

func (w *Worker) awaitReady(ctx context.Context, want Expectation) (warning string, err error) {
	spec := w.job.Spec
	limit := spec.ListenTimeout
	if check := spec.HealthCheck; check != nil {
		limit = max(limit, check.StartPeriod)
		want.Listens = want.Listens || strings.HasPrefix(check.HTTP, "/") && len(spec.Listen) == 0
	}
	within := ctx
	if !want.Patient && limit > 0 {
		var cancel context.CancelFunc
		within, cancel = context.WithTimeout(ctx, limit.Std())
		defer cancel()
	}

	if spec.WaitReady && w.until(within, func() bool { return w.record.Ready }) != nil {
		if w.Observe(w.tree.Members()); ctx.Err() != nil || !w.Listens() || !w.covers(want.Addresses) {
			return "", fmt.Errorf("did not send ready within %s (listen_timeout)", limit)
		}
		warning = fmt.Sprintf("listens, but did not send ready within %s; send it, or drop wait_ready", limit)
		var cancel context.CancelFunc
		within, cancel = context.WithTimeout(ctx, limit.Std())
		defer cancel()
	} else if (!spec.WaitReady || len(want.Addresses) > 0) && w.settle(within, want) != nil {
		if w.owesReady() {
			return "", fmt.Errorf("did not say that it is ready within %s (listen_timeout); a Go app must reach Run, and end each DelayReady", limit)
		}
		return "", fmt.Errorf("did not listen%s within %s (listen_timeout)", w.lacking(want.Addresses), limit)
	}
	w.reconcile()
	w.awaitBeat(ctx)
	if spec.HealthCheck != nil {
		if err := w.probe().Await(within); err != nil {
			return "", fmt.Errorf("did not pass its health check within %s: %w", limit, err)
		}
	}
	return warning, nil
}

// awaitBeat waits for the first turn of a Node server's loop: some go on
// loading after they listen. A list that follows then shows the loop's delay.
func (w *Worker) awaitBeat(ctx context.Context) {
	if !w.job.Spec.WaitReady && !w.Listens() {
		return // settle has waited already
	}
	ctx, cancel := context.WithTimeout(ctx, busyServerBoot)
	defer cancel()
	_ = w.until(ctx, func() bool {
		// Behind a wrapper the agent connects as the app listens, but even its
		// hello needs the loop.
		l := w.reporter()
		return w.record.Beats || !w.record.Agent && (l == nil || l.spoke && l.runtime != "node" || w.job.Program.Kind != launch.Wrapper)
	})
}

// owesReady reports whether a process has promised to say when it is ready,
// and has yet to.
func (w *Worker) owesReady() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.record.Ready && slices.ContainsFunc(w.links, func(l *link) bool { return l.saysReady })
}

func (w *Worker) covers(addresses []string) bool { return len(w.fixed()) >= len(addresses) }

func (w *Worker) lacking(addresses []string) string {
	own := w.fixed()
	lacking := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return slices.Contains(own, address) })
	if len(lacking) == 0 {
		return ""
	}
	return " on " + strings.Join(lacking, " and ")
}

// settle waits until the worker listens or, if it need not, has finished booting.
func (w *Worker) settle(ctx context.Context, want Expectation) error {
	began := time.Now()
	quiet, busy := w.bootLimits()
	needsPort := want.Listens || len(want.Addresses) > 0
	var idle idleness
	var seenAt time.Time
	timer := time.NewTimer(firstLook)
	defer timer.Stop()
	for {
		w.mu.Lock()
		// Node is busy until its loop turns, so there is no need to look before.
		announced, loading, ended, news := len(w.announced) > 0, w.record.Agent && !w.record.Beats, w.ended, w.news()
		w.mu.Unlock()
		switch {
		case ended:
			return ErrEnded
		case announced && w.covers(want.Addresses):
			return nil
		}
		nextLook := timer.C
		if w.owesReady() {
			nextLook = nil
		}
		select {
		case <-news:
			continue
		case <-ctx.Done():
			// Waiting out a crowded host must not turn a slow boot into a failure.
			if errors.Is(ctx.Err(), context.DeadlineExceeded) && nextLook != nil && !needsPort && time.Since(began) >= busy {
				return nil
			}
			return ctx.Err()
		case <-nextLook:
		}

		now := time.Now()
		elapsed := now.Sub(began)
		if loading && elapsed < busy {
			timer.Reset(nodeQuiet / 2)
			continue
		}
		// An early first look decides nothing, so it can do without a walk of /proc.
		pids := []int{w.Pid()}
		if !idle.at.IsZero() || elapsed >= listenSettle {
			pids = w.tree.Members()
		}
		idleFor, isIdle := idle.look(pids, now)
		w.Observe(pids)
		listens := w.Listens() && w.covers(want.Addresses)
		if !listens {
			seenAt = now
		} else if seenAt.IsZero() {
			seenAt = began
		}
		switch {
		case !w.tree.Alive():
		case listens && (isIdle || now.Sub(seenAt) >= listenSettle):
			return nil
		case needsPort:
		case isIdle && idleFor >= quiet, elapsed >= busy && !idle.starved(busy), elapsed >= crowding*busy:
			return nil
		}
		timer.Reset(min(max(elapsed/5, firstLook), slowestLook))
	}
}

// bootLimits say how long the worker must idle, or may stay busy, to count as
// running without a port.
func (w *Worker) bootLimits() (quiet, busy time.Duration) {
	switch program := w.job.Program; {
	case program.Cluster:
		return clusterQuiet, busyServerBoot
	case program.Kind == launch.Node:
		return nodeQuiet, busyServerBoot
	}
	return 0, busyBoot
}

// idleness follows a tree from one look to the next.
type idleness struct {
	pids []int
	cpu  time.Duration
	at   time.Time
	// since is when the tree was first seen asleep, or zero.
	since time.Time
}

// look reports whether the tree has slept since the last look, and for how long in all.
func (i *idleness) look(pids []int, now time.Time) (time.Duration, bool) {
	var cpu time.Duration
	for _, pid := range pids {
		cpu += proc.CPUTime(pid)
	}
	const busyShare = 20 // a twentieth of a core
	slept := !i.since.IsZero() && slices.Equal(pids, i.pids) && (cpu-i.cpu)*busyShare < now.Sub(i.at)
	i.pids, i.cpu, i.at = pids, cpu, now
	switch {
	case len(pids) == 0 || slices.ContainsFunc(pids, func(pid int) bool { return !proc.Asleep(pid) }):
		i.since = time.Time{}
		return 0, false
	case !slept:
		i.since = now
	}
	return now.Sub(i.since), slept
}

// starved reports whether the tree wants a core, and has had less than this much of one.
func (i *idleness) starved(share time.Duration) bool { return i.since.IsZero() && i.cpu < share }
