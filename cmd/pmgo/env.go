package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func newEnv(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "env TARGET",
		Short: "Print an instance's environment, secrets included",
		Long: `Print an instance's environment as "KEY: value" lines, secrets included.
A target with several instances stands for the first.`,
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			snapshot, err := c.snapshot(cmd.Context(), &pb.ListRequest{Targets: args, Details: true})
			if err != nil {
				return err
			}
			if len(snapshot.Instances) == 0 {
				return fmt.Errorf("cannot show the environment of %q: it has no instance; see `pmgo list`", args[0])
			}
			var out strings.Builder
			for _, entry := range slices.Sorted(slices.Values(snapshot.Instances[0].Env)) {
				fmt.Fprintln(&out, strings.Replace(entry, "=", ": ", 1))
			}
			text := out.String()
			if c.terminal(c.stdout).Width > 0 {
				text = ui.CleanLines(text)
			}
			_, err = io.WriteString(c.stdout, text)
			return err
		},
	}
}
