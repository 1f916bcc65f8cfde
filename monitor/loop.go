package monitor

import (
	"time"

	"github.com/pmgo/pmgo/internal/wire"
)

// beatSlack is how late a beat may be before the loop counts as blocked.
const beatSlack = 250 * time.Millisecond

// Loop is an event loop's last report, and how long it has been stuck since.
type Loop struct {
	wire.Loop
	Blocked time.Duration
}

// LoopAt judges a loop by its last beat, since a blocked loop cannot report.
// The block began at the latest when the next beat was due.
func LoopAt(now, lastBeat time.Time, report wire.Loop) Loop {
	loop := Loop{Loop: report}
	if overdue := now.Sub(lastBeat) - wire.BeatInterval; overdue > beatSlack {
		loop.Blocked = overdue
	}
	return loop
}

// NextVerdict is the next moment at which a missing beat has just become a
// block. Beats keep to the wall clock, so whoever looks then sees one soonest.
func NextVerdict(now time.Time) time.Time {
	const phase = beatSlack + 20*time.Millisecond
	return now.Add(-phase).Truncate(wire.BeatInterval).Add(wire.BeatInterval + phase)
}
