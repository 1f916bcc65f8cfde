package monit

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

const (
	keptLines     = 5000
	keptLineBytes = 2048
)

type logLine struct {
	id    int32 // -1 when the instance is not known
	style ui.Style
	text  string // clean
}

func splitBatch(batch *pb.LogBatch) []logLine {
	var lines []logLine
	if batch.Missed > 0 {
		lines = append(lines, logLine{-1, ui.Yellow, "… " + ui.Count(int(batch.Missed), "line") + " skipped"})
	}
	style := ui.Green
	if batch.Stderr {
		style = ui.Red
	}
	for line := range bytes.Lines(batch.Text) {
		line = bytes.TrimSuffix(line[:min(len(line), keptLineBytes)], []byte("\n"))
		lines = append(lines, logLine{batch.Id, style, ui.Clean(string(line))})
	}
	return last(lines, keptLines)
}

// logView is the selection's latest lines.
type logView struct {
	lines  []logLine
	search string

	paused bool
	frozen []logLine
	unseen int // lines that arrived during the pause
	back   int // matching lines below the screen
}

func (v *logView) add(lines []logLine, startOver bool) {
	if startOver {
		v.lines = nil
	}
	v.lines = last(append(v.lines, lines...), keptLines)
	v.unseen += len(lines)
}

func (v *logView) pause(on bool) {
	if on != v.paused {
		v.paused, v.frozen, v.unseen, v.back = on, v.lines, 0, 0
	}
}

// scroll goes back in time for a positive number of lines. That pauses.
func (v *logView) scroll(by, height int) {
	if by > 0 {
		v.pause(true)
	}
	if v.paused {
		v.back = max(min(v.back+by, len(v.matching(keptLines))-height), 0)
	}
}

// matching returns at most n lines that the search lets through, newest first.
func (v *logView) matching(n int) []logLine {
	lines := v.lines
	if v.paused {
		lines = v.frozen
	}
	var found []logLine
	for _, line := range slices.Backward(lines) {
		if len(found) == n {
			break
		}
		if v.search == "" || contains(line.text, v.search) {
			found = append(found, line)
		}
	}
	return found
}

func (v *logView) state() string {
	var parts []string
	if v.search != "" {
		parts = append(parts, "/"+v.search)
	}
	if v.paused {
		parts = append(parts, "paused, "+strconv.Itoa(v.unseen)+" new")
	}
	return strings.Join(parts, " · ")
}

// render fills a panel, with long lines wrapped or else cut.
func (v *logView) render(term ui.Terminal, width, height int, wrap bool) []string {
	found := v.matching(v.back + height)
	found = found[min(v.back, len(found)):]
	idWidth := 0
	for _, line := range found {
		if line.id >= 0 {
			idWidth = max(idWidth, len(strconv.Itoa(int(line.id))))
		}
	}
	var out []string
	for _, line := range slices.Backward(found) {
		id := ""
		if line.id >= 0 {
			id = strconv.Itoa(int(line.id))
		}
		pieces := []string{line.text}
		if wrap {
			pieces = strings.Split(ansi.Hardwrap(line.text, width-idWidth-2, true), "\n")
		}
		for _, piece := range pieces {
			out = append(out, term.Paint(line.style, ui.Fit(id, idWidth)+"│")+" "+v.mark(term, piece))
			id = ""
		}
	}
	return last(out, height)
}

// mark highlights the first match.
func (v *logView) mark(term ui.Terminal, text string) string {
	n := len(v.search)
	for i := range text {
		if n > 0 && i+n <= len(text) && strings.EqualFold(text[i:i+n], v.search) {
			return text[:i] + term.Paint(ui.Reverse, text[i:i+n]) + text[i+n:]
		}
	}
	return text
}
