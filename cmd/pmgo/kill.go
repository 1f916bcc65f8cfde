package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

// exitTimeout starts once the apps are gone, when little is left to do.
const exitTimeout = 15 * time.Second

func newKill(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "kill",
		Short: "Stop every app and end the daemon",
		Long: `Stop every app and end the daemon. The list is set aside: the next daemon
starts empty, and "pmgo resurrect --last" brings the list back.`,
		Args: takes(0, 0),
		RunE: c.ifRunning(c.kill, c.onlyNote("No daemon is running.")),
	}
}

func (c *cli) kill(ctx context.Context, daemon *client.Client, _ []string) error {
	info, err := daemon.Ping(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	// Opened while they live, these cannot come to mean other processes.
	var pidfds []int
	if runsHere(info) {
		for _, pid := range []int32{info.Pid, info.KeeperPid} {
			if fd, err := unix.PidfdOpen(int(pid), 0); err == nil {
				defer unix.Close(fd)
				pidfds = append(pidfds, fd)
			}
		}
	}
	stream, err := daemon.Kill(ctx, &pb.Empty{})
	if err == nil {
		err = c.follow(stream)
	}
	// The daemon may end before its last word arrives.
	if err != nil && status.Code(err) != codes.Unavailable {
		return err
	}
	daemon.Close()
	deadline := time.Now().Add(exitTimeout)
	for _, fd := range pidfds {
		if !endsBy(fd, deadline) {
			return cmp.Or(err, fmt.Errorf("cannot end the daemon: it still runs %v after its apps stopped; see `pmgo logs pmgo`", exitTimeout))
		}
	}
	c.done("the daemon has ended")
	return nil
}
