package logs

import (
	"bytes"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"
)

// Style is how a Console prints lines.
type Style int

// The styles. Plain keeps each line's stream; the others print to stdout.
const (
	// Plain is the app's own bytes.
	Plain Style = iota
	// Labelled is "0|name     | text".
	Labelled
	// JSON is one record a line.
	JSON
	// KeyValue is PM2's --format: "timestamp=… app=a id=0 type=out message=text".
	KeyValue
)

const labelWidth = 10

// A Console prints the lines of many origins without mixing them. Its fields
// may be set before the first Print.
type Console struct {
	// Colour paints the labels: green for stdout, red for stderr.
	Colour bool
	// Stamp puts each chunk's time before its lines.
	Stamp Layout
	// Edit may change a line, given without its newline, before it is printed.
	Edit func(line []byte) []byte

	style   Style
	mu      sync.Mutex
	outputs [2]output
	frame   frame
	buf     []byte
}

type output struct {
	io.Writer
	// open is the origin whose line is unfinished.
	open *Origin
}

// NewConsole returns a Console that prints in the given style.
func NewConsole(stdout, stderr io.Writer, style Style) *Console {
	return &Console{style: style, outputs: [2]output{{Writer: stdout}, {Writer: stderr}}}
}

// Print writes a chunk's text.
func (c *Console) Print(chunk Chunk) error {
	if len(chunk.Text) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buf = c.buf[:0]
	out := &c.outputs[0]
	if chunk.Stderr && c.style == Plain {
		out = &c.outputs[1]
	}
	switch {
	case c.style != KeyValue:
		c.add(out, chunk, "")
	case !chunk.Records:
		c.add(out, chunk, keyValueStamp(chunk.Time))
	default:
		for line := range bytes.Lines(chunk.Text) {
			chunk.Text = line
			message, stamp := unwrap(chunk)
			c.add(out, message, stamp)
		}
	}
	_, err := out.Write(c.buf)
	return err
}

// add appends a chunk's lines to c.buf. The stamp is for KeyValue.
func (c *Console) add(out *output, chunk Chunk, stamp string) {
	b := c.buf
	continues := out.open != nil && *out.open == chunk.Origin
	if out.open != nil && !continues {
		b = append(b, '\n')
	}
	wrap := c.style == JSON && !chunk.Records
	c.setFrame(chunk, wrap, stamp)
	for line := range bytes.Lines(chunk.Text) {
		if !continues {
			b = append(b, c.frame.head...)
		}
		continues = false
		line, whole := bytes.CutSuffix(line, []byte{'\n'})
		if c.Edit != nil {
			line = c.Edit(line)
		}
		if wrap {
			b = appendEscaped(b, line)
		} else {
			b = append(b, line...)
		}
		if whole || wrap {
			b = append(b, c.frame.end...)
		}
	}
	if out.open = nil; unfinished(b) {
		out.open = new(chunk.Origin)
	}
	c.buf = b
}

// EndLine finishes an unfinished line, so that something else can be printed.
func (c *Console) EndLine() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.outputs {
		if out := &c.outputs[i]; out.open != nil {
			out.open = nil
			_, _ = out.Write([]byte{'\n'})
		}
	}
}

func (c *Console) setFrame(chunk Chunk, wrap bool, stamp string) {
	if c.frame.set(wrap, nil, chunk.Origin, chunk.Time); c.style == JSON {
		return
	}
	head := c.frame.head
	if c.style == KeyValue {
		c.frame.head = appendKeys(head, chunk.Origin, stamp)
		return
	}
	if c.Stamp != nil && !chunk.Time.IsZero() {
		head = append(c.Stamp.Append(head, chunk.Time), ' ')
	}
	if c.style == Labelled {
		head = c.appendLabel(head, chunk.Origin)
	}
	c.frame.head = head
}

func (c *Console) appendLabel(b []byte, o Origin) []byte {
	if c.Colour && o.Stderr {
		b = append(b, "\x1b[31m"...)
	} else if c.Colour {
		b = append(b, "\x1b[32m"...)
	}
	start := len(b)
	if o.ID >= 0 {
		b = append(strconv.AppendInt(b, int64(o.ID), 10), '|')
	}
	b = append(b, o.Name...)
	for width := utf8.RuneCount(b[start:]); width < labelWidth; width++ {
		b = append(b, ' ')
	}
	b = append(b, " | "...)
	if c.Colour {
		b = append(b, "\x1b[0m"...)
	}
	return b
}
