package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

func newPid(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "pid [TARGET]",
		Short:             "Print each instance's process id, or 0 if it is stopped",
		Args:              takes(0, 1),
		ValidArgsFunction: c.completeTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			pids, err := c.lookUp(cmd.Context(), args, func(in *pb.Instance) int { return int(in.Pid) })
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(c.stdout, strings.Join(pids, "\n"))
			return err
		},
	}
}

func newID(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:               "id TARGET",
		Short:             "Print an app's instance ids, as [ 0, 1 ]",
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			ids, err := c.lookUp(cmd.Context(), args, func(in *pb.Instance) int { return int(in.Id) })
			if err != nil {
				return err
			}
			list := "[]"
			if len(ids) > 0 {
				list = "[ " + strings.Join(ids, ", ") + " ]"
			}
			_, err = fmt.Fprintln(c.stdout, list)
			return err
		},
	}
}

// lookUp takes no match for an answer, since scripts use pid and id to ask
// whether an app exists.
func (c *cli) lookUp(ctx context.Context, targets []string, number func(*pb.Instance) int) ([]string, error) {
	snapshot, err := c.snapshot(ctx, &pb.ListRequest{Targets: targets})
	if errors.Is(err, client.ErrNoDaemon) || status.Code(err) == codes.NotFound {
		return nil, nil
	}
	var numbers []string
	for _, in := range snapshot.GetInstances() {
		numbers = append(numbers, strconv.Itoa(number(in)))
	}
	return numbers, err
}
