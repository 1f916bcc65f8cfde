package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/ui"
	"github.com/pmgo/pmgo/supervisor"
)

// feedWatchdog speaks only after the supervisor has, so that a hang shows.
func (d *daemon) feedWatchdog() {
	if d.Link.Heartbeat() <= 0 {
		return
	}
	ticks := time.Tick(d.Link.Heartbeat())
	for {
		news := d.store.News()
		apps, _ := d.supervisor.View(nil)
		d.Link.Alive(summary(apps))
		select {
		case <-ticks:
		case <-news:
			// One line for a burst of events.
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// summary reads "2 apps: 4 online, 1 stopped".
func summary(apps []supervisor.AppView) string {
	if len(apps) == 0 {
		return "no apps"
	}
	counts := map[string]int{}
	for _, a := range apps {
		for _, in := range a.Instances {
			counts[in.Status]++
		}
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		if part := fmt.Sprint(counts[status], " ", status); status == "online" {
			parts = slices.Insert(parts, 0, part)
		} else {
			parts = append(parts, part)
		}
	}
	return ui.Count(len(apps), "app") + ": " + strings.Join(parts, ", ")
}
