package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/ecosystem"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/pm2dump"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/systemd"
)

func newImport(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [DUMP]",
		Short: "Take over the apps that PM2 has saved",
		Long: `Take over the apps that PM2 has saved.

It reads dump.pm2 from PM2_HOME or ~/.pm2, shows what it will run, and starts
it. Stopped apps stay stopped, and apps that pmgo already lists are left alone.
It changes none of PM2's files.`,
		Example: "  pm2 save && pmgo import --dry-run\n  pm2 kill && pmgo import\n  pmgo import --print > ecosystem.yaml",
		Args:    takes(0, 1),
	}
	set := cmd.Flags()
	asYAML := set.Bool("print", false, "print an ecosystem file instead, secrets included")
	dryRun := set.Bool("dry-run", false, "only show what would run")
	force := set.BoolP("force", "f", false, "start the apps though PM2 still runs, or starts at boot")
	only := set.StringSlice("only", nil, "import only the apps of these `names`")
	ch := &change{cli: c, flags: &ecosystem.Flags{}}
	cmd.RunE = ch.run(func(ctx context.Context, _ []string) (err error) {
		path := dumpPath(set.Arg(0))
		specs, err := pm2dump.Read(path, ch.loader)
		if err != nil {
			return err
		}
		if specs, err = onlyNamed(specs, *only); err != nil {
			return err
		}
		if *asYAML {
			return ecosystem.WriteYAML(c.stdout, specs)
		}
		if err := c.showImport(ctx, specs); err != nil {
			return err
		}
		if *dryRun {
			// After `pm2 kill` the refusal would come with every app down.
			if unit, enabled := pm2Unit(path); enabled {
				c.warn("%s starts PM2 at boot; run `pm2 unstartup` before the import, which refuses otherwise", unit.File())
			}
			return nil
		}
		if err := checkPM2Gone(path); err != nil && !*force {
			return err
		}
		return ch.importSpecs(ctx, specs)
	})
	return cmd
}

// checkPM2Gone keeps the apps from running twice, now or after the next boot.
func checkPM2Gone(dump string) error {
	if unit, enabled := pm2Unit(dump); enabled {
		return fmt.Errorf("cannot import while %s starts PM2 at boot: the apps would run twice; run `pm2 unstartup` first, or use --force", unit.File())
	}
	if pid := pm2dump.Daemon(dump); pid != 0 {
		return fmt.Errorf("cannot import while PM2 is running (pid %d): the apps would run twice; run `pm2 kill` first, or use --force", pid)
	}
	return nil
}

func pm2Unit(dump string) (unit systemd.Service, enabled bool) {
	pm2Home, _ := filepath.Abs(filepath.Dir(dump)) // the dump has just been read there
	return systemd.StartsPM2(pm2Home)
}

// importSpecs skips what an earlier import has brought in.
func (ch *change) importSpecs(ctx context.Context, specs []*app.Spec) error {
	if err := ch.reach(ctx); err != nil {
		return err
	}
	ch.specs = specs
	present, _, err := ch.listed(ctx)
	if err != nil {
		return err
	}
	for _, name := range present {
		ch.warn("%s is left alone, as pmgo already lists it; delete it first to import it again", name)
	}
	specs = slices.DeleteFunc(specs, func(spec *app.Spec) bool { return slices.Contains(present, spec.Name) })
	if len(specs) == 0 {
		return nil
	}
	for _, spec := range specs {
		asInherited(spec)
	}
	return ch.startSpecs(ctx, specs...)
}

// asInherited moves variables to the shell's layer, wherever they mean the same.
// A dump does not say which came from a file, and applying one replaces env: a
// secret that was exported long ago would be lost at the next deploy.
func asInherited(spec *app.Spec) {
	own := launch.OwnVariables(spec)
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if !slices.Contains(own, name) && !spec.FilterEnv.Drops(name) && !strings.HasPrefix(name, "PM2_SERVE_") {
			spec.ShellEnv = append(spec.ShellEnv, name+"="+spec.Env[name])
			delete(spec.Env, name)
		}
	}
}

// dumpPath takes a dump, PM2's home, or nothing.
func dumpPath(given string) string {
	path := cmp.Or(given, os.Getenv("PM2_HOME"), filepath.Join(os.Getenv("HOME"), ".pm2"))
	if info, err := os.Stat(path); given == "" || err == nil && info.IsDir() {
		return filepath.Join(path, "dump.pm2")
	}
	return path
}

func onlyNamed(specs []*app.Spec, names []string) ([]*app.Spec, error) {
	for _, name := range names {
		if !slices.ContainsFunc(specs, func(spec *app.Spec) bool { return spec.Name == name }) {
			return nil, fmt.Errorf("cannot import %q: PM2 saved no such app; `pmgo import --dry-run` lists those it did", name)
		}
	}
	return slices.DeleteFunc(specs, func(spec *app.Spec) bool { return len(names) > 0 && !slices.Contains(names, spec.Name) }), nil
}

// showImport also finds the apps whose files have gone since they were saved.
func (c *cli) showImport(ctx context.Context, specs []*app.Spec) error {
	snapshot, err := c.snapshot(ctx, &pb.ListRequest{})
	if err != nil {
		return err
	}
	table := ui.Table{Columns: []ui.Column{{Title: "NAME"}, {Title: "COUNT", Right: true}, {Title: "STATE"}, {Title: "FOLDER", Min: 12}, {Title: "RUNS", Min: 20}}}
	var failures []error
	for _, spec := range specs {
		state := ui.Cell{Text: "start", Style: ui.Green}
		switch _, err := launch.Resolve(spec); {
		case slices.ContainsFunc(snapshot.Instances, func(in *pb.Instance) bool { return in.Name == spec.Name }):
			state = ui.Cell{Text: "left alone"}
		case err != nil:
			failures, state = append(failures, err), ui.Cell{Text: "broken", Style: ui.Alarm}
		case !spec.Autostart && spec.CronRestart != "":
			state.Text = "on schedule"
		case !spec.Autostart:
			state = ui.Cell{Text: "stopped"}
		}
		table.Rows = append(table.Rows, []ui.Cell{
			{Text: ui.Clean(spec.Name)}, {Text: strconv.Itoa(spec.Instances.Resolve(1))}, state,
			{Text: ui.Clean(spec.Cwd)}, {Text: ui.Clean(strings.TrimSpace(maskLine(spec.Script) + " " + shellLine(maskWords(spec.Args))))},
		})
	}
	if !c.silent {
		fmt.Fprint(c.stdout, table.Render(c.terminal(c.stdout)))
	}
	if len(failures) > 0 {
		failures = append(failures, errors.New("nothing was started; to import the other apps, name them with --only"))
	}
	return errors.Join(failures...)
}
