package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
)

func newAttach(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "attach TARGET",
		Short: "Type to an app's standard input, and see its output",
		Long: `Pass standard input on to an app, and print what it writes from now on. Ctrl-C
or the end of input detaches, and leaves the app running.`,
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeTarget,
		RunE:              withDaemon(c.dial, c.attach),
	}
}

func (c *cli) attach(ctx context.Context, daemon *client.Client, targets []string) error {
	ctx, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	printer := c.newLogPrinter(logs.Plain)
	defer printer.console.EndLine()
	// Input waits until the output is followed, or the first answer could be missed.
	var typing sync.Once
	err := c.readLogs(ctx, daemon, &pb.LogsRequest{Targets: targets, Follow: true}, func(batch *pb.LogBatch) error {
		if batch.Path == "" {
			typing.Do(func() {
				c.note("Attached to %s; Ctrl-C detaches.", targets[0])
				go func() { detach(c.passInput(ctx, targets)) }()
			})
		}
		return printer.print(batch)
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// passInput dials for each piece, as the daemon may change meanwhile.
func (c *cli) passInput(ctx context.Context, targets []string) error {
	for buf := make([]byte, 4<<10); ; {
		n, err := c.stdin.Read(buf)
		if n == 0 && err != nil {
			return fmt.Errorf("cannot read standard input: %w", err)
		}
		daemon, err := c.dial(ctx)
		if err != nil {
			return err
		}
		_, err = daemon.Input(ctx, &pb.InputRequest{Targets: targets, Data: buf[:n]})
		if daemon.Close(); err != nil {
			return err
		}
	}
}
