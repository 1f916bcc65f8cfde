package main

import (
	"github.com/spf13/cobra"

	pb "github.com/pmgo/pmgo/proto"
)

func newDelete(c *cli) *cobra.Command {
	return ending(c, pb.DaemonClient.Delete, &cobra.Command{
		Use:        "delete TARGET|FILE...",
		Aliases:    []string{"del"},
		SuggestFor: []string{"rm", "remove"},
		Short:      "Stop apps and take them off the list; their logs stay",
		Example:    "  pmgo delete api\n  pmgo delete all",
	})
}
