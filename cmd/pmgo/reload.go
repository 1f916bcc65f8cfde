package main

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/pmgo/pmgo/proto"
)

func newReload(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "reload TARGET|FILE... [-- ARGS]",
		Aliases:    []string{"startOrReload", "startOrGracefulReload"},
		SuggestFor: []string{"gracefulReload"},
		Short:      "Replace apps' instances one by one, losing no request",
		Long: `Replace apps' instances one by one, losing no request.

The first replacement must be ready and stay up before an old instance is
touched. If it fails, the old instances and settings stay, and the exit status
is 1. An instance that shares no port is stopped and then started. Config files
and flags work as for restart.`,
		Example: `  pmgo reload api
  pmgo reload ecosystem.config.js --env production`,
		ValidArgsFunction: c.completeTargetsAndFiles,
	}
	ch := newLaunch(c, cmd)
	cmd.RunE = ch.run(func(ctx context.Context, words []string) error {
		if err := ch.addArguments(ctx, cmd, words); err != nil {
			return err
		}
		return ch.relaunch(ctx, pb.DaemonClient.Reload)
	})
	return cmd
}
