package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/pmgo/pmgo/proto"
)

type start struct {
	*change
	force, attach, noDaemon bool
}

func newStart(c *cli) *cobra.Command {
	s := &start{}
	cmd := &cobra.Command{
		Use:   "start [SCRIPT|COMMAND|FILE|TARGET]... [-- ARGS]",
		Short: "Start a script, a command line, a config file's apps, or a stopped app",
		Long: `Start a script, a command line, a config file's apps, or a stopped app.

It returns when the instances are ready. If one fails first, it prints that
one's last output and exits 1. Apps that already run are restarted, with the
file's or the flags' settings. With no argument it looks for ecosystem.config.js
or the like, and "-" reads a config file from standard input.`,
		Example: `  pmgo start app.js -i max
  pmgo start npm --name web -- start
  pmgo start "python3 -m http.server 8000" --name files
  pmgo start ecosystem.config.js --env production`,
		ValidArgsFunction: c.completeTargetsAndFiles,
	}
	cmd.Flags().BoolVarP(&s.force, "force", "f", false, "start a script again though it already runs")
	cmd.Flags().BoolVar(&s.attach, "attach", false, "then follow the logs")
	cmd.Flags().BoolVar(&s.noDaemon, "no-daemon", false, "stay in the foreground, as \"pmgo runtime\" does")
	s.change = newLaunch(c, cmd)
	cmd.RunE = s.run(s.start)
	return cmd
}

func (s *start) start(ctx context.Context, words []string) error {
	if s.noDaemon {
		// Runtime skips the word "start", and start's own flags.
		return exitStatus(s.cli.run(ctx, append([]string{"runtime"}, s.args...)))
	}
	var others, names []string
	scripts := &pb.Change{Force: s.force}
	for _, word := range words {
		script, err := s.isScript(ctx, word)
		if err != nil {
			return err
		}
		if !script {
			others = append(others, word)
			continue
		}
		spec, err := s.loader.Script(word)
		if err != nil {
			return err
		}
		scripts.Apps, names = append(scripts.Apps, appOf(spec)), append(names, spec.Name)
	}
	if err := s.checkName(words); err != nil {
		return err
	}
	err := s.add(ctx, others...)
	if len(words) == 0 {
		err = s.addFiles(ctx)
	}
	if err == nil {
		err = s.launch(ctx, scripts)
	}
	if err == nil {
		err = s.printList(ctx, s.daemon)
	}
	if err != nil || !s.attach {
		return err
	}
	for _, spec := range s.specs {
		names = append(names, spec.Name)
	}
	request := &pb.LogsRequest{Targets: withoutAll(append(names, s.targets...)), Lines: defaultLogLines, Follow: true}
	return s.showLogs(ctx, s.daemon, request, logOptions{})
}

func (s *start) launch(ctx context.Context, scripts *pb.Change) error {
	if err := s.reach(ctx); err != nil {
		return err
	}
	if len(scripts.Apps) > 0 {
		if err := s.send(ctx, pb.DaemonClient.Start, scripts); err != nil {
			return err
		}
	}
	if len(s.specs)+len(s.targets) == 0 {
		return nil
	}
	return s.relaunch(ctx, pb.DaemonClient.Restart)
}

// isScript tells something new to run from a config file or a known app. With
// --name, "npm" is a new app even if one is called npm.
func (s *start) isScript(ctx context.Context, word string) (bool, error) {
	switch {
	case s.loader.IsConfig(word):
		return false, nil
	case isScriptPath(word):
		return true, nil
	case word == "all", word != "" && strings.Trim(word, "0123456789") == "":
		return false, nil
	case word == "", s.force, s.flags.Sets("name"):
		return true, nil
	}
	// A daemon that is not running may still have the app in its store.
	if err := s.reach(ctx); err != nil {
		return false, err
	}
	_, err := s.daemon.List(ctx, &pb.ListRequest{Targets: []string{word}})
	if status.Code(err) == codes.NotFound {
		return true, nil
	}
	return false, err
}
