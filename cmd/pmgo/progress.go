package main

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// follow shows a change's progress to its end, and returns its outcome.
func (c *cli) follow(stream grpc.ServerStreamingClient[pb.Progress]) error {
	term := c.terminal(c.stderr)
	term.Live = term.Live && !c.silent
	progress := ui.NewProgress(c.stderr, term)
	defer progress.Close()
	defer onInterrupt(func() {
		progress.Close()
		c.note("The daemon carries on with this command; `pmgo events` shows how it ends.")
	})()
	return client.Each(stream, func(step *pb.Progress) error {
		if !c.silent || step.Kind == pb.Progress_FAILED {
			progress.Show(step)
		}
		return nil
	})
}

// onInterrupt has Ctrl-C call last before it ends the process, until undone.
func onInterrupt(last func()) (undo func()) {
	if signal.Ignored(os.Interrupt) {
		return func() {}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	var handler sync.WaitGroup
	handler.Go(func() {
		if _, interrupted := <-signals; interrupted {
			signal.Stop(signals)
			last()
			// A shell stops its script only if the signal is what ended the command.
			_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
			time.Sleep(time.Second)
		}
	})
	return func() {
		signal.Stop(signals)
		close(signals)
		handler.Wait()
	}
}
