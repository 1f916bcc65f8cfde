package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/static"
)

func newServe(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve [FOLDER] [PORT]",
		Aliases: []string{"expose"},
		Short:   "Serve a folder's files over HTTP, as an app",
		Long: `Serve a folder's files over HTTP, as an app.

By default it serves this folder on port 8080 of every address. It serves no dot
file and nothing outside the folder, and answers 404 with 404.html if there is
one. The flags of "pmgo start" work too.`,
		Example: "  pmgo serve dist 3000 --spa\n  pmgo serve . 8080 --host 127.0.0.1 --ftp",
	}
	var site static.Site
	set := cmd.Flags()
	set.StringVar(&site.Host, "host", "", "listen only on this `address`")
	set.StringVar(&site.Port, "port", "", "listen on this `port` (default 8080)")
	set.BoolVar(&site.SPA, "spa", false, "answer unknown pages with index.html, for a single-page app")
	set.BoolVar(&site.Listing, "ftp", false, "list folders that have no index.html")
	set.StringVar(&site.Username, "basic-auth-username", "", "ask for this user `name`")
	set.StringVar(&site.Password, "basic-auth-password", "", "ask for this `password`")
	foreground := set.Bool("foreground", false, "serve from this process, with no daemon")
	own := map[string]bool{"name": true, "instances": true}
	set.VisitAll(func(flag *pflag.Flag) { own[flag.Name] = true })
	ch := newLaunch(c, cmd)
	set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !own[flag.Name] })

	cmd.RunE = ch.run(func(ctx context.Context, words []string) error {
		if err := takes(0, 2)(cmd, words); err != nil {
			return err
		}
		if len(words) == 2 && site.Port != "" {
			return errors.New("cannot use both a PORT and --port; give one")
		}
		if len(words) > 0 {
			site.Dir = words[0]
		}
		if len(words) > 1 {
			site.Port = words[1]
		}
		if err := site.Complete(os.Getenv); err != nil {
			return err
		}
		if *foreground {
			return c.serveSite(ctx, &site)
		}
		return ch.startSite(ctx, &site)
	})
	return cmd
}

func (ch *change) startSite(ctx context.Context, site *static.Site) error {
	spec, err := ch.loader.Script(launch.ServeScript)
	if err != nil {
		return err
	}
	if !ch.flags.Sets("name") {
		spec.Name = "static-page-server-" + site.Port
	}
	if site.Dir, err = filepath.Abs(site.Dir); err != nil {
		return fmt.Errorf("cannot find the folder to serve: %w", err)
	}
	env := site.Env()
	maps.Copy(env, spec.Env)
	spec.Script, spec.Env = launch.ServeScript, env
	return ch.startSpecs(ctx, spec)
}

func (c *cli) serveSite(ctx context.Context, site *static.Site) error {
	self := child.New()
	listener, err := self.Listen("tcp", site.Address())
	if err != nil {
		return fmt.Errorf("cannot serve %q: %w", site.Dir, err)
	}
	fmt.Fprintf(c.stdout, "serving %s on %s\n", site.Dir, listener.Addr())
	self.AddServer(&http.Server{Handler: site, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute}, listener)
	return self.Run(ctx)
}
