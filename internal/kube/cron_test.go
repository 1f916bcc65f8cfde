package kube

import (
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
)

func TestSchedule(t *testing.T) {
	for _, c := range []struct{ given, want, warning string }{
		{"*/5 * * * *", "*/5 * * * *", ""},
		{"0 3 * * 7", "0 3 * * 0", ""},
		{"0 3 * * 5-7", "0 3 * * 0,5,6", ""},
		{"0 3 ? JAN 6,7", "0 3 * 1 0,6", ""},
		{"0 22-1 * * FRI-MON", "0 0,1,22,23 * * 0,1,5,6", ""},
		{"@daily", "@daily", ""},
		{"TZ=UTC 30 0 3 * * *", "0 3 * * *", "loses its seconds"},
		{"0 3 13 * 5", "0 3 13 * 5", "either"},
		{"0 3 L * *", "", ""},
		{"0 3 * * 5#2", "", ""},
	} {
		var warnings string
		w := workload{spec: &app.Spec{CronRestart: app.Cron(c.given)}}
		w.Warn = func(_ string, args ...any) { warnings += args[1].(string) }
		got, _, err := w.schedule()
		if got != c.want || (err != nil) != (c.want == "") || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%q became %q, with the error %v and the warnings %q", c.given, got, err, warnings)
		}
	}
}
