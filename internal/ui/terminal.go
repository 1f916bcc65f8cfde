// Package ui draws for people: colours, tables, progress and short figures.
// Text that comes from apps or users goes through Clean on its way to a screen.
package ui

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Style is a list of SGR parameters. Only the terminal's own palette is used,
// so the result suits light and dark themes alike.
type Style string

// The styles in use.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Reverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
	Alarm   Style = "1;31"
)

// Terminal describes where output goes. The zero value is a file or a pipe.
type Terminal struct {
	// Live is true when lines can be redrawn.
	Live  bool
	Color bool
	// Width is zero when there is no limit.
	Width, Height int
}

// Detect looks at a writer and at NO_COLOR and TERM.
func Detect(w io.Writer) Terminal {
	file, ok := w.(*os.File)
	if !ok {
		return Terminal{}
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return Terminal{}
	}
	if width == 0 {
		width, height = 80, 24
	}
	live := os.Getenv("TERM") != "dumb"
	return Terminal{Live: live, Color: live && os.Getenv("NO_COLOR") == "", Width: width, Height: height}
}

// Paint styles the text, if the terminal takes colour.
func (t Terminal) Paint(style Style, text string) string {
	if !t.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[m"
}

// Redraw returns what replaces the screen with as many lines of text as fit.
func Redraw(t Terminal, text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if room := max(t.Height-2, 1); len(lines) > room+1 {
		lines = append(lines[:room], t.Paint(Faint, "… "+Count(len(lines)-room, "more line")))
	}
	return "\x1b[H" + strings.Join(lines, "\x1b[K\n") + "\x1b[K\n\x1b[J"
}
