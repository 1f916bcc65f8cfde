package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newFlush(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "flush [TARGET...]",
		Short: "Empty log files",
		Long: `Empty the targets' log files, and remove the files rotated out of them. With no
target, do so for every app and for pmgo's own log.`,
		ValidArgsFunction: c.completeTargets,
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, targets []string) error {
			if _, err := daemon.Flush(ctx, &pb.Targets{Targets: withoutAll(targets)}); err != nil {
				return err
			}
			c.done("emptied the logs")
			return nil
		}),
	}
}

func newReloadLogs(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "reloadLogs",
		Short: "Reopen log files that have been moved away",
		Args:  takes(0, 0),
		// logrotate calls this whether or not pmgo runs.
		RunE: c.ifRunning(func(ctx context.Context, daemon *client.Client, _ []string) error {
			if _, err := daemon.ReopenLogs(ctx, &pb.Empty{}); err != nil {
				return err
			}
			c.done("reopened the logs")
			return nil
		}, c.onlyNote("No daemon is running, so no log is open.")),
	}
}
