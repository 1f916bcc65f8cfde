package main

import (
	"fmt"
	"io"

	"github.com/pmgo/pmgo/internal/ui"
)

// cli is what every verb shares: the standard streams and the global flags.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// args is the command line, or nil when every verb is wanted whole.
	args []string

	silent, mini, noColor bool
}

// terminal describes c.stdout or c.stderr.
func (c *cli) terminal(w io.Writer) ui.Terminal {
	term := ui.Detect(w)
	term.Color = term.Color && !c.noColor
	return term
}

// warn tells of something that does not fail the command.
func (c *cli) warn(format string, args ...any) { c.tell(ui.Yellow, "warning: ", format, args) }

// done tells what a command has achieved.
func (c *cli) done(format string, args ...any) { c.tell(ui.Green, "✓ ", format, args) }

// note tells what is neither a result nor a problem.
func (c *cli) note(format string, args ...any) { c.tell(ui.Plain, "", format, args) }

func (c *cli) tell(style ui.Style, mark, format string, args []any) {
	if !c.silent {
		fmt.Fprintln(c.stderr, c.terminal(c.stderr).Paint(style, mark)+ui.CleanLines(fmt.Sprintf(format, args...)))
	}
}
