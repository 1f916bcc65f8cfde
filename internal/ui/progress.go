package ui

import (
	"fmt"
	"io"
	"sync"
	"time"

	pb "github.com/pmgo/pmgo/proto"
)

const (
	spinFrames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	spinEvery  = 80 * time.Millisecond
)

// Progress shows the steps of a change. On a live terminal the current step
// shares a line with a spinner, and only outcomes stay; elsewhere every step
// gets a line.
type Progress struct {
	out   io.Writer
	term  Terminal
	began time.Time

	mu    sync.Mutex
	step  string
	timer *time.Timer // nil when no spinner turns
}

// NewProgress starts a display. The caller closes it.
func NewProgress(out io.Writer, term Terminal) *Progress {
	p := &Progress{out: out, term: term, began: time.Now(), step: "waiting"}
	if term.Live {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.timer = time.AfterFunc(spinEvery, p.spin)
	}
	return p
}

// Show adds one step.
func (p *Progress) Show(step *pb.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := CleanLines(step.Text)
	if step.App != "" {
		text = p.term.Paint(Bold, Clean(step.App)) + ": " + text
	}
	switch step.Kind {
	case pb.Progress_STEP:
		if p.term.Live {
			p.step = Clean(text)
			return
		}
	case pb.Progress_DONE:
		text = p.term.Paint(Green, "✓ ") + text
	case pb.Progress_WARNING:
		text = p.term.Paint(Yellow, "warning: ") + text
	case pb.Progress_FAILED:
		text = p.term.Paint(Red, "✗ ") + text
	}
	fmt.Fprint(p.out, p.erase(), text, "\n", Quote(p.term, step.Output))
}

// Close takes the spinner away.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
		fmt.Fprint(p.out, p.erase())
	}
}

func (p *Progress) erase() string {
	if p.term.Live {
		return "\r\x1b[K"
	}
	return ""
}

func (p *Progress) spin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	frames, waited := []rune(spinFrames), time.Since(p.began)
	line := p.term.Paint(Cyan, string(frames[int(waited/spinEvery)%len(frames)])) + " " + p.step
	if waited >= 2*time.Second {
		line += p.term.Paint(Faint, " ("+Span(waited)+")")
	}
	fmt.Fprint(p.out, p.erase(), Truncate(line, p.term.Width-1))
	p.timer.Reset(spinEvery)
}

// Quote sets an app's output apart from pmgo's own words.
func Quote(term Terminal, lines [][]byte) string {
	var out []byte
	for _, line := range lines {
		out = fmt.Appendln(out, term.Paint(Faint, "  │"), Clean(string(line)))
	}
	return string(out)
}
