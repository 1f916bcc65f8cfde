package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	pb "github.com/pmgo/pmgo/proto"
)

// runsHere is false for a daemon in a container, whose pids mean other processes here.
func runsHere(info *pb.Info) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.Pid))
	return strings.HasPrefix(string(line), "pmgo\x00daemon\x00")
}

// endsBy reports whether a process has ended by the deadline.
func endsBy(pidfd int, deadline time.Time) bool {
	for {
		timeout := max(time.Until(deadline).Milliseconds(), 0)
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, int(timeout))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
