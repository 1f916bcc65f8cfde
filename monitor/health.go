package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/pmgo/pmgo/app"
)

// On a shared port any worker may answer, so one pass proves little. A streak
// is made of rounds of probes at once, which spread over the workers.
const (
	streakRounds = 12
	streakWidth  = 8
	// A slow check ends its streak early, rather than outlast listen_timeout.
	streakTime      = 2 * time.Second
	streakMinRounds = 3
	starvedPause    = 5 * time.Millisecond
)

// Target is the instance that a Probe checks.
type Target struct {
	// Addresses says where the instance listens.
	Addresses func() []string
	// Dial, if set, connects to a local port. It returns true if the
	// connection reaches this very worker, and no connection if it cannot help.
	Dial func(ctx context.Context, port int) (net.Conn, bool, error)
	// Run runs a shell command as the app, and fails unless it exits 0.
	Run func(ctx context.Context, command string) error
	// Shared reports whether other workers hold the instance's sockets too.
	Shared func() bool
	// Admit, if set, returns once the instance takes its part of what arrives
	// on a shared port.
	Admit func(ctx context.Context)
	// Starved, if set, reports whether the instance has waited for a core, and
	// had none, since the last call.
	Starved func() bool
}

// Health is the outcome of one probe.
type Health struct {
	Err error
	// Failing says that the retries are used up.
	Failing bool
	// Own says that this speaks of the instance alone, not of the whole app.
	Own bool
}

// Probe runs an instance's health check.
type Probe struct {
	check   *app.HealthCheck
	target  Target
	started time.Time
}

// NewProbe returns a Probe for an instance that started at the given time.
func NewProbe(check *app.HealthCheck, target Target, started time.Time) *Probe {
	return &Probe{check: check, target: target, started: started}
}

// Await probes quickly until the instance is healthy. If ctx ends first, it
// returns the last failure.
func (p *Probe) Await(ctx context.Context) error {
	last := errors.New("no probe has finished")
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		own, err := p.once(ctx)
		if !own && p.target.Admit != nil {
			p.target.Admit(ctx)
		}
		if err == nil && !own {
			err = p.streak(ctx)
		}
		if err == nil {
			return nil
		}
		if !over(ctx) {
			last = err
		}
		if !sleep(ctx, pause) {
			return last
		}
	}
}

func (p *Probe) streak(ctx context.Context) (failure error) {
	width := streakWidth
	if p.check.Command != "" {
		width = 2
	}
	results := make(chan error)
	began := time.Now()
	p.starved() // what came before does not matter
	for round := 0; round < streakRounds && failure == nil; {
		if round >= streakMinRounds && time.Since(began) > streakTime {
			break
		}
		for range width {
			go func() {
				_, err := p.once(ctx)
				results <- err
			}()
		}
		for range width {
			if err := <-results; err != nil {
				failure = err
			}
		}
		// Only the others can have answered for an instance that did not run.
		if !p.starved() {
			round++
		} else if !sleep(ctx, starvedPause) {
			return ctx.Err()
		}
	}
	return failure
}

func (p *Probe) starved() bool { return p.target.Starved != nil && p.target.Starved() }

// Watch probes at the check's interval and reports each outcome, until ctx ends.
func (p *Probe) Watch(ctx context.Context, report func(Health)) {
	failures, ownFailures := 0, 0
	for sleep(ctx, p.check.Interval.Std()) {
		own, err := p.once(ctx)
		switch {
		case over(ctx):
			return
		case err == nil:
			failures, ownFailures = 0, 0
		case time.Since(p.started) >= p.check.StartPeriod.Std():
			failures++
			if own {
				ownFailures++
			}
		}
		failing := failures >= p.check.Retries
		// Other workers' failures must not count against this one.
		report(Health{Err: err, Failing: failing, Own: own && (!failing || ownFailures >= p.check.Retries)})
	}
}

// once runs one probe, and reports whether it spoke of this instance alone.
func (p *Probe) once(ctx context.Context) (own bool, err error) {
	timeout := p.check.Timeout.Std()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	shared := p.target.Shared != nil && p.target.Shared()
	var what string
	switch {
	case p.check.HTTP != "":
		what = "GET " + redacted(p.check.HTTP)
		own, err = p.probeHTTP(ctx)
	case p.check.TCP != "":
		what = "connect to " + p.check.TCP
		own, err = p.probeTCP(ctx)
	default:
		what = fmt.Sprintf("%.80q", p.check.Command)
		err = p.target.Run(ctx, p.check.Command)
	}
	if err != nil && over(ctx) {
		err = fmt.Errorf("%s: no answer in %s", what, timeout)
	} else if err != nil {
		err = fmt.Errorf("%s: %.300s", what, err.Error())
	}
	return own || !shared, err
}

// over is true a moment sooner than ctx.Err: a socket's deadline can beat the
// context's own timer.
func over(ctx context.Context) bool {
	deadline, bounded := ctx.Deadline()
	return ctx.Err() != nil || bounded && !time.Now().Before(deadline)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
