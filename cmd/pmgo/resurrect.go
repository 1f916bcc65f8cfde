package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newResurrect(c *cli) *cobra.Command {
	request := &pb.ResurrectRequest{}
	cmd := &cobra.Command{
		Use:   "resurrect",
		Short: "Bring back the saved list, or the one that kill set aside",
		Long: `Bring back the last saved list or, without one, the list that kill set aside.

Apps that are already listed are left alone, and stopped apps stay stopped.`,
		Args: takes(0, 0),
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, _ []string) error {
			stream, err := daemon.Resurrect(ctx, request)
			if err != nil {
				return err
			}
			if err := c.follow(stream); err != nil {
				return err
			}
			return c.printList(ctx, daemon)
		}),
	}
	cmd.Flags().BoolVar(&request.Last, "last", false, "prefer the list that kill set aside to the saved one")
	return cmd
}
