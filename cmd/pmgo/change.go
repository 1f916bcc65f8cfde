package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/ecosystem"
	pb "github.com/pmgo/pmgo/proto"
)

// change is what start, restart, reload, apply, stop and delete share: it turns
// targets, config files and flags into a request.
type change struct {
	*cli
	flags  *ecosystem.Flags
	loader *ecosystem.Loader
	daemon *client.Client

	noWait, updateEnv bool
	wait              app.Duration

	// specs came from config files, and targets name apps that the daemon has.
	specs   []*app.Spec
	targets []string
}

// changeCall is one of the daemon's methods that take a Change.
type changeCall func(pb.DaemonClient, context.Context, *pb.Change, ...grpc.CallOption) (grpc.ServerStreamingClient[pb.Progress], error)

// newLaunch returns the change of a verb that launches apps, and adds its flags.
func newLaunch(c *cli, cmd *cobra.Command) *change {
	set := cmd.Flags()
	ch := &change{cli: c, flags: c.appFlags(cmd)}
	set.BoolVar(&ch.noWait, "no-wait", false, "return once the processes exist, ready or not")
	set.Func("wait", "fail unless the instances stay up for this `duration` once ready", func(text string) (err error) {
		ch.wait, err = app.ParseDuration(text)
		return err
	})
	set.BoolVarP(&ch.updateEnv, "update-env", "a", false, "give running apps this shell's variables")
	acceptAndIgnore(cmd)
	return ch
}

// appFlags adds the keys' flags to a verb. They would add a tenth to the time of
// an everyday command, so a verb that the command line does not name goes without.
func (c *cli) appFlags(cmd *cobra.Command) *ecosystem.Flags {
	if c.args != nil && !slices.Contains(c.args, cmd.Name()) && !slices.ContainsFunc(c.args, cmd.HasAlias) {
		return nil
	}
	return ecosystem.AllFlags(cmd.Flags())
}

// acceptAndIgnore adds PM2's flags that ask for what pmgo does anyway.
func acceptAndIgnore(cmd *cobra.Command) {
	cmd.Flags().Int("parallel", 0, "")
	cmd.Flags().Lookup("parallel").Hidden = true
	for _, name := range []string{"force", "watch"} {
		if cmd.Flags().Lookup(name) == nil {
			cmd.Flags().Bool(name, false, "")
			cmd.Flags().Lookup(name).Hidden = true
		}
	}
}

// run makes a verb's RunE from its work on the words that are not flags.
func (ch *change) run(work func(ctx context.Context, words []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if ch.noWait && ch.wait > 0 {
			return errors.New("cannot use both --wait and --no-wait; choose one")
		}
		ch.loader = ecosystem.NewLoader(ch.flags, ch.stdin, ch.stderr, ch.warn)
		defer func() {
			if ch.daemon != nil {
				ch.daemon.Close()
			}
		}()
		return work(cmd.Context(), ch.flags.Targets())
	}
}

// addFiles reads config files; none means the usual one.
func (ch *change) addFiles(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		specs, err := ch.loader.File(ctx, name)
		if err != nil {
			return err
		}
		ch.specs = append(ch.specs, specs...)
	}
	return nil
}

// add sorts words into config files and targets.
func (ch *change) add(ctx context.Context, words ...string) error {
	for _, word := range words {
		if !ch.loader.IsConfig(word) {
			ch.targets = append(ch.targets, scriptTarget(word))
		} else if err := ch.addFiles(ctx, word); err != nil {
			return err
		}
	}
	if len(ch.specs) == 0 && len(ch.targets) > 0 && (ch.flags.Env != "" || ch.flags.Only != nil) {
		return fmt.Errorf("cannot use --env or --only with %q: they choose from a config file; name the file instead", words[0])
	}
	return nil
}

// scriptTarget makes a script's path absolute, as the daemon knows it.
func scriptTarget(word string) string {
	if path, err := filepath.Abs(word); err == nil && isScriptPath(word) {
		return path
	}
	return word
}

// isScriptPath reports whether a word can only mean a file.
func isScriptPath(word string) bool {
	info, err := os.Stat(word)
	return err == nil && !info.IsDir() && strings.ContainsAny(word, "./")
}

// reach connects, unless the change already has.
func (ch *change) reach(ctx context.Context) (err error) {
	if ch.daemon == nil {
		ch.daemon, err = ch.connect(ctx)
	}
	return err
}

func (ch *change) send(ctx context.Context, call changeCall, request *pb.Change) error {
	request.NoWait, request.WaitMs = ch.noWait, ch.wait.Std().Milliseconds()
	stream, err := call(ch.daemon, ctx, request)
	if err != nil {
		return err
	}
	return ch.follow(stream)
}

// relaunch restarts or reloads the files' apps and the targets.
func (ch *change) relaunch(ctx context.Context, call changeCall) error {
	request, err := ch.launchRequest(ctx)
	if err != nil {
		return err
	}
	return ch.send(ctx, call, request)
}

func (ch *change) launchRequest(ctx context.Context) (*pb.Change, error) {
	if err := ch.reach(ctx); err != nil {
		return nil, err
	}
	apps, err := ch.fileApps(ctx)
	if err != nil || !ch.flags.Changes() && !ch.updateEnv {
		return &pb.Change{Apps: apps, Targets: ch.targets}, err
	}
	known, err := ch.stored(ctx, ch.targets)
	if err != nil {
		return nil, err
	}
	if len(known) > 1 && ch.flags.Sets("name") {
		return nil, fmt.Errorf("cannot use --name: the targets are %d apps; rename one at a time", len(known))
	}
	for _, old := range known {
		spec, err := ch.loader.Update(old.Spec, ch.updateEnv)
		if err != nil {
			return nil, err
		}
		if err := ch.checkRename(ctx, old.Name, spec.Name); err != nil {
			return nil, err
		}
		apps = append(apps, &pb.App{Id: old.id, Spec: string(spec.JSON())})
	}
	return &pb.Change{Apps: apps, Targets: ch.targets}, nil
}

// checkRename keeps a slip from making one name stand for two unlike apps.
func (ch *change) checkRename(ctx context.Context, from, to string) error {
	if from == to {
		return nil
	}
	snapshot, err := ch.daemon.List(ctx, &pb.ListRequest{})
	if err == nil && slices.ContainsFunc(snapshot.Instances, func(in *pb.Instance) bool { return in.Name == to }) {
		return fmt.Errorf("cannot rename %q: another app is called %q; choose another name, or delete that app", from, to)
	}
	return err
}

// fileApps pairs the files' apps with those that the daemon has, so that each
// keeps the variables of the shell that started it.
func (ch *change) fileApps(ctx context.Context) ([]*pb.App, error) {
	names, _, err := ch.listed(ctx)
	if err != nil {
		return nil, err
	}
	known, err := ch.stored(ctx, names)
	if err != nil {
		return nil, err
	}
	named := map[string][]storedApp{}
	for _, old := range known {
		named[old.Name] = append(named[old.Name], old)
	}
	apps := make([]*pb.App, len(ch.specs))
	for i, spec := range ch.specs {
		if same := named[spec.Name]; len(same) > 0 {
			ch.loader.Inherit(spec, same[0].Spec, ch.updateEnv)
			named[spec.Name] = same[1:]
		}
		apps[i] = &pb.App{Spec: string(spec.JSON())}
	}
	return apps, nil
}

// listed divides the names of the files' apps by whether the daemon has them.
func (ch *change) listed(ctx context.Context) (present, absent []string, err error) {
	if len(ch.specs) == 0 {
		return nil, nil, nil
	}
	snapshot, err := ch.daemon.List(ctx, &pb.ListRequest{})
	if err != nil {
		return nil, nil, err
	}
	has := map[string]bool{}
	for _, in := range snapshot.Instances {
		has[in.Name] = true
	}
	for _, spec := range ch.specs {
		if has[spec.Name] {
			present = append(present, spec.Name)
		} else {
			absent = append(absent, spec.Name)
		}
	}
	return slices.Compact(present), slices.Compact(absent), nil
}

type storedApp struct {
	*app.Spec
	id uint32
}

// stored fetches the targets' settings.
func (ch *change) stored(ctx context.Context, targets []string) ([]storedApp, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	snapshot, err := ch.daemon.List(ctx, &pb.ListRequest{Targets: targets, Details: true})
	if err != nil {
		return nil, err
	}
	apps := make([]storedApp, len(snapshot.Apps))
	for i, stored := range snapshot.Apps {
		spec, err := app.Parse([]byte(stored.Spec))
		if err != nil {
			return nil, err
		}
		apps[i] = storedApp{spec, stored.Id}
	}
	return apps, nil
}

// completeTargetsAndFiles lets the shell offer files when no app's name fits.
func (c *cli) completeTargetsAndFiles(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	words, _ := c.completeTargets(cmd, args, prefix)
	return words, cobra.ShellCompDirectiveDefault
}
