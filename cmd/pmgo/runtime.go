package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/container"
	"github.com/pmgo/pmgo/internal/exporter"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
)

// consoleStyles are named after the flags that choose them.
var consoleStyles = map[string]logs.Style{"raw": logs.Plain, "formatted": logs.Labelled, "json": logs.JSON, "format": logs.KeyValue}

// foreground is `pmgo runtime`: a keeper that is also its daemon's first client.
type foreground struct {
	*change
	style, http string
	delay       time.Duration
	stay, web   bool
	probes      container.Probes
}

func newRuntime(c *cli) *cobra.Command {
	f := &foreground{style: "raw"}
	cmd := &cobra.Command{
		Use:   "runtime [SCRIPT|COMMAND|FILE]... [-- ARGS]",
		Short: "Run apps in the foreground, as a container's first process",
		Long: `Run apps in the foreground, as a container's first process.

It takes what start takes, prints the apps' output, and keeps nothing for a later
run. SIGTERM stops the apps and gives exit status 0. When every app has ended,
the status is that of the last to fail.`,
		Example: `  pmgo runtime app.js -i max
  pmgo runtime ecosystem.config.js --env production --json --http 0.0.0.0:9615`,
	}
	flags := cmd.Flags()
	for name, usage := range map[string]string{
		"raw":       "print the apps' output as it is (the default)",
		"formatted": "print each line after its instance's id and name",
		"json":      "print each line as a JSON record",
		"format":    "print each line as key=value pairs",
	} {
		flags.BoolFunc(name, usage, func(value string) error {
			on, err := strconv.ParseBool(value)
			if on {
				f.style = name
			}
			return err
		})
	}
	flags.StringVar(&f.http, "http", "", "serve /healthz, /readyz and /metrics on `[HOST:]PORT`")
	flags.BoolVar(&f.stay, "no-auto-exit", false, "keep running when every app has ended")
	flags.Func("delay", "wait so many `seconds` before starting the apps", func(text string) (err error) {
		if f.delay, err = time.ParseDuration(text + "s"); err != nil || f.delay < 0 {
			return errors.New("it is not a number of seconds")
		}
		return nil
	})
	flags.BoolVar(&f.web, "web", false, "")
	// Start's own flags, which come along with its --no-daemon.
	flags.Bool("no-daemon", false, "")
	flags.Bool("attach", false, "")
	flags.BoolP("force", "f", false, "")
	hide(flags, "web", "no-daemon", "attach", "force")
	f.change = newLaunch(c, cmd)
	cmd.RunE = f.run(f.serve)
	return cmd
}

func (f *foreground) serve(ctx context.Context, words []string) error {
	if f.web {
		return errors.New("cannot use --web: pmgo has no status page; use --http PORT for /healthz, /readyz and /metrics")
	}
	// The keeper reaps every child, so a config file's node has to run before it.
	if err := f.load(ctx, words); err != nil {
		return err
	}
	if f.http != "" {
		listener, err := exporter.Listen(f.http)
		if err != nil {
			return err
		}
		defer listener.Close()
		go func() { _ = exporter.Serve(listener, f.probes.Handler()) }()
	}
	dir, remove, err := f.writableHome()
	if err != nil {
		return err
	}
	defer remove()
	return f.keepApps(ctx, dir)
}

func (f *foreground) load(ctx context.Context, words []string) error {
	if len(words) > 0 && words[0] == "start" {
		words = words[1:]
	}
	if len(words) == 0 {
		return f.addFiles(ctx)
	}
	if err := f.checkName(words); err != nil {
		return err
	}
	for _, word := range words {
		specs, err := f.loader.Load(ctx, word)
		if err != nil {
			return err
		}
		if !f.loader.IsConfig(word) {
			withoutLogFiles(specs[0])
		}
		f.specs = append(f.specs, specs...)
	}
	return nil
}

func withoutLogFiles(spec *app.Spec) {
	spec.OutFile, spec.ErrorFile = cmp.Or(spec.OutFile, os.DevNull), cmp.Or(spec.ErrorFile, os.DevNull)
}

// writableHome falls back on a temporary folder, since many images give their
// user no home.
func (f *foreground) writableHome() (dir home.Dir, remove func(), err error) {
	if dir, err = f.home(); os.Getenv(home.Var) != "" || err == nil && dir.Create() == nil && unix.Access(string(dir), unix.W_OK) == nil {
		return dir, func() {}, err
	}
	path, err := os.MkdirTemp("", "pmgo-")
	if err != nil {
		return "", nil, fmt.Errorf("cannot find a folder for pmgo's sockets: %w; mount a tmpfs, and set %s to a folder in it", err, home.Var)
	}
	remove = func() { _ = os.RemoveAll(path) }
	if dir, err = home.At(path); err != nil {
		remove()
		return "", nil, err
	}
	f.note("The usual home cannot be written. Other pmgo commands need %s=%s", home.Var, dir)
	return dir, remove, nil
}

// keepApps runs the keeper, and beside it the apps, until either ends.
func (f *foreground) keepApps(ctx context.Context, dir home.Dir) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ready, signals := make(chan struct{}), make(chan os.Signal, 8)
	options := keeperOptions(dir, f.silent, "--runtime", f.style)
	options.Relay = signals
	options.Ready = func() { close(ready) }
	options.Stopping = func() { f.probes.Stopping(); stop() }

	outcome := make(chan error)
	go func() {
		var err error
		select {
		case <-ready:
			err = f.runApps(ctx, dir, signals)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			// Whatever a stop has cut short is no failure.
			err = nil
		}
		stop()
		outcome <- err
	}()
	code, err := keeper.Run(ctx, options)
	stop()
	return cmp.Or(err, <-outcome, error(exitStatus(code)))
}

// runApps starts the apps, and returns when they have ended or ctx has.
func (f *foreground) runApps(ctx context.Context, dir home.Dir, signals <-chan os.Signal) (err error) {
	if f.daemon, err = client.Dial(ctx, dir); err != nil {
		return err
	}
	// After an update the keeper is older than the daemon, as it should be.
	f.daemon.Warnings = io.Discard
	f.probes.Attach(f.daemon)
	select {
	case <-time.After(f.delay):
	case <-ctx.Done():
	}
	if err := f.startApps(ctx); err != nil {
		return err
	}
	f.probes.Started()
	go f.relay(ctx, signals)
	if f.stay {
		<-ctx.Done()
		return nil
	}
	return exitStatus(container.AwaitEnd(ctx, f.daemon))
}

// startApps leaves an app that fails at boot to its restart policy, unless
// --wait asks for more.
func (f *foreground) startApps(ctx context.Context) error {
	request := &pb.Change{NoWait: f.wait == 0, WaitMs: f.wait.Std().Milliseconds()}
	for _, spec := range f.specs {
		request.Apps = append(request.Apps, appOf(spec))
	}
	// If the daemon dies meanwhile, Apply adds just what is still missing.
	for call := f.daemon.Start; ; call = f.daemon.Apply {
		stream, err := call(ctx, request, grpc.WaitForReady(true))
		if err == nil {
			err = client.Each(stream, func(step *pb.Progress) error {
				if step.Kind == pb.Progress_WARNING {
					f.warn("%s: %s", step.App, step.Text)
				}
				return nil
			})
		}
		if !client.Lost(err) {
			return err
		}
	}
}

func (f *foreground) relay(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case sig := <-signals:
			request := &pb.SignalRequest{Targets: []string{"all"}, Signal: int32(sig.(syscall.Signal))}
			if _, err := f.daemon.Signal(ctx, request, grpc.WaitForReady(true)); err != nil && ctx.Err() == nil {
				f.warn("%s", explain(err))
			}
		case <-ctx.Done():
			return
		}
	}
}
