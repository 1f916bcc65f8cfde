package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/systemd"
)

// unitFlags choose a unit, for startup and unstartup.
type unitFlags struct {
	account, userHome, name string
	userUnit, waitIP        bool
}

func (f *unitFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.account, "user", "u", "", "run the daemon as `USER` (default: you)")
	flags.StringVar(&f.userHome, "hp", "", "that user's home `FOLDER`, which holds .pmgo")
	flags.StringVar(&f.name, "service-name", "", "`NAME` of the unit (default: pmgo-USER, or pmgo for a user unit)")
	flags.BoolVar(&f.userUnit, "user-unit", false, "use your own service manager, which needs no root")
	flags.BoolVar(&f.waitIP, "wait-ip", false, "start only once the network is configured")
}

func newStartup(c *cli) *cobra.Command {
	var choice unitFlags
	var show bool
	cmd := &cobra.Command{
		Use:   "startup [systemd]",
		Short: "Start the daemon and its apps at boot, through systemd",
		Long: `Install and enable a systemd unit, so that the daemon and its apps start at boot.
Without root, print the command that does so. No "pmgo save" is needed.`,
		Example: "  pmgo startup\n  pmgo startup --user-unit\n  pmgo startup --print",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			unit, err := choice.unit(args)
			if err != nil {
				return err
			}
			text, err := unit.Text()
			switch {
			case err != nil:
				return err
			case show:
				fmt.Fprint(c.stdout, text)
				return nil
			case !unit.User && os.Geteuid() != 0:
				return c.askForRoot(cmd.Name(), unit)
			}
			return c.startup(cmd.Context(), unit)
		},
	}
	choice.register(cmd)
	cmd.Flags().BoolVar(&show, "print", false, "print the unit and install nothing")
	return cmd
}

func newUnstartup(c *cli) *cobra.Command {
	var choice unitFlags
	cmd := &cobra.Command{
		Use:   "unstartup [systemd]",
		Short: "Stop and remove the unit that startup installed",
		Long: `Stop and remove the unit that startup installed, or stop and disable the package's.
Apps that run under it stop too, and stay on the list: "pmgo resurrect" starts
them without systemd.`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			unit, err := choice.unit(args)
			if err != nil {
				return err
			}
			if found, ok := systemd.Serving(unit.Home); ok && choice.name == "" && !choice.userUnit {
				unit.Service = found
			}
			if !unit.User && os.Geteuid() != 0 {
				return c.askForRoot(cmd.Name(), unit)
			}
			if err := unit.Uninstall(cmd.Context()); err != nil {
				return err
			}
			c.done("%s is stopped and removed; `pmgo resurrect` starts its apps without systemd", unit.File())
			return nil
		},
	}
	choice.register(cmd)
	return cmd
}

func (f *unitFlags) unit(args []string) (unit systemd.Unit, err error) {
	// PM2 takes a distribution's name for its init system.
	if len(args) > 0 && !slices.Contains(strings.Fields("systemd ubuntu debian centos arch oracle"), args[0]) {
		return unit, fmt.Errorf("cannot write a service for %q: pmgo knows only systemd; have that init system run `pmgo daemon`, which stays in the foreground", args[0])
	}
	if f.userUnit && (f.account != "" || f.waitIP) {
		return unit, errors.New("cannot use --user or --wait-ip with --user-unit, which runs as you and cannot wait for the network; leave one out")
	}
	account, err := lookupAccount(cmp.Or(f.account, strconv.Itoa(os.Geteuid())))
	if err != nil {
		return unit, err
	}
	unit.Account, unit.User, unit.WaitForNetwork = account.Username, f.userUnit, f.waitIP
	unit.Name = strings.TrimSuffix(f.name, ".service")
	if f.userUnit {
		unit.Name = cmp.Or(unit.Name, "pmgo")
	}
	unit.Name = cmp.Or(unit.Name, "pmgo-"+unit.Account)

	switch {
	case f.userHome != "":
		unit.Home, err = home.At(string(home.Default(f.userHome)))
	case f.account == "" || os.Getenv(home.Var) != "":
		unit.Home, err = home.Find()
	case account.HomeDir == "":
		err = fmt.Errorf("cannot find the home of user %s in /etc/passwd; name it with --hp", account.Uid)
	default:
		unit.Home, err = home.At(string(home.Default(account.HomeDir)))
	}
	if err == nil {
		unit.Executable, err = installedPath()
	}
	return unit, err
}

// lookupAccount takes a name or a number. A number need not be in
// /etc/passwd, which is all that a static binary can read.
func lookupAccount(name string) (*user.User, error) {
	if _, err := strconv.ParseUint(name, 10, 32); err != nil {
		account, err := user.Lookup(name)
		if err != nil {
			return nil, fmt.Errorf("cannot find user %q in /etc/passwd; give the user's number, with --hp", name)
		}
		return account, nil
	}
	if account, err := user.LookupId(name); err == nil {
		return account, nil
	}
	account := &user.User{Uid: name, Username: name}
	if name == strconv.Itoa(os.Geteuid()) {
		account.HomeDir = os.Getenv("HOME")
	}
	return account, nil
}

// installedPath keeps a symlink that pmgo was called through, since an
// upgrade may point it at another file.
func installedPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find pmgo's own binary: %w", err)
	}
	if called, err := exec.LookPath(os.Args[0]); err == nil && sameFile(called, path) {
		return filepath.Abs(called)
	}
	return path, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (c *cli) askForRoot(verb string, unit systemd.Unit) error {
	words := []string{"sudo", "env", home.Var + "=" + string(unit.Home), unit.Executable, verb, "-u", unit.Account}
	if unit.Name != "pmgo-"+unit.Account {
		words = append(words, "--service-name", unit.Name)
	}
	if unit.WaitForNetwork {
		words = append(words, "--wait-ip")
	}
	if !systemd.Booted() {
		c.warn("systemd does not run this machine, so no unit will work here; have its init system run `pmgo daemon`")
	}
	c.note("A system unit needs root, though `pmgo %s --user-unit` does not. Run:", verb)
	fmt.Fprintln(c.stdout, shellLine(words))
	return exitStatus(1)
}

func (c *cli) startup(ctx context.Context, unit systemd.Unit) error {
	if err := unit.Install(ctx); err != nil {
		return err
	}
	c.done("%s is installed and enabled", unit.Path())
	if unit.User && !systemd.Lingers() {
		c.warn("it runs only while you are logged in, until you run `loginctl enable-linger`")
	}
	info, err := client.Probe(ctx, unit.Home)
	switch {
	case errors.Is(err, client.ErrNoDaemon):
		if err := unit.Start(ctx); err != nil {
			return err
		}
		c.done("the daemon runs under systemd")
	case !info.GetUnderSystemd():
		c.note("The daemon that runs now is left alone until the next boot. `%s` moves it under systemd now, and restarts its apps once.", unit.Command("start"))
	}
	return nil
}
