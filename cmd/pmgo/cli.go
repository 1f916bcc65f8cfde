package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// cli is what every verb shares: the standard streams and the global flags.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// args is the command line, or nil when every verb is wanted whole.
	args []string

	silent, mini, noColor bool
}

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

// terminal describes c.stdout or c.stderr.
func (c *cli) terminal(w io.Writer) ui.Terminal {
	term := ui.Detect(w)
	term.Color = term.Color && !c.noColor
	return term
}

// warn tells of something that does not fail the command.
func (c *cli) warn(format string, args ...any) { c.tell(ui.Yellow, "warning: ", format, args) }

// done tells what a command has achieved.
func (c *cli) done(format string, args ...any) { c.tell(ui.Green, "✓ ", format, args) }

// note tells what is neither a result nor a problem.
func (c *cli) note(format string, args ...any) { c.tell(ui.Plain, "", format, args) }

func (c *cli) tell(style ui.Style, mark, format string, args []any) {
	if !c.silent {
		fmt.Fprintln(c.stderr, c.terminal(c.stderr).Paint(style, mark)+ui.CleanLines(fmt.Sprintf(format, args...)))
	}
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
