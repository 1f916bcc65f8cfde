package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/internal/monit"
)

func newMonit(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "monit",
		Aliases: []string{"dashboard", "dash", "imonit"},
		Short:   "Open the dashboard: charts, events and live logs",
		Long: `Open a full-screen dashboard of the apps, with charts of CPU, memory and loop
delay, events and live logs. Its keys reload, restart, stop and scale; ? lists
them all.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := c.home(); err != nil {
				return err
			}
			term := c.terminal(c.stdout)
			if !term.Live {
				return errors.New("cannot open the dashboard: standard output is not a terminal that can draw it; use `pmgo list --watch` or `pmgo jlist`")
			}
			return monit.Run(cmd.Context(), c.dial, c.stdin, c.stdout, term)
		},
	}
}
