package logs

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pmgo/pmgo/app"
)

const (
	timeFormat = "YYYY-MM-DDTHH:mm:ss"
	isoLayout  = "2006-01-02T15:04:05.000Z"
	recordHead = `{"message":"`
	stampKey   = `","timestamp":"`
)

// Format says how lines are written to a file.
type Format struct {
	// Date is a log_date_format, or empty.
	Date string `json:"date,omitempty"`
	JSON bool   `json:"json,omitempty"`
}

// FormatOf returns the format that an app's settings ask for.
func FormatOf(spec *app.Spec) Format {
	f := Format{Date: spec.LogDateFormat, JSON: spec.LogType == "json"}
	if spec.Time {
		f.Date = timeFormat
	}
	return f
}

// Dated reports whether each line says when it was written, with the date.
func (f Format) Dated() bool {
	layout := ParseLayout(f.Date)
	// A format that lacks a field reads back as another day, or as the morning.
	sample := time.Date(2020, time.December, 30, 23, 59, 59, 0, time.Local)
	read, ok := layout.read(layout.Append(nil, sample))
	return ok && !read.Before(sample) || f.JSON && layout == nil
}

// stampReader returns a function that tells when a line was written.
func (f Format) stampReader() func(line []byte) (time.Time, bool) {
	layout := ParseLayout(f.Date)
	for i, t := range layout {
		if f.JSON {
			layout[i].text = string(appendEscaped(nil, []byte(t.text)))
		}
	}
	return func(line []byte) (time.Time, bool) {
		if f.JSON {
			_, line, _ = bytes.Cut(line, []byte(stampKey))
		}
		if layout != nil {
			return layout.read(line)
		}
		t, err := time.Parse(isoLayout, string(line[:min(len(line), len(isoLayout))]))
		return t.Add(time.Millisecond - 1), err == nil
	}
}

// A frame is what surrounds each line of one batch.
type frame struct {
	json bool
	head []byte
	// end finishes a line that has no newline of its own.
	end []byte
}

// set reuses the frame's memory for lines written at now.
func (f *frame) set(json bool, layout Layout, o Origin, now time.Time) {
	f.json, f.head, f.end = json, f.head[:0], f.end[:0]
	if !json {
		if layout != nil {
			f.head = append(layout.Append(f.head, now), ": "...)
		}
		f.end = append(f.end, '\n')
		return
	}
	f.end = append(f.end, stampKey...)
	if layout != nil {
		f.head = layout.Append(f.head, now)
		f.end = appendEscaped(f.end, f.head)
	} else if !now.IsZero() {
		f.end = now.UTC().AppendFormat(f.end, isoLayout)
	}
	f.head = append(f.head[:0], recordHead...)
	kind := "out"
	if o.Stderr {
		kind = "err"
	}
	f.end = append(append(append(f.end, `","type":"`...), kind...), `","process_id":`...)
	f.end = append(strconv.AppendInt(f.end, int64(o.ID), 10), `,"app_name":"`...)
	f.end = append(appendEscaped(f.end, []byte(o.Name)), "\"}\n"...)
}

// append frames the lines of text that fit in limit bytes, and at least one. It
// returns how much of text it used. A last line with no newline is left open.
func (f *frame) append(out, text []byte, limit int) (_ []byte, used int) {
	limit += len(out)
	for used < len(text) {
		line := text[used:]
		newline := bytes.IndexByte(line, '\n')
		if newline >= 0 {
			line = line[:newline+1]
		}
		before := len(out)
		out = append(out, f.head...)
		if !f.json {
			out = append(out, line...)
		} else if out = appendEscaped(out, line); newline >= 0 {
			out = append(out, f.end...)
		}
		if len(out) > limit && used > 0 {
			return out[:before], used
		}
		used += len(line)
	}
	return out, used
}

// appendEscaped writes the inside of a JSON string. JSON cannot hold a byte
// that is not UTF-8, so that becomes the character with the same number.
func appendEscaped(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	done := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		} else if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, done = append(out, text[done:i]...), i+1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		case '\t':
			out = append(out, `\t`...)
		default:
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(out, text[done:]...)
}

// wholeLines returns text up to and including its last newline.
func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

// wholeRunes leaves out a character whose last bytes have yet to come.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i > 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

func unfinished(text []byte) bool { return len(text) > 0 && text[len(text)-1] != '\n' }

func countLines(text []byte) uint64 { return uint64(bytes.Count(text, []byte{'\n'})) }
