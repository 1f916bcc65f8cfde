package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/pmgo/pmgo/proto"
)

func newScale(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "scale NAME N|+N|-N",
		Short: "Set, raise or lower an app's number of instances",
		Long: `Set, raise or lower an app's number of instances.

New instances are ready when the command returns. Shrinking drains and removes
the highest indexes, so instance 0 stays. As under PM2, 0 deletes the app.`,
		Example: "  pmgo scale api 4\n  pmgo scale api +2\n  pmgo scale api -1",
		// The flag parser would refuse -1.
		DisableFlagParsing: true,
		ValidArgsFunction:  c.completeTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmd.Flags().Parse(negativeLast(args)); err != nil {
				return usageError(cmd, err)
			}
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			args = cmd.Flags().Args()
			if err := takes(2, 2)(cmd, args); err != nil {
				return err
			}
			count, err := strconv.ParseInt(args[1], 10, 32)
			if err != nil {
				return fmt.Errorf("cannot scale %q to %q; give a number of instances, such as 4, +2 or -1", args[0], args[1])
			}
			daemon, err := c.connect(cmd.Context())
			if err != nil {
				return err
			}
			defer daemon.Close()
			stream, err := daemon.Scale(cmd.Context(), &pb.ScaleRequest{
				Target:    args[0],
				Instances: new(int32(count)),
				Relative:  strings.ContainsAny(args[1], "+-"),
			})
			if err != nil {
				return err
			}
			if err := c.follow(stream); err != nil {
				return err
			}
			return c.printList(cmd.Context(), daemon)
		},
	}
}

// negativeLast moves a negative number behind "--", where it is no flag.
func negativeLast(args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool {
		return len(arg) > 1 && arg[0] == '-' && arg[1] >= '0' && arg[1] <= '9'
	})
	if i < 0 || slices.Contains(args, "--") {
		return args
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}
