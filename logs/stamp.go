package logs

import (
	"bytes"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// maxLayout bounds a date format, and with it what a line can grow by.
const maxLayout = 200

// A Layout writes and reads times in the notation of log_date_format.
type Layout []token

// A token is a field such as "YYYY", or else literal text.
type token struct {
	text  string
	field bool
}

// fields lists the longer spelling of each field first.
const fields = "YYYY YY MMMM MMM MM M DD D dddd ddd dd d HH H hh h mm m ss s SSS A a ZZ Z X x"

// ParseLayout compiles a format such as "YYYY-MM-DD [at] HH:mm".
func ParseLayout(format string) Layout {
	var l Layout
	for format = format[:min(len(format), maxLayout)]; format != ""; {
		_, size := utf8.DecodeRuneInString(format)
		t := token{text: format[:size]}
		if end := strings.IndexByte(format, ']'); format[0] == '[' && end > 0 {
			t, size = token{text: format[1:end]}, end+1
		}
		for field := range strings.FieldsSeq(fields) {
			if strings.HasPrefix(format, field) {
				t, size = token{text: field, field: true}, len(field)
				break
			}
		}
		l, format = append(l, t), format[size:]
	}
	return l
}

// goLayout spells a field for package time, if that has it.
func goLayout(field string) string {
	switch field {
	case "YYYY":
		return "2006"
	case "YY":
		return "06"
	case "MMMM":
		return "January"
	case "MMM":
		return "Jan"
	case "MM":
		return "01"
	case "M":
		return "1"
	case "DD":
		return "02"
	case "D":
		return "2"
	case "dddd":
		return "Monday"
	case "ddd":
		return "Mon"
	case "HH":
		return "15"
	case "hh":
		return "03"
	case "h":
		return "3"
	case "mm":
		return "04"
	case "m":
		return "4"
	case "ss":
		return "05"
	case "s":
		return "5"
	case "A":
		return "PM"
	case "a":
		return "pm"
	case "ZZ":
		return "-0700"
	case "Z":
		return "-07:00"
	}
	return ""
}

// Append writes t in its own zone.
func (l Layout) Append(b []byte, t time.Time) []byte {
	for _, tok := range l {
		if !tok.field {
			b = append(b, tok.text...)
			continue
		}
		switch tok.text {
		case "dd":
			b = append(b, t.Weekday().String()[:2]...)
		case "d":
			b = strconv.AppendInt(b, int64(t.Weekday()), 10)
		case "H":
			b = strconv.AppendInt(b, int64(t.Hour()), 10)
		case "SSS":
			ms := t.Nanosecond() / 1e6
			b = append(b, byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10))
		case "X":
			b = strconv.AppendInt(b, t.Unix(), 10)
		case "x":
			b = strconv.AppendInt(b, t.UnixMilli(), 10)
		default:
			b = t.AppendFormat(b, goLayout(tok.text))
		}
	}
	return b
}

// read returns the last instant that the stamp at the start of text may stand
// for: a stamp in seconds covers its whole second. It needs a full date.
func (l Layout) read(text []byte) (time.Time, bool) {
	var layout, value []byte
	var fraction time.Duration
	span := 24 * time.Hour
	for _, tok := range l {
		size := tok.width(text)
		if size < 0 {
			return time.Time{}, false
		}
		word := text[:size]
		text = text[size:]
		if !tok.field {
			continue
		}
		span = min(span, tok.span())
		switch n, _ := strconv.ParseInt(string(word), 10, 64); tok.text {
		case "X":
			return time.Unix(n+1, -1), true
		case "x":
			return time.UnixMilli(n + 1).Add(-1), true
		case "SSS":
			fraction = time.Duration(n) * time.Millisecond
		case "d", "dd":
		case "H":
			layout, value = append(layout, "15 "...), append(append(value, word...), ' ')
		default:
			layout, value = append(append(layout, goLayout(tok.text)...), ' '), append(append(value, word...), ' ')
		}
	}
	t, err := time.ParseInLocation(string(layout), string(value), time.Local)
	return t.Add(fraction + span - 1), err == nil && t.Year() > 0
}

// width measures the token at the start of text, or returns -1.
func (t token) width(text []byte) int {
	if !t.field {
		if bytes.HasPrefix(text, []byte(t.text)) {
			return len(t.text)
		}
		return -1
	}
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzADFJMNOPSTW"
	set, most := digits, 2
	switch t.text {
	case "YYYY", "SSS", "d":
		most = len(t.text)
	case "X", "x":
		most = 13
	case "MMMM", "dddd":
		set, most = letters, len("September")
	case "MMM", "ddd", "dd", "A", "a":
		set, most = letters, max(len(t.text), 2)
	case "Z", "ZZ":
		set, most = "+-:"+digits, len(goLayout(t.text))
	}
	text = text[:min(most, len(text))]
	if n := len(text) - len(bytes.TrimLeft(text, set)); n > 0 {
		return n
	}
	return -1
}

func (t token) span() time.Duration {
	switch t.text[0] {
	case 'S':
		return time.Millisecond
	case 's':
		return time.Second
	case 'm':
		return time.Minute
	case 'H', 'h':
		return time.Hour
	}
	return 24 * time.Hour
}
