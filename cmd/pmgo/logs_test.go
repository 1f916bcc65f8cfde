package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/ui"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2027-01-02 10:30:00", "2 days ago": "2026-12-31 12:00:00",
		"11:15": "2027-01-02 11:15:00", "23:00:07": "2027-01-01 23:00:07",
		"2026-05-06": "2026-05-06 00:00:00", "2026-05-06 07:08": "2026-05-06 07:08:00",
		"2026-05-06T07:08:09": "2026-05-06 07:08:09", "2026-05-06T07:08:09.5Z": "2026-05-06 08:08:09",
		"": "", "10": "", "-5m": "", "soon": "", "25:00": "", "2026-02-30": "",
	} {
		at, err := parseSince(text, now)
		if got := at.In(now.Location()).Format(time.DateTime); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestTimestampTakesAFormatButNoTarget(t *testing.T) {
	for line, want := range map[string]string{
		"--timestamp api":       "api ",
		"api --timestamp":       "api ",
		"--timestamp HH:mm api": "api HH:mm",
		"MM --timestamp web":    "MM web ",
	} {
		var o logOptions
		targets := o.takeStamp(strings.Fields(line), strings.Fields(strings.Replace(line, "--timestamp", "", 1)))
		if got := strings.Join(append(targets, o.stamp), " "); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestALogLineKeepsOnlyItsColours(t *testing.T) {
	const line = "\x1b[31mred\x1b]2;title\a \x1b[2Jalert\b"
	for color, want := range map[bool]string{
		true:  "\x1b[31mred \x1b[7malert\x1b[m\uFFFD\x1b[m",
		false: "red alert\uFFFD",
	} {
		if got := tame(ui.Terminal{Color: color}, regexp.MustCompile(colourCodes), line, "alert"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
