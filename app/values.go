package app

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Duration is a time span. In JSON it is a number of milliseconds.
type Duration time.Duration

// ParseDuration reads a bare number as milliseconds, and spans such as "5s",
// "1.5 min" and "1h30m".
func ParseDuration(text string) (Duration, error) {
	var total float64
	for rest, first := strings.TrimSpace(text), true; first || rest != ""; first = false {
		number, unit, tail := cutQuantity(rest)
		scale := timeUnit(unit)
		if unit == "" && first && tail == "" {
			scale = time.Millisecond
		}
		total += number * float64(scale)
		if scale == 0 || !(total < math.MaxInt64/4) {
			return 0, fmt.Errorf("%q is not a duration; write milliseconds, or add a unit as in 500ms, 5s, 2m or 1h", text)
		}
		rest = tail
	}
	return Duration(math.Round(total)), nil
}

func timeUnit(name string) time.Duration {
	switch name {
	case "ms", "msec", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}

// cutQuantity takes a number and its unit, in lower case, off the front of
// text. The number is NaN when there is none.
func cutQuantity(text string) (number float64, unit, rest string) {
	if whole, err := strconv.ParseFloat(text, 64); err == nil && whole >= 0 {
		return whole, "", ""
	}
	rest = strings.TrimLeft(text, "0123456789._")
	number, err := strconv.ParseFloat(text[:len(text)-len(rest)], 64)
	if err != nil {
		number = math.NaN()
	}
	text = strings.ToLower(strings.TrimSpace(rest))
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyz")
	return number, text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// Std converts to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String uses the largest unit that divides the span.
func (d Duration) String() string {
	for _, unit := range []string{"h", "m", "s"} {
		if scale := timeUnit(unit); d != 0 && d.Std()%scale == 0 {
			return strconv.FormatInt(int64(d.Std()/scale), 10) + unit
		}
	}
	return d.milliseconds() + "ms"
}

func (d Duration) milliseconds() string {
	return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', -1, 64)
}

// MarshalJSON writes milliseconds.
func (d Duration) MarshalJSON() ([]byte, error) { return []byte(d.milliseconds()), nil }

// UnmarshalJSON reads what ParseDuration does.
func (d *Duration) UnmarshalJSON(data []byte) error { return unmarshal(data, d, ParseDuration) }

// Bytes is a size.
type Bytes int64

const sizeUnits = "KMGT"

// ParseBytes reads a bare number as bytes, and sizes such as "512M", "1.5G"
// and "400 MiB". Every unit is a power of 1024, as under PM2.
func ParseBytes(text string) (Bytes, error) {
	size, unit, rest := cutQuantity(strings.TrimSpace(text))
	unit = strings.TrimSuffix(strings.ToUpper(unit), "B")
	if unit != "" {
		if power := strings.IndexByte(sizeUnits, unit[0]); power >= 0 {
			size = math.Ldexp(size, 10*(power+1))
			unit = strings.TrimPrefix(unit[1:], "I")
		}
	}
	if unit != "" || rest != "" || !(size < 1<<53) {
		return 0, fmt.Errorf("%q is not a size; write bytes, or add a unit as in 300K, 500M or 1.5G", text)
	}
	return Bytes(size), nil
}

// String uses the largest unit that divides the size.
func (b Bytes) String() string {
	unit := ""
	for power := 0; power < len(sizeUnits) && b != 0 && b%1024 == 0; power++ {
		b, unit = b/1024, sizeUnits[power:power+1]
	}
	return strconv.FormatInt(int64(b), 10) + unit
}

// UnmarshalJSON reads what ParseBytes does.
func (b *Bytes) UnmarshalJSON(data []byte) error { return unmarshal(data, b, ParseBytes) }

// Signal is a Unix signal. In JSON it is a name.
type Signal syscall.Signal

const maxSignal = 64

// ParseSignal reads "SIGTERM", "term" or "15".
func ParseSignal(text string) (Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	number, err := strconv.Atoi(name)
	if err != nil {
		number = int(unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")))
	}
	if number < 1 || number > maxSignal {
		return 0, fmt.Errorf("%q is not a signal; write a name such as SIGTERM or SIGUSR2, or its number", text)
	}
	return Signal(number), nil
}

// String gives the signal's name, or its number if it has none.
func (s Signal) String() string {
	if name := unix.SignalName(syscall.Signal(s)); name != "" {
		return name
	}
	return strconv.Itoa(int(s))
}

// MarshalJSON writes the name.
func (s Signal) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// UnmarshalJSON reads what ParseSignal does.
func (s *Signal) UnmarshalJSON(data []byte) error { return unmarshal(data, s, ParseSignal) }

// Instances is a count as the user wrote it: empty, "max", or a number, where
// a negative one counts back from the cores.
type Instances string

// PerCore asks for one instance on each core.
const PerCore Instances = "max"

// Count returns a fixed number of instances.
func Count(n int) Instances { return Instances(strconv.Itoa(n)) }

// ParseInstances reads a count. Zero means PerCore, as under PM2.
func ParseInstances(text string) (Instances, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "" || word == string(PerCore) {
		return Instances(word), nil
	}
	n, err := strconv.ParseFloat(word, 64)
	switch {
	case err != nil || n != math.Trunc(n):
		return "", fmt.Errorf("%q is not a count; write a whole number, max, or -1 to spare a core", text)
	case math.Abs(n) > MaxInstances:
		return "", fmt.Errorf("%s is over the limit of 1,024 instances for one app; ask for fewer", word)
	case n == 0:
		return PerCore, nil
	}
	return Count(int(n)), nil
}

// FollowsCores reports whether the count depends on the machine.
func (i Instances) FollowsCores() bool { return i == PerCore || strings.HasPrefix(string(i), "-") }

// Resolve returns how many instances to run on so many cores.
func (i Instances) Resolve(cores int) int {
	if i == "" {
		return 1
	}
	n, _ := strconv.Atoi(string(i)) // PerCore reads as zero.
	if n <= 0 {
		n += cores
	}
	return min(max(n, 1), MaxInstances)
}

// UnmarshalJSON reads what ParseInstances does.
func (i *Instances) UnmarshalJSON(data []byte) error { return unmarshal(data, i, ParseInstances) }

// unmarshal hands a JSON number or string to parse.
func unmarshal[T any](data []byte, into *T, parse func(string) (T, error)) (err error) {
	text := string(data)
	if text == "null" {
		return nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	*into, err = parse(text)
	return err
}
