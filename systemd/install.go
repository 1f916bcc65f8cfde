package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// Install writes and enables the unit. If that fails, it puts back what was there.
func (u Unit) Install(ctx context.Context) error {
	text, err := u.Text()
	if err != nil {
		return err
	}
	if !Booted() {
		return errors.New("cannot install a unit: systemd does not run this machine; have its init system run `pmgo daemon`, or in a container use `pmgo runtime`")
	}
	before, err := u.read()
	if err == nil || errors.Is(err, os.ErrNotExist) {
		err = u.checkClashes(before)
	}
	if err == nil {
		err = u.checkAccount(ctx)
	}
	if err == nil {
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

// checkClashes keeps to one unit for a home, and one home for a unit.
func (u Unit) checkClashes(present []byte) error {
	if present == nil {
		// The new file would hide a package's unit of that name.
		present = u.enabledText()
	}
	if present != nil && !u.serves(string(present), u.Home) {
		return errors.New("it exists, for another home; choose another name with --service-name")
	}
	if other, ok := Serving(u.Home); ok && other != u.Service {
		return fmt.Errorf("%s already runs %q; run `%s` first", other.File(), u.Home, other.Command("disable"))
	}
	return nil
}

// checkAccount finds now what would otherwise fail at the next boot. It leaves
// out an account that is not in /etc/passwd, whose groups are unknown.
func (u Unit) checkAccount(ctx context.Context) error {
	account, err := user.Lookup(u.Account)
	if u.User || err != nil {
		return nil
	}
	if other, ok := (Service{User: true, ownerHome: account.HomeDir}).serving(u.Home); ok {
		return fmt.Errorf("the user unit %s already runs %q; run `%s` as %s first", other.File(), u.Home, other.Command("disable"), u.Account)
	}
	if denied(ctx, account, "-x", u.Executable) {
		return fmt.Errorf("user %s may not run %q; copy pmgo to /usr/local/bin, and run that one", u.Account, u.Executable)
	}
	if folder := nearestFolder(string(u.Home)); denied(ctx, account, "-w", folder) {
		return fmt.Errorf("user %s may not write in %q, and needs %q; create that for the user, or choose another with --hp", u.Account, folder, u.Home)
	}
	return nil
}

// denied has test(1) try a path as the account.
func denied(ctx context.Context, account *user.User, access, path string) bool {
	number := func(id string) uint32 {
		n, _ := strconv.ParseUint(id, 10, 32)
		return uint32(n)
	}
	credential := &syscall.Credential{Uid: number(account.Uid), Gid: number(account.Gid)}
	groups, _ := account.GroupIds()
	for _, group := range groups {
		credential.Groups = append(credential.Groups, number(group))
	}
	test := exec.CommandContext(ctx, "test", access, path)
	test.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	_, refused := errors.AsType[*exec.ExitError](test.Run())
	return refused
}

// nearestFolder is the path, or the first above it that can be seen.
func nearestFolder(path string) string {
	if _, err := os.Stat(path); err != nil && path != filepath.Dir(path) {
		return nearestFolder(filepath.Dir(path))
	}
	return path
}

// Uninstall stops the unit, and with it the apps, and removes it. Left to run
// without its file, it would be killed by its own watchdog. The file of a
// package's unit stays.
func (s Service) Uninstall(ctx context.Context) error {
	_, err := s.read()
	switch {
	case !errors.Is(err, os.ErrNotExist):
	case bytes.HasPrefix(s.enabledText(), []byte(signature)):
		err = nil
	default:
		err = errors.New("there is no such unit; give the options that `pmgo startup` was given")
	}
	if err == nil {
		err = s.systemctl(ctx, "disable", "--now", s.File())
	}
	if err == nil {
		// A unit that has failed stays listed, even without its file.
		_ = s.systemctl(ctx, "reset-failed", s.File())
		err = os.RemoveAll(s.Path())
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
