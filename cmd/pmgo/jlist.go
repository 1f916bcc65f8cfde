package main

import (
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/internal/jlist"
	pb "github.com/pmgo/pmgo/proto"
)

func newJlist(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "jlist [TARGET...]",
		Short: "Print the list as JSON, in PM2's shape",
		Long: `Print the list as one line of JSON, in PM2's shape.

Each element also has "loop": p50_ms, p99_ms, max_ms, utilization and
blocked_ms, or null when the app does not report. Variables that look secret
are masked unless the app's own env setting declares them; "pmgo env" shows
them all.`,
		ValidArgsFunction: c.completeTargets,
		RunE:              c.printDetails(jlist.Write),
	}
}

func newPrettylist(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "prettylist [TARGET...]",
		Short:             "Print what jlist does, in Node's inspect notation",
		ValidArgsFunction: c.completeTargets,
		RunE:              c.printDetails(jlist.Inspect),
	}
}

func (c *cli) printDetails(write func(io.Writer, *pb.Snapshot) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, targets []string) error {
		// Most of what this allocates is the snapshot, which lives until it ends.
		debug.SetGCPercent(800)
		snapshot, err := c.snapshot(cmd.Context(), &pb.ListRequest{Targets: withoutAll(targets), Details: true})
		if err != nil {
			return err
		}
		return write(c.stdout, snapshot)
	}
}
