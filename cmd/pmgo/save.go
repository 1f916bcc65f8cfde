package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func newSave(c *cli) *cobra.Command {
	request := &pb.SaveRequest{}
	cmd := &cobra.Command{
		Use:     "save",
		Aliases: []string{"dump"},
		Short:   "Keep a copy of the list for resurrect",
		Long: `Keep a copy of the list for resurrect.

A reboot needs no save: every change is stored as it is made, and the next
daemon restores it. An empty list is saved only with --force.`,
		Args: takes(0, 0),
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, _ []string) error {
			saved, err := daemon.Save(ctx, request)
			switch {
			case err != nil:
				return err
			case saved.Apps == 0 && !request.Force:
				c.warn("there are no apps, so the saved list stays as it was; `pmgo save --force` empties it")
			default:
				c.done("saved %s", ui.Count(int(saved.Apps), "app"))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&request.Force, "force", "f", false, "save even an empty list")
	return cmd
}

func newCleardump(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "cleardump",
		Short: "Forget the saved list",
		Args:  takes(0, 0),
		RunE: withDaemon(c.connect, func(ctx context.Context, daemon *client.Client, _ []string) error {
			if _, err := daemon.Save(ctx, &pb.SaveRequest{Clear: true}); err != nil {
				return err
			}
			c.done("forgot the saved list")
			return nil
		}),
	}
}
