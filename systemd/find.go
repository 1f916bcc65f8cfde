package systemd

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/pmgo/pmgo/internal/home"
)

// Booted reports whether systemd manages this machine.
func Booted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// Serving finds the enabled unit that runs a daemon for the home.
func Serving(dir home.Dir) (Service, bool) {
	if s, ok := (Service{User: true}).serving(dir); ok {
		return s, true
	}
	return Service{}.serving(dir)
}

// StartsPM2 finds the enabled system unit that brings back the apps of a PM2 home at boot.
func StartsPM2(pm2Home string) (Service, bool) {
	return Service{}.find(func(_ Service, text string) bool { return setsPM2Home(text, pm2Home) })
}

func setsPM2Home(text, pm2Home string) bool {
	return strings.Contains(text, "\nEnvironment=PM2_HOME="+filepath.Clean(pm2Home)+"\n")
}

func (s Service) serving(dir home.Dir) (Service, bool) {
	return s.find(func(s Service, text string) bool { return s.serves(text, dir) })
}

// find returns the first enabled unit that matches, of those under s's service manager.
func (s Service) find(matches func(s Service, text string) bool) (Service, bool) {
	if !Booted() {
		return Service{}, false
	}
	entries, _ := os.ReadDir(s.wants())
	for _, entry := range entries {
		s.Name = strings.TrimSuffix(entry.Name(), ".service")
		if matches(s, string(s.enabledText())) {
			return s, true
		}
	}
	return Service{}, false
}

// enabledText is the unit's file wherever that is, or nil if it is not enabled.
func (s Service) enabledText() []byte {
	text, _ := os.ReadFile(filepath.Join(s.wants(), s.File()))
	return text
}

func (s Service) serves(text string, dir home.Dir) bool {
	if !strings.HasPrefix(text, signature) {
		return false
	}
	if strings.Contains(text, home.Var+"=") {
		return strings.Contains(text, homeSetting(dir)+"\n")
	}
	// A packaged unit runs its user's default home.
	userHome := cmp.Or(s.ownerHome, os.Getenv("HOME"))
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
