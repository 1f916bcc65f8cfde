package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newPing(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "ping",
		Short: "Start the daemon if need be, and check that it answers",
		Long: `Start the daemon if need be, and check that its supervisor answers.

Scripts use ping to bring the daemon up. To check without starting one, use
"pmgo doctor".`,
		Args: takes(0, 0),
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, _ []string) error {
			_, err := daemon.Ping(ctx, &pb.Empty{})
			if err == nil && !c.silent {
				fmt.Fprintln(c.stdout, "{ msg: 'pong' }")
			}
			return err
		}),
	}
}
