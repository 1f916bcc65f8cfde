package ui

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clean makes one line of text that cannot control a terminal. Escape
// sequences go, and other control characters and broken UTF-8 become visible.
func Clean(text string) string {
	if printableASCII(text) {
		return text
	}
	text = strings.ToValidUTF8(strings.TrimRight(text, "\r\n"), "\uFFFD")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\r':
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return '\uFFFD'
		}
		return r
	}, strings.ReplaceAll(ansi.Strip(text), "\t", "    "))
}

// CleanLines is Clean for text whose line breaks should stay.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

// Width counts the columns that text takes, styles aside.
func Width(text string) int {
	if printableASCII(text) {
		return len(text)
	}
	return ansi.StringWidth(text)
}

// Truncate cuts text to a width, and marks the cut.
func Truncate(text string, width int) string {
	if len(text) <= width {
		return text
	}
	return ansi.Truncate(text, max(width, 0), "…")
}

// Fit cuts or pads text to exactly a width.
func Fit(text string, width int) string {
	text = Truncate(text, width)
	return text + spaces(width-Width(text))
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func printableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}
