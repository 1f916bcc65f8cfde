// Package systemd writes, installs and finds pmgo's units, and talks to the
// service manager from inside one.
package systemd

import (
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// Supervised reports whether this process belongs to a Type=notify unit.
func Supervised() bool { return os.Getenv("NOTIFY_SOCKET") != "" }

// Notify tells the service manager, if there is one, of a new state.
func Notify(state string) { _, _ = daemon.SdNotify(false, state) }

// Watchdog returns the unit's WatchdogSec, or zero.
func Watchdog() time.Duration {
	limit, _ := daemon.SdWatchdogEnabled(false)
	return limit
}
