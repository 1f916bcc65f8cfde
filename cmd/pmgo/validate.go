package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/ecosystem"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/ui"
)

func newValidate(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Check a config file, and start nothing",
		Long: `Check a config file, and start nothing.

It checks every value, and that each app's folder, script, interpreter and
env_file exist. An unknown key is a warning, and a bad value exits 1.`,
		Example: "  pmgo validate ecosystem.config.js --env production",
	}
	asYAML := cmd.Flags().Bool("print", false, "print the apps as pmgo reads them, as YAML, secrets included")
	ch := &change{cli: c, flags: ecosystem.SelectionFlags(cmd.Flags())}
	cmd.RunE = ch.run(func(ctx context.Context, _ []string) error {
		if err := ch.addFiles(ctx, cmd.Flags().Args()...); err != nil {
			return err
		}
		var failures []error
		for _, spec := range ch.specs {
			program, err := launch.Resolve(spec)
			if failures = append(failures, err); err == nil && !*asYAML {
				fmt.Fprintln(c.stdout, ui.Clean(summary(spec, program)))
			}
		}
		if *asYAML {
			failures = append(failures, ecosystem.WriteYAML(c.stdout, ch.specs))
		}
		return errors.Join(failures...)
	})
	return cmd
}

func summary(spec *app.Spec, program *launch.Program) string {
	mode := app.Fork
	if program.Cluster {
		mode = app.Cluster
	}
	return fmt.Sprintf("%s: %s of %s in %s mode", spec.Name, ui.Count(program.Instances, "instance"), program.Script, mode)
}
