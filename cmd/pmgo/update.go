package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

// takeoverTimeout outlasts the keeper's patience with both daemons.
const takeoverTimeout = 45 * time.Second

func newUpdate(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "update [BINARY]",
		Aliases: []string{"updatePM2"},
		Short:   "Move the running daemon to this binary, with no app restarted",
		Long: `Move the running daemon to this binary, or to BINARY. The apps keep running and
keep their connections. If the new binary cannot start, the old one stays in
charge and update exits 1.`,
		Args: takes(0, 1),
		RunE: c.ifRunning(c.update, c.onlyNote("No daemon is running, so there is nothing to update.")),
	}
}

func (c *cli) update(ctx context.Context, daemon *client.Client, args []string) error {
	daemon.Warnings = io.Discard
	executable, err := os.Executable()
	if len(args) > 0 {
		executable, err = filepath.Abs(args[0])
	}
	if err != nil {
		return fmt.Errorf("cannot update: %w", err)
	}
	dir, err := c.home()
	if err != nil {
		return err
	}
	before, err := daemon.Ping(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	newLines := linesFromNow(dir.Log())
	// The daemon may end before its answer arrives.
	if _, err := daemon.Update(ctx, &pb.UpdateRequest{Executable: executable}); err != nil && !client.Lost(err) {
		return err
	}
	after, err := awaitSuccessor(ctx, daemon, before)
	if err != nil {
		return fmt.Errorf("cannot update: no daemon has taken over: %w; see %s", err, dir.Log())
	}
	if !client.Runs(after, executable) {
		return fmt.Errorf("cannot update to %q: it did not start, so %s stays in charge; %s says:\n%s", executable, after.Version, dir.Log(), newLines())
	}
	c.done("the daemon has moved from %s to %s, with no app restarted", before.Version, after.Version)
	return nil
}

func awaitSuccessor(ctx context.Context, daemon *client.Client, before *pb.Info) (*pb.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, takeoverTimeout)
	defer cancel()
	for {
		info, err := daemon.Ping(ctx, &pb.Empty{}, grpc.WaitForReady(true))
		if err == nil && info.Pid != before.Pid {
			return info, nil
		}
		if status.Code(err) == codes.DeadlineExceeded || ctx.Err() != nil {
			return nil, err
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// linesFromNow returns a function that reads the start of what a file has gained since.
func linesFromNow(path string) func() string {
	var size int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	return func() string {
		file, err := os.Open(path)
		if err != nil {
			return ""
		}
		defer file.Close()
		text, _ := io.ReadAll(io.NewSectionReader(file, size, 4<<10))
		return strings.TrimSpace(string(text))
	}
}
