package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/ecosystem"
	pb "github.com/pmgo/pmgo/proto"
)

func newStop(c *cli) *cobra.Command {
	return ending(c, pb.DaemonClient.Stop, &cobra.Command{
		Use:   "stop TARGET|FILE...",
		Short: "Stop apps, and keep them in the list",
		Long: `Stop apps, and keep them in the list.

Each instance is drained, then signalled, and killed if it outlasts its
kill_timeout. A stopped app stays stopped until it is started.`,
		Example: "  pmgo stop api\n  pmgo stop ecosystem.config.js --only api,worker",
	})
}

// ending completes stop or delete.
func ending(c *cli, call changeCall, cmd *cobra.Command) *cobra.Command {
	ch := &change{cli: c, flags: ecosystem.SelectionFlags(cmd.Flags())}
	acceptAndIgnore(cmd)
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), c.completeTargetsAndFiles
	cmd.RunE = ch.run(func(ctx context.Context, _ []string) error {
		if err := ch.add(ctx, cmd.Flags().Args()...); err != nil {
			return err
		}
		if err := ch.reach(ctx); err != nil {
			return err
		}
		present, absent, err := ch.listed(ctx)
		if err != nil {
			return err
		}
		// Deploy scripts delete a file's apps before the first start too.
		for _, name := range absent {
			c.warn("%s is not listed, so there is nothing to %s", name, cmd.Name())
		}
		if targets := append(present, ch.targets...); len(targets) > 0 {
			if err := ch.send(ctx, call, &pb.Change{Targets: targets}); err != nil {
				return err
			}
		}
		return c.printList(ctx, ch.daemon)
	})
	return cmd
}
