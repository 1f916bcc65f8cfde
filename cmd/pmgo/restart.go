package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/pmgo/pmgo/proto"
)

func newRestart(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restart TARGET|FILE... [-- ARGS]",
		Aliases: []string{"startOrRestart"},
		Short:   "Stop apps and start them again",
		Long: `Stop apps and start them again.

A config file is applied whole, and its missing apps are started. Flags change
an app's settings for good; the value null brings back the default.`,
		Example: `  pmgo restart api
  pmgo restart api --update-env
  pmgo restart api --max-memory-restart 1G
  pmgo restart ecosystem.config.js --env production`,
		ValidArgsFunction: c.completeTargetsAndFiles,
	}
	ch := newLaunch(c, cmd)
	cmd.RunE = ch.run(func(ctx context.Context, words []string) error {
		if err := ch.addArguments(ctx, cmd, words); err != nil {
			return err
		}
		if err := ch.relaunch(ctx, pb.DaemonClient.Restart); err != nil {
			return err
		}
		return c.printList(ctx, ch.daemon)
	})
	return cmd
}

// addArguments needs a target, except under a startOr… name, which takes
// config files alone.
func (ch *change) addArguments(ctx context.Context, cmd *cobra.Command, words []string) error {
	if strings.HasPrefix(cmd.CalledAs(), "startOr") {
		return ch.addFiles(ctx, words...)
	}
	if err := takes(1, -1)(cmd, words); err != nil {
		return err
	}
	return ch.add(ctx, words...)
}
