package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/daemon"
	"github.com/pmgo/pmgo/internal/home"
	pb "github.com/pmgo/pmgo/proto"
)

func (c *cli) home() (home.Dir, error) { return home.Find() }

// dial reaches a running daemon, or returns client.ErrNoDaemon.
func (c *cli) dial(ctx context.Context) (*client.Client, error) {
	return c.open(ctx, client.Dial)
}

// connect reaches the daemon, and starts it if need be.
func (c *cli) connect(ctx context.Context) (*client.Client, error) {
	return c.open(ctx, client.Start)
}

func (c *cli) open(ctx context.Context, reach func(context.Context, home.Dir) (*client.Client, error)) (*client.Client, error) {
	dir, err := c.home()
	if err != nil {
		return nil, err
	}
	daemon, err := reach(ctx, dir)
	if err == nil {
		daemon.Warnings = c.stderr
	}
	return daemon, err
}

// snapshot lists instances without starting a daemon. With none running, the
// snapshot is empty, with no time, and a target is an error.
func (c *cli) snapshot(ctx context.Context, request *pb.ListRequest) (*pb.Snapshot, error) {
	daemon, err := c.dial(ctx)
	if errors.Is(err, client.ErrNoDaemon) && len(request.Targets) == 0 {
		return &pb.Snapshot{}, nil
	}
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	return daemon.List(ctx, request)
}

// withDaemon makes a verb's RunE from its work and c.dial or c.connect.
func withDaemon(
	reach func(context.Context) (*client.Client, error),
	work func(ctx context.Context, daemon *client.Client, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		daemon, err := reach(cmd.Context())
		if err != nil {
			return err
		}
		defer daemon.Close()
		return work(cmd.Context(), daemon, args)
	}
}

// ifRunning makes the RunE of a verb that has other work to do without a daemon.
func (c *cli) ifRunning(
	work func(ctx context.Context, daemon *client.Client, args []string) error,
	otherwise func(ctx context.Context, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := withDaemon(c.dial, work)(cmd, args)
		if errors.Is(err, client.ErrNoDaemon) {
			return otherwise(cmd.Context(), args)
		}
		return err
	}
}

// onlyNote is the other work of a verb that then has none.
func (c *cli) onlyNote(text string) func(context.Context, []string) error {
	return func(context.Context, []string) error {
		c.note("%s", text)
		return nil
	}
}

// remains stands in for the daemon when none runs, and says so.
func (c *cli) remains() (daemon.Remains, error) {
	dir, err := c.home()
	c.note("No daemon is running, so this is only what the last one left.")
	return daemon.Remains(dir), err
}
