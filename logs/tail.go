package logs

import "bytes"

const (
	tailLines = 20
	tailWidth = 1000
)

// A tail keeps the start of each of the last lines, to explain a failure.
type tail struct {
	lines [][]byte
	// open is the stream that has yet to finish the last line.
	open *stream
}

func (t *tail) add(s *stream, text []byte) {
	if len(text) == 0 {
		return
	}
	start := len(text) - 1
	for n := 0; n < tailLines && start >= 0; n++ {
		start = bytes.LastIndexByte(text[:start], '\n')
	}
	continues := t.open == s && start < 0
	for line := range bytes.Lines(text[start+1:]) {
		if !continues {
			t.newLine()
		}
		continues = false
		last := &t.lines[len(t.lines)-1]
		line = bytes.TrimSuffix(line, []byte{'\n'})
		*last = append(*last, line[:min(len(line), tailWidth-len(*last))]...)
	}
	if t.open = nil; unfinished(text) {
		t.open = s
	}
}

func (t *tail) newLine() {
	var spare []byte
	if len(t.lines) == tailLines {
		spare = t.lines[0][:0]
		t.lines = t.lines[:copy(t.lines, t.lines[1:])]
	}
	t.lines = append(t.lines, spare)
}

func (t *tail) copy() [][]byte {
	var lines [][]byte
	for _, line := range t.lines {
		lines = append(lines, bytes.Clone(line))
	}
	return lines
}
