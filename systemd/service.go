package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Service names a unit.
type Service struct {
	// Name leaves out ".service".
	Name string
	// User selects the caller's own service manager instead of the system's.
	User bool
	// ownerHome is set for a user unit that is not the caller's.
	ownerHome string
}

// File is the unit's full name.
func (s Service) File() string { return s.Name + ".service" }

// Path is where Install puts the unit.
func (s Service) Path() string { return filepath.Join(s.folder(), s.File()) }

// wants is the folder with a link to each unit that is enabled.
func (s Service) wants() string { return filepath.Join(s.folder(), s.target()+".wants") }

func (s Service) folder() string {
	switch {
	case !s.User:
		return "/etc/systemd/system"
	case s.ownerHome != "":
		return filepath.Join(s.ownerHome, ".config/systemd/user")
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
