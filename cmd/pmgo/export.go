package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/ecosystem"
	"github.com/pmgo/pmgo/internal/kube"
)

func newExport(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export kubernetes [FILE] --image IMAGE",
		Short: "Print a config file's apps as Kubernetes manifests",
		Long: `Print a config file's apps as Kubernetes manifests.

Each app becomes a Deployment, with a Service if it names a port, or a Job if
it has autorestart off. The image holds the config file's folder. Nothing of
this shell's environment goes into the output.`,
		Example:   "  pmgo export kubernetes ecosystem.config.js --image shop:1.4 --env production",
		Args:      takes(1, 2),
		ValidArgs: []cobra.Completion{"kubernetes"},
	}
	export := kube.Export{Warn: c.warn}
	set := cmd.Flags()
	set.StringVar(&export.Image, "image", "", "the container `image` that holds the apps")
	set.StringVar(&export.Workdir, "workdir", "", "the `path` of the project in the image (default: its working directory)")
	set.IntVar(&export.Cores, "cores", 2, "the `number` of replicas for instances: max")
	ch := &change{cli: c, flags: ecosystem.SelectionFlags(set)}
	cmd.RunE = ch.run(func(ctx context.Context, _ []string) error {
		switch {
		case set.Arg(0) != "kubernetes" && set.Arg(0) != "k8s":
			return fmt.Errorf("cannot export to %q; the one target is kubernetes", set.Arg(0))
		case export.Image == "" || strings.ContainsAny(export.Image, " \t\r\n"):
			return errors.New("cannot export without an image; name one, as in --image shop:1.4")
		case export.Workdir != "" && !filepath.IsAbs(export.Workdir):
			return fmt.Errorf("cannot use --workdir %q; give an absolute path, such as /app", export.Workdir)
		case export.Cores < 1:
			return errors.New("cannot use --cores below 1")
		}
		return ch.export(ctx, set.Arg(1), export)
	})
	return cmd
}

func (ch *change) export(ctx context.Context, file string, export kube.Export) error {
	// A JavaScript config could copy the shell's variables into its apps, so it
	// sees only the two that a version manager's node needs.
	ch.loader.Environ = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	export.Project = filepath.Join(ch.loader.Dir, filepath.Dir(file))
	if filepath.IsAbs(file) {
		export.Project = filepath.Dir(file)
	}
	if err := ch.addFiles(ctx, file); err != nil {
		return err
	}
	for _, spec := range ch.specs {
		maps.DeleteFunc(spec.Env, func(name, value string) bool { return (name == "PATH" || name == "HOME") && value == os.Getenv(name) })
		if spec.Cwd == ch.loader.Dir && !strings.HasPrefix(spec.Cwd, export.Project+"/") {
			export.Project = spec.Cwd // the file's paths start from here, as in deploy/ecosystem.yaml
		}
	}
	manifests, err := export.Manifests(ch.specs)
	if err == nil {
		_, err = ch.stdout.Write(manifests)
	}
	return err
}
