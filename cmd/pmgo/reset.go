package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newReset(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "reset TARGET...",
		Short:             "Set restart counters to zero",
		Args:              takes(1, -1),
		ValidArgsFunction: c.completeTargets,
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, targets []string) error {
			if _, err := daemon.Reset(ctx, &pb.Targets{Targets: targets}); err != nil {
				return err
			}
			return c.printList(ctx, daemon)
		}),
	}
}
