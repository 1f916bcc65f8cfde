package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/ui"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
)

const colourCodes = `\x1b\[[0-9;:]*m`

// A logPrinter prints batches, with what it has to say of them on stderr.
type logPrinter struct {
	*cli
	console *logs.Console
	// heading follows a file's path above its past lines; if empty, none is printed.
	heading   string
	highlight string

	path   string
	warned map[string]bool
}

func (c *cli) newLogPrinter(style logs.Style) *logPrinter {
	p := &logPrinter{cli: c, console: logs.NewConsole(c.stdout, c.stderr, style), warned: map[string]bool{}}
	term := c.terminal(c.stdout)
	p.console.Colour = term.Color
	if term.Width > 0 && (style == logs.Labelled || style == logs.KeyValue) {
		colours := regexp.MustCompile(colourCodes)
		p.console.Edit = func(line []byte) []byte { return []byte(tame(term, colours, string(line), p.highlight)) }
	}
	return p
}

// tame lets a line keep its colours, and no other hold on the terminal.
func tame(term ui.Terminal, colours *regexp.Regexp, line, highlight string) string {
	var out strings.Builder
	styles := colours.FindAllString(line, -1)
	for i, text := range colours.Split(line, -1) {
		if text = ui.Clean(text); highlight != "" {
			text = strings.ReplaceAll(text, highlight, term.Paint(ui.Reverse, highlight))
		}
		out.WriteString(text)
		if term.Color && i < len(styles) {
			out.WriteString(styles[i])
		}
	}
	if term.Color && len(styles) > 0 {
		out.WriteString("\x1b[m")
	}
	return out.String()
}

func (p *logPrinter) print(batch *pb.LogBatch) error {
	if batch.Warning != "" && !p.warned[batch.Warning] {
		p.warned[batch.Warning] = true
		p.complain(batch.Warning)
	}
	if batch.Missed > 0 {
		p.complain(fmt.Sprintf("skipped %s of %q, as this reader fell behind", ui.Count(int(batch.Missed), "line"), batch.Name))
	}
	if len(batch.Text) > 0 && batch.Path != p.path {
		p.enter(batch.Path)
	}
	chunk := logs.Chunk{ID: int(batch.Id), Name: batch.Name, Stderr: batch.Stderr, Text: batch.Text, Records: batch.Records}
	if batch.Time != 0 {
		chunk.Time = time.UnixMilli(batch.Time)
	}
	return p.console.Print(chunk)
}

// complain is heard even with --silent, since lines are missing.
func (p *logPrinter) complain(text string) {
	p.console.EndLine()
	fmt.Fprintln(p.stderr, p.terminal(p.stderr).Paint(ui.Yellow, "warning:"), ui.Clean(text))
}

// enter sets a file's past lines, or for no path the live ones, apart.
func (p *logPrinter) enter(path string) {
	first := p.path == ""
	if p.path = path; p.heading == "" || p.silent {
		return
	}
	if !first {
		p.console.EndLine()
		fmt.Fprintln(p.stderr)
	}
	if path != "" {
		fmt.Fprintln(p.stderr, p.terminal(p.stderr).Paint(ui.Faint, ui.Clean(path)+p.heading))
	}
}

// printEvent writes PM2's process_event record. It may be called beside print.
func (p *logPrinter) printEvent(event *pb.Event) error {
	if event.Kind == "notice" {
		return nil
	}
	record, _ := json.Marshal(map[string]any{
		"timestamp": time.UnixMilli(event.Time).UTC().Format(isoTime), "type": "process_event",
		"status": event.Kind, "app_name": event.App, "process_id": event.Id,
	})
	return p.console.Print(logs.Chunk{Text: append(record, '\n'), Records: true, ID: -1})
}
