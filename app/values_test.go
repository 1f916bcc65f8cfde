package app

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

// checkParser takes an empty result to mean that the text is refused.
func checkParser[T any](t *testing.T, parse func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got, err := parse(text); (err != nil) != (want == "") || err == nil && fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestParsers(t *testing.T) {
	checkParser(t, ParseDuration, map[string]string{
		"0": "0ms", "1500": "1500ms", "1e3": "1s", "4_000": "4s", " 5 S ": "5s", "1.5m": "90s", "1h30m": "90m", "2 days": "48h",
		"": "", "s": "", "-1": "", "1h30": "", "5x": "", "1,5s": "", "NaN": "", "Inf": "", "1e30": "",
	})
	checkParser(t, ParseBytes, map[string]string{
		"0": "0", "1024": "1K", "1.5G": "1536M", "400mb": "400M", "2 GiB": "2G", "512Mi": "512M", "10B": "10",
		"": "", "M": "", "-1G": "", "1X": "", "1G1": "", "1,024M": "", "1e30": "",
	})
	checkParser(t, ParseSignal, map[string]string{"SIGTERM": "SIGTERM", "usr2": "SIGUSR2", "9": "SIGKILL", "40": "40", "0": "", "65": "", "SIGNOPE": ""})
	checkParser(t, ParseInstances, map[string]string{"MAX": "max", "0": "max", "-1": "-1", "2.0": "2", "1024": "1024", "1025": "", "1.5": "", "foo": "", "NaN": ""})
}

func TestValuesReadTheirOwnText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, b := Duration(rapid.Int64Range(0, 1e15).Draw(t, "duration")), Bytes(rapid.Int64Range(0, 1e15).Draw(t, "size"))
		if got, err := ParseDuration(d.String()); got != d {
			t.Fatal(d, got, err)
		}
		if got, err := ParseBytes(b.String()); got != b {
			t.Fatal(b, got, err)
		}
	})
}

func TestResolve(t *testing.T) {
	for count, want := range map[Instances]int{"": 1, "max": 8, "-1": 7, "-20": 1, Count(30): 30} {
		if got := count.Resolve(8); got != want {
			t.Errorf("%q: got %d, want %d", count, got, want)
		}
		if follows := count.Resolve(100) != want; count.FollowsCores() != follows {
			t.Errorf("%q: FollowsCores is not %v", count, follows)
		}
	}
}

func TestCron(t *testing.T) {
	from := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for schedule, want := range map[Cron]string{
		"TZ=UTC 30 4 * * *":               "2026-03-02 04:30:00",
		"TZ=UTC */10  *\t* * * *":         "2026-03-01 12:00:10",
		"TZ=UTC 0 0 L * *":                "2026-03-31 00:00:00",
		"TZ=UTC 0 0 * * 7":                "2026-03-08 00:00:00",
		"TZ=UTC 0 0 13 * fri":             "2026-03-13 00:00:00",
		"TZ=UTC @daily":                   "2026-03-02 00:00:00",
		"CRON_TZ=Asia/Tokyo 0 9 * * *":    "2026-03-02 00:00:00",
		"TZ=Europe/Paris 30 2 29 MAR *":   "2026-03-29 01:30:00", // The clocks skip 02:30.
		"TZ=America/New_York 0 0 1 jul *": "2026-07-01 04:00:00",
	} {
		if got := schedule.Next(from).UTC().Format(time.DateTime); got != want {
			t.Errorf("%s: got %s, want %s", schedule, got, want)
		}
	}
}
