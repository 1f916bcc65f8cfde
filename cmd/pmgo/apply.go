package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func newApply(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [FILE...]",
		Short: "Reload the apps whose settings a config file changes, and start new ones",
		Long: `Reload the apps whose settings a config file changes, and start new ones.

Other apps are left alone, also those that the file no longer has. A change to
an env_file counts; new code does not, and needs a reload.`,
		Example: "  pmgo apply ecosystem.yaml --dry-run\n  pmgo apply ecosystem.yaml",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change, with secrets hidden")
	ch := newLaunch(c, cmd)
	cmd.RunE = ch.run(func(ctx context.Context, files []string) error {
		if ch.updateEnv {
			return errors.New("cannot use --update-env: apply compares only the file; use `pmgo reload FILE --update-env`")
		}
		if err := ch.addFiles(ctx, files...); err != nil {
			return err
		}
		if *dryRun {
			return ch.preview(ctx)
		}
		if err := ch.relaunch(ctx, pb.DaemonClient.Apply); err != nil {
			return err
		}
		return c.printList(ctx, ch.daemon)
	})
	return cmd
}

// preview prints what apply would do. It starts no daemon.
func (ch *change) preview(ctx context.Context) (err error) {
	show := func(step *pb.Progress) error {
		_, err := fmt.Fprintf(ch.stdout, "%s: %s\n", ui.Clean(step.App), ui.CleanLines(step.Text))
		return err
	}
	if ch.daemon, err = ch.dial(ctx); errors.Is(err, client.ErrNoDaemon) {
		ch.note("No daemon is running, so every app counts as new.")
		for _, spec := range ch.specs {
			if err := show(&pb.Progress{App: spec.Name, Text: "would be started"}); err != nil {
				return err
			}
		}
		return nil
	} else if err != nil {
		return err
	}
	request, err := ch.launchRequest(ctx)
	if err != nil {
		return err
	}
	request.DryRun = true
	stream, err := ch.daemon.Apply(ctx, request)
	if err != nil {
		return err
	}
	return client.Each(stream, show)
}
