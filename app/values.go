package app

import (
	"syscall"
	"time"
)

// Duration is a time span. In JSON it is a number of milliseconds.
type Duration time.Duration

// Bytes is a size.
type Bytes int64

// Signal is a Unix signal.
type Signal syscall.Signal

// Cron is a schedule of five or six fields.
type Cron string

// Instances is a count as the user wrote it: empty, "max", or a number, where
// a negative one counts back from the cores.
type Instances string
