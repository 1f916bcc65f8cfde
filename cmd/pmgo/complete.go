package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/pmgo/pmgo/proto"
)

// A shell waits for completions, so a hung daemon must not hold it up.
const completionTimeout = 2 * time.Second

// completeTargets offers the names and namespaces that are not yet on the line.
func (c *cli) completeTargets(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	snapshot, err := c.snapshot(ctx, &pb.ListRequest{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var words []string
	for _, in := range snapshot.Instances {
		words = append(words, in.Name, "all")
		if in.Namespace != "default" {
			words = append(words, in.Namespace)
		}
	}
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool {
		return !strings.HasPrefix(word, prefix) || slices.Contains(args, word)
	}), cobra.ShellCompDirectiveNoFileComp
}

// completeTarget is completeTargets for a verb whose first argument alone is one.
func (c *cli) completeTarget(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.completeTargets(cmd, args, prefix)
}

// completeTargetsAndFiles lets the shell offer files when no app's name fits.
func (c *cli) completeTargetsAndFiles(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words, _ := c.completeTargets(cmd, args, prefix)
	return words, cobra.ShellCompDirectiveDefault
}
