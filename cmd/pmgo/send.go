package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newSend(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "send TARGET LINE...",
		Short:             "Write a line to an app's standard input",
		Args:              takes(2, -1),
		ValidArgsFunction: c.completeTarget,
		RunE: withDaemon(c.dial, func(ctx context.Context, daemon *client.Client, args []string) error {
			line := strings.Join(args[1:], " ") + "\n"
			_, err := daemon.Input(ctx, &pb.InputRequest{Targets: args[:1], Data: []byte(line)})
			return err
		}),
	}
}

func newSendSignal(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "sendSignal SIGNAL TARGET...",
		Short:   "Send a signal to each instance's main process",
		Example: "  pmgo sendSignal SIGUSR2 api",
		Args:    takes(2, -1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return strings.Fields("SIGHUP SIGINT SIGQUIT SIGKILL SIGUSR1 SIGUSR2 SIGTERM"), cobra.ShellCompDirectiveNoFileComp
			}
			return c.completeTargets(cmd, args, prefix)
		},
		RunE: withDaemon(c.dial, func(ctx context.Context, daemon *client.Client, args []string) error {
			signal, err := app.ParseSignal(args[0])
			if err != nil {
				return fmt.Errorf("cannot send a signal: %w", err)
			}
			if _, err := daemon.Signal(ctx, &pb.SignalRequest{Targets: args[1:], Signal: int32(signal)}); err != nil {
				return err
			}
			c.done("sent %s to %s", args[0], strings.Join(args[1:], ", "))
			return nil
		}),
	}
}
