package kube

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/netresearch/go-cron"
)

// schedule rewrites cron_restart in Kubernetes' narrower dialect, which has no
// seconds, no 7 for Sunday, no range that wraps around, and none of L, W and #.
func (w *workload) schedule() (schedule, zone string, err error) {
	fields := strings.Fields(string(w.spec.CronRestart))
	if _, name, ok := strings.Cut(fields[0], "TZ="); ok {
		zone, fields = name, fields[1:]
	}
	if strings.HasPrefix(fields[0], "@") {
		return strings.Join(fields, " "), zone, nil
	}
	if len(fields) == 6 {
		w.warn("cron_restart loses its seconds, which a CronJob does not have")
		fields = fields[1:]
	}
	parsed, _ := cron.ParseStandard(strings.Join(fields, " "))
	sets, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return "", "", fmt.Errorf("a CronJob cannot follow the schedule %q; write it without L, W and #", string(w.spec.CronRestart))
	}
	for i, set := range []uint64{sets.Minute, sets.Hour, sets.Dom, sets.Month, sets.Dow} {
		// From the top of a week, a step may land on 7.
		if fields[i] != "*" && (i == 4 || !strings.HasPrefix(fields[i], "*/") || strings.Contains(fields[i], ",")) {
			fields[i] = members(set)
		}
	}
	if fields[2] != "*" && fields[4] != "*" {
		w.warn("a CronJob runs when either the day of the month or the weekday matches, where pmgo needs both")
	}
	return strings.Join(fields, " "), zone, nil
}

// members lists a field's values. The top bit of a set stands for all of them.
func members(set uint64) string {
	if set>>63 == 1 {
		return "*"
	}
	var values []string
	for value := range 60 {
		if set>>value&1 == 1 {
			values = append(values, strconv.Itoa(value))
		}
	}
	return strings.Join(values, ",")
}
