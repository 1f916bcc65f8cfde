package systemd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/pmgo/pmgo/internal/home"
)

// Service names a unit.
type Service struct {
	// Name leaves out ".service".
	Name string
	// User selects the caller's own service manager instead of the system's.
	User bool
}

// File is the unit's full name.
func (s Service) File() string { return s.Name + ".service" }

// Path is where Install puts the unit.
func (s Service) Path() string { return filepath.Join(s.folder(), s.File()) }

func (s Service) folder() string {
	if !s.User {
		return "/etc/systemd/system"
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "systemd/user")
}

func (s Service) target() string {
	if s.User {
		return "default.target"
	}
	return "multi-user.target"
}

func (s Service) check() error {
	if !plain(s.Name) {
		return fmt.Errorf("%q is not a service name; use letters, digits, '-', '_' and '.'", s.Name)
	}
	return nil
}

// Command is what the caller would type to do verb to the unit.
func (s Service) Command(verb string) string {
	switch {
	case s.User:
		return "systemctl --user " + verb + " " + s.Name
	case os.Geteuid() != 0:
		return "sudo systemctl " + verb + " " + s.Name
	}
	return "systemctl " + verb + " " + s.Name
}

func (s Service) systemctl(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, "systemctl", append([]string{"--no-ask-password"}, args...)...)
	if s.User {
		cmd.Args = append(cmd.Args, "--user")
		// su and cron leave this unset.
		runtimeDir := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Geteuid()))
		cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+runtimeDir)
	}
	output, err := cmd.CombinedOutput()
	if reason, _, _ := strings.Cut(string(output), "\n"); err != nil && reason != "" {
		return errors.New(strings.TrimSuffix(reason, "."))
	}
	return err
}

// Start starts the unit and waits until its daemon serves.
func (s Service) Start(ctx context.Context) error {
	if err := s.systemctl(ctx, "start", s.File()); err != nil {
		return fmt.Errorf("cannot start the daemon, which is %s's to run: %w; run `%s`, and see `%s`", s.File(), err, s.Command("start"), s.Command("status"))
	}
	return nil
}

// Install writes and enables the unit. If that fails, it puts back what was there.
func (u Unit) Install(ctx context.Context) error {
	text, err := u.Text()
	if err != nil {
		return err
	}
	if !Booted() {
		return errors.New("cannot install a unit: systemd does not run this machine; have its init system run `pmgo daemon`, or in a container use `pmgo runtime`")
	}
	if other, ok := Serving(u.Home); ok && other != u.Service {
		return fmt.Errorf("cannot install %s: %s already runs %q; run `%s` first", u.File(), other.File(), u.Home, other.Command("disable"))
	}
	before, err := u.read()
	if err == nil && !bytes.Contains(before, []byte(homeSetting(u.Home)+"\n")) {
		err = errors.New("it exists, for another home; choose another name with --service-name")
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		err = u.write([]byte(text))
	}
	if err != nil {
		return fmt.Errorf("cannot install %q: %w", u.Path(), err)
	}
	if err := u.systemctl(ctx, "enable", u.File()); err != nil {
		if before == nil {
			_ = os.Remove(u.Path())
		} else {
			_ = u.write(before)
		}
		return fmt.Errorf("cannot enable %s: %w", u.File(), err)
	}
	return nil
}

// Uninstall stops the unit, and with it the apps, and removes it. Left to run
// without its file, it would be killed by its own watchdog.
func (s Service) Uninstall(ctx context.Context) error {
	_, err := s.read()
	if errors.Is(err, os.ErrNotExist) {
		err = errors.New("there is no such unit; give the options that `pmgo startup` was given")
	}
	if err == nil {
		err = s.systemctl(ctx, "disable", "--now", s.File())
	}
	if err == nil {
		err = os.Remove(s.Path())
	}
	if err == nil {
		err = s.systemctl(ctx, "daemon-reload")
	}
	if err != nil {
		return fmt.Errorf("cannot remove %q: %w", s.Path(), err)
	}
	return nil
}

// read returns the unit's file, if pmgo wrote it.
func (s Service) read() ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(s.Path())
	if err == nil && !bytes.HasPrefix(text, []byte(signature)) {
		return nil, errors.New("pmgo did not write that unit; give another name with --service-name")
	}
	return text, err
}

func (s Service) write(text []byte) error {
	if err := os.MkdirAll(s.folder(), 0o755); err != nil {
		return err
	}
	draft := s.Path() + ".new"
	defer os.Remove(draft)
	if err := os.WriteFile(draft, text, 0o644); err != nil {
		return err
	}
	// Whatever root's umask, the unit's user has to find it.
	if err := os.Chmod(draft, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, s.Path())
}

// Serving finds the enabled unit that runs a daemon for the home.
func Serving(dir home.Dir) (Service, bool) {
	if !Booted() {
		return Service{}, false
	}
	for _, s := range []Service{{User: true}, {User: false}} {
		wants := filepath.Join(s.folder(), s.target()+".wants")
		entries, _ := os.ReadDir(wants)
		for _, entry := range entries {
			s.Name = strings.TrimSuffix(entry.Name(), ".service")
			text, _ := os.ReadFile(filepath.Join(wants, entry.Name()))
			if bytes.HasPrefix(text, []byte(signature)) && s.serves(string(text), dir) {
				return s, true
			}
		}
	}
	return Service{}, false
}

func (s Service) serves(text string, dir home.Dir) bool {
	if strings.Contains(text, home.Var+"=") {
		return strings.Contains(text, homeSetting(dir)+"\n")
	}
	// A packaged unit runs its user's default home.
	userHome := os.Getenv("HOME")
	if _, name, ok := strings.Cut(s.Name, "@"); ok {
		account, err := user.Lookup(name)
		if err != nil {
			return false
		}
		userHome = account.HomeDir
	}
	return dir == home.Default(userHome)
}

// Lingers reports whether the caller's user units run while the caller is logged out.
func Lingers() bool {
	account, err := user.Current()
	if err == nil {
		_, err = os.Stat(filepath.Join("/var/lib/systemd/linger", account.Username))
	}
	return err == nil
}
