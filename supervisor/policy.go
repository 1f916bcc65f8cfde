package supervisor

import (
	"math"
	"slices"
	"time"

	"github.com/pmgo/pmgo/app"
)

const (
	firstBackoff, maxBackoff = 100 * time.Millisecond, 15 * time.Second
	// backoffMemory is the uptime that resets exp_backoff_restart_delay, as under PM2.
	backoffMemory = 30 * time.Second
)

// history is what the restart policy remembers of an instance.
type history struct {
	// unstable counts runs in a row that were shorter than min_uptime, and brief
	// those shorter than backoffMemory.
	unstable, brief int
}

// judge says what follows a run that ended by itself. The code is -1 after a
// signal; an uptime below zero means that it could not even start. Chance, from
// 0 to 1, keeps instances that crashed together from restarting together.
func (h *history) judge(spec *app.Spec, code int, uptime time.Duration, chance float64) (verdict input, delay time.Duration) {
	if uptime >= backoffMemory {
		h.brief = 0
	}
	h.brief++
	if h.unstable++; uptime >= spec.MinUptime.Std() {
		h.unstable = 0
	}
	switch {
	case !spec.Autorestart && uptime < 0:
		return endedToGiveUp, 0
	case !spec.Autorestart, code >= 0 && slices.Contains(spec.StopExitCodes, code):
		h.unstable = 0
		return endedToFinish, 0
	case spec.MaxRestarts != nil && h.unstable >= *spec.MaxRestarts:
		return endedToGiveUp, 0
	case spec.ExpBackoffDelay > 0:
		return endedToRestart, grow(spec.ExpBackoffDelay.Std(), 1.5, h.brief)
	case spec.RestartDelay > 0:
		return endedToRestart, spec.RestartDelay.Std()
	case h.unstable == 0:
		return endedToRestart, 0
	}
	// Jitter shortens every pause but the first by up to a fifth.
	delay = grow(firstBackoff, 2, h.unstable)
	return endedToRestart, max(firstBackoff, delay-time.Duration(chance*float64(delay/5))).Round(time.Millisecond)
}

// grow returns the nth of a series of pauses, counted from 1.
func grow(first time.Duration, factor float64, n int) time.Duration {
	delay := min(float64(first)*math.Pow(factor, float64(n-1)), float64(max(first, maxBackoff)))
	return time.Duration(delay).Truncate(time.Millisecond)
}
