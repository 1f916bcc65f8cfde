package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/internal/doctor"
	"github.com/pmgo/pmgo/internal/ui"
)

func newDoctor(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the daemon, its apps and this host, and say how to mend each problem",
		Long: `Check the daemon and its keeper, their version, the store, disk space, limits,
port sharing, the start at boot, and each app's files.

Doctor changes nothing and starts no daemon. It exits 1 if something is broken
(✗), and 0 if there are only warnings (!).`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := c.home()
			if err != nil {
				return err
			}
			term := c.terminal(c.stdout)
			marks := map[doctor.Verdict]string{
				doctor.Fine:    term.Paint(ui.Green, "✓"),
				doctor.Warning: term.Paint(ui.Yellow, "!"),
				doctor.Broken:  term.Paint(ui.Alarm, "✗"),
			}
			for _, finding := range doctor.Examine(cmd.Context(), dir) {
				fmt.Fprintf(c.stdout, "%s %-12s %s\n", marks[finding.Verdict], finding.Topic, ui.Clean(finding.Text))
				if finding.Remedy != "" {
					fmt.Fprintf(c.stdout, "%14s → %s\n", "", ui.Clean(finding.Remedy))
				}
				if finding.Verdict == doctor.Broken {
					err = exitStatus(1)
				}
			}
			return err
		},
	}
}
