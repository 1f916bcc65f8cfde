package ui

import (
	"strconv"
	"time"
)

// None stands for a figure that does not exist, as opposed to zero.
const None = "-"

// Mask stands for a value that looks secret.
const Mask = "********"

// Bytes writes a size in powers of 1024, as config files do: 48.2M.
func Bytes(n uint64) string {
	if n < 1024 {
		return strconv.FormatUint(n, 10) + "B"
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 999.5 {
		size, units = size/1024, units[1:]
	}
	return short(size) + units[:1]
}

// Percent writes 12.5 as 12.5%.
func Percent(p float64) string { return short(p) + "%" }

// Millis writes a delay given in milliseconds: 0.4ms, 120ms, 3.0s.
func Millis(ms float64) string {
	if ms >= 999.5 {
		return short(ms/1000) + "s"
	}
	return short(ms) + "ms"
}

// Span writes a length of time in its largest fitting unit: 45s, 12m, 30h, 9d.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := day, "d"
	switch {
	case d < 2*time.Minute:
		unit, name = time.Second, "s"
	case d < 2*time.Hour:
		unit, name = time.Minute, "m"
	case d < 2*day:
		unit, name = time.Hour, "h"
	}
	return strconv.FormatInt(int64(max(d, 0)/unit), 10) + name
}

// Count writes a number with its noun: 1 app, 2 apps.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// short keeps one decimal below 100.
func short(v float64) string {
	if v >= 99.95 {
		return strconv.FormatInt(int64(v+0.5), 10)
	}
	tenths := int64(max(v, 0)*10 + 0.5)
	return strconv.FormatInt(tenths/10, 10) + "." + strconv.FormatInt(tenths%10, 10)
}
