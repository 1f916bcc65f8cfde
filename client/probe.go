package client

import (
	"context"
	"fmt"
	"io"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/home"
	pb "github.com/pmgo/pmgo/proto"
)

// Probe pings the home's daemon, and gives up on one that is hung.
func Probe(ctx context.Context, dir home.Dir) (*pb.Info, error) {
	c, err := Dial(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	c.Warnings = io.Discard
	ctx, cancel := context.WithTimeout(ctx, greetingPatience)
	defer cancel()
	info, err := c.Ping(ctx, &pb.Empty{})
	if status.Code(err) == codes.DeadlineExceeded {
		return nil, hung(dir)
	}
	return info, err
}

// Runs reports whether a daemon was started from the file that is now at path.
// Versions cannot tell, as two builds may share one.
func Runs(daemon *pb.Info, path string) bool {
	running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", daemon.Pid))
	if err != nil {
		return daemon.Executable == path
	}
	file, err := os.Stat(path)
	return err == nil && os.SameFile(running, file)
}
