package app

import (
	"fmt"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// Cron is a schedule of five fields, or six with seconds first. It is in local
// time unless it starts with TZ=Zone or CRON_TZ=Zone. When both the day of the
// month and the weekday are given, both must match, as under PM2.
type Cron string

// Next returns the first time on the schedule after t, or the zero time if
// there is none.
func (c Cron) Next(t time.Time) time.Time {
	schedule, err := c.parse()
	if err != nil {
		return time.Time{}
	}
	return schedule.Next(t)
}

func (c Cron) parse() (cron.Schedule, error) {
	// The 29th of February falls on a given weekday once in 28 years, or in
	// 40 across a century.
	const searchYears = 40
	return cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended).
		WithMaxSearchYears(searchYears).
		Parse(strings.Join(strings.Fields(string(c)), " "))
}

func (c Cron) check() error {
	if c == "" {
		return nil
	}
	schedule, err := c.parse()
	if err != nil {
		return fmt.Errorf(`%q is not a schedule: %w; write it like "30 4 * * *" (minute, hour, day, month, weekday)`, string(c), err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return fmt.Errorf("%q never comes; check its day and month", string(c))
	}
	return nil
}
