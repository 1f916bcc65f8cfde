package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/daemon"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/systemd"
)

// displaceTimeout is within the time that the unit has to start.
const displaceTimeout = 4 * time.Minute

func newDaemon(c *cli) *cobra.Command {
	var detached, reload bool
	var console string
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Run the daemon in the foreground, for an init system",
		Long: `Run the daemon in the foreground, for an init system. Other commands start one
in the background when they need it. It starts the apps on its list, and SIGTERM
stops them and keeps the list.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := c.home()
			switch {
			case err != nil:
				return err
			case reload:
				return withDaemon(c.dial, c.reloadRunning)(cmd, args)
			case keeper.Spawned():
				return c.supervise(cmd.Context(), dir, console)
			}
			return c.keep(cmd.Context(), dir, detached)
		},
	}
	cmd.Flags().BoolVar(&reload, "reload", false, "instead, have the running daemon reload every instance that is not stopped")
	// A keeper passes its flags to daemons of later versions, so they never change.
	cmd.Flags().BoolVar(&detached, "detached", false, "")
	cmd.Flags().StringVar(&console, "runtime", "", "")
	hide(cmd.Flags(), "detached", "runtime")
	return cmd
}

// keeperOptions are those of a keeper whose daemons get these flags.
func keeperOptions(dir home.Dir, silent bool, flags ...string) keeper.Options {
	if silent {
		flags = append(flags, "--silent")
	}
	return keeper.Options{
		Home:     dir,
		Args:     append([]string{"pmgo", "daemon"}, flags...),
		Watchdog: systemd.Watchdog(),
		Notify:   systemd.Notify,
	}
}

// keep makes this process the keeper.
func (c *cli) keep(ctx context.Context, dir home.Dir, detached bool) error {
	// A detached daemon's stderr is its log, which has each line already.
	options := keeperOptions(dir, c.silent || detached)
	options.Detached = detached
	code, err := keeper.Run(ctx, options)
	if errors.Is(err, keeper.ErrRunning) && systemd.Supervised() && c.displace(ctx, dir) {
		code, err = keeper.Run(ctx, options)
	}
	if err != nil && !detached {
		return err
	}
	return exitStatus(code)
}

// displace ends a daemon that a shell started, and reports whether the home is
// free. Its apps cannot be taken over: they would end with that login's cgroup.
func (c *cli) displace(ctx context.Context, dir home.Dir) bool {
	info, err := client.Probe(ctx, dir)
	if err != nil || info.UnderSystemd {
		return errors.Is(err, client.ErrNoDaemon)
	}
	pidfd, err := unix.PidfdOpen(int(info.Pid), 0)
	if err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	defer unix.Close(pidfd)
	if !runsHere(info) {
		return false
	}
	c.note("Ending daemon %d, which runs outside this unit. Its apps restart here.", info.Pid)
	return unix.PidfdSendSignal(pidfd, unix.SIGTERM, nil, 0) == nil && endsBy(pidfd, time.Now().Add(displaceTimeout))
}

// supervise makes this process, a keeper's child, the daemon. A console is the
// style of output under `pmgo runtime`.
func (c *cli) supervise(ctx context.Context, dir home.Dir, console string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// These are caught, since the apps would inherit ignoring them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	link, err := keeper.Attach(dir)
	if err != nil {
		return err
	}
	options := daemon.Options{Home: dir, Link: link}
	if !c.silent {
		options.Stderr = c.stderr
	}
	if console != "" {
		options.Ephemeral = true
		options.Console = logs.NewConsole(c.stdout, c.stderr, consoleStyles[console])
		options.Console.Colour = c.terminal(c.stdout).Color
	}
	if err := daemon.Run(ctx, options); err != nil {
		// The keeper tells whoever waits for it.
		link.Fail(err)
		return exitStatus(1)
	}
	link.Quit(0)
	return nil
}

// reloadRunning differs from `reload all` in leaving stopped instances stopped,
// and in that an empty list is no error.
func (c *cli) reloadRunning(ctx context.Context, daemon *client.Client, _ []string) error {
	snapshot, err := daemon.List(ctx, &pb.ListRequest{})
	if err != nil {
		return err
	}
	var ids []string
	for _, in := range snapshot.Instances {
		if in.Status != "stopped" && in.Status != "stopping" {
			ids = append(ids, strconv.Itoa(int(in.Id)))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	stream, err := daemon.Reload(ctx, &pb.Change{Targets: ids})
	if err != nil {
		return err
	}
	return c.follow(stream)
}
