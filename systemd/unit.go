package systemd

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pmgo/pmgo/internal/home"
)

// signature marks the files that pmgo may overwrite or remove.
const signature = "# Written by pmgo. Put changes in a drop-in, with `systemctl edit`.\n"

// Unit describes a unit file.
type Unit struct {
	Service
	// Account is the user that a system unit runs as.
	Account string
	// Home is empty for the account's default.
	Home       home.Dir
	Executable string
	// WaitForNetwork holds a system unit back until the network is configured.
	WaitForNetwork bool
}

// Packaged returns the units that a package ships, for a binary at executable:
// the system template pmgo@USER, and the user unit pmgo.
func Packaged(executable string) []Unit {
	return []Unit{
		{Name: "pmgo@", Account: instance, Executable: executable},
		{Name: "pmgo", User: true, Executable: executable},
	}
}

// instance stands for what follows the @ in a template's name.
const instance = "%i"

// Text returns the unit file.
func (u Unit) Text() (string, error) {
	if err := u.check(); err != nil {
		return "", fmt.Errorf("cannot write a unit: %w", err)
	}
	var b strings.Builder
	line := func(parts ...string) { b.WriteString(strings.Join(parts, "") + "\n") }

	line(signature, "[Unit]")
	if u.User {
		line("Description=pmgo process supervisor")
	} else {
		line("Description=pmgo process supervisor for ", u.Account)
		if u.WaitForNetwork {
			line("Wants=network-online.target\nAfter=network-online.target")
		}
		line("After=network.target nss-user-lookup.target remote-fs.target")
	}

	line("\n[Service]\nType=notify")
	if !u.User {
		line("User=", u.Account)
	}
	if u.Home != "" {
		line(homeSetting(u.Home))
	}
	line("ExecStart=", quote(u.Executable), " daemon")
	line("ExecReload=", quote(u.Executable), " daemon --reload")
	line(`Restart=on-failure
RestartSec=1
WatchdogSec=60
# pmgo stops the apps itself, each within its kill_timeout.
KillMode=mixed
TimeoutSec=5min
# An app that runs out of memory must not take the others with it.
OOMPolicy=continue
LimitNOFILE=524288
TasksMax=infinity
SyslogIdentifier=pmgo`)

	line("\n[Install]\nWantedBy=", u.target())
	return b.String(), nil
}

func (u Unit) check() error {
	if err := u.Service.check(); err != nil {
		return err
	}
	for _, path := range []string{string(u.Home), u.Executable} {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return fmt.Errorf("systemd cannot take the path %q; use one of printable characters", path)
		}
	}
	if strings.ContainsAny(u.Executable, `"'\`) {
		return fmt.Errorf("systemd cannot run %q, which has a quote or a backslash in it; move pmgo", u.Executable)
	}
	if !u.User && u.Account != instance && !plain(u.Account) {
		return fmt.Errorf("%q is not a user name that systemd takes; give the user's number instead", u.Account)
	}
	return nil
}

// plain reports whether a name needs no escaping in a unit, a path or a command line.
func plain(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@"
	return name != "" && len(name) < 200 && name[0] != '-' && name[0] != '.' && strings.Trim(name, allowed) == ""
}

func homeSetting(dir home.Dir) string { return "Environment=" + quote(home.Var+"="+string(dir)) }

// quote makes text one word of a unit file, with no specifier in it.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}
