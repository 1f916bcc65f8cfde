package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// startSpecs adds new apps, and prints the list.
func (ch *change) startSpecs(ctx context.Context, specs ...*app.Spec) error {
	request := &pb.Change{}
	for _, spec := range specs {
		request.Apps = append(request.Apps, appOf(spec))
	}
	if err := ch.reach(ctx); err != nil {
		return err
	}
	if err := ch.send(ctx, pb.DaemonClient.Start, request); err != nil {
		return err
	}
	return ch.printList(ctx, ch.daemon)
}

func (ch *change) checkName(words []string) error {
	if len(words) > 1 && ch.flags.Sets("name") {
		return fmt.Errorf("cannot use --name for both %q and %q; put the script's own arguments after --", words[0], words[1])
	}
	return nil
}
