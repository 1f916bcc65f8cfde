// Package static is the file server behind "pmgo serve".
package static

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// Site says what to serve, and how. It travels in PM2's PM2_SERVE_* variables,
// so that a config file can describe one.
type Site struct {
	Dir, Host, Port string
	// Homepage is a folder's own page, and under SPA the page for unknown paths.
	Homepage string
	SPA      bool
	// Listing lists a folder that has no page.
	Listing bool
	// Username and Password turn on basic authentication.
	Username, Password string
}

const prefix = "PM2_SERVE_"

func (s *Site) texts() map[string]*string {
	return map[string]*string{
		"PATH": &s.Dir, "HOST": &s.Host, "PORT": &s.Port, "HOMEPAGE": &s.Homepage,
		"BASIC_AUTH_USERNAME": &s.Username, "BASIC_AUTH_PASSWORD": &s.Password,
	}
}

func (s *Site) switches() map[string]*bool { return map[string]*bool{"SPA": &s.SPA, "FTP": &s.Listing} }

// Complete fills what s leaves open from the variables, then from the defaults,
// and checks the result.
func (s *Site) Complete(getenv func(string) string) error {
	for name, text := range s.texts() {
		*text = cmp.Or(*text, getenv(prefix+name))
	}
	isOn := func(name string) bool {
		on, _ := strconv.ParseBool(getenv(prefix + name))
		return on
	}
	for name, on := range s.switches() {
		*on = *on || isOn(name)
	}
	s.Dir, s.Port = cmp.Or(s.Dir, "."), cmp.Or(s.Port, "8080")
	s.Homepage = cmp.Or(strings.TrimLeft(s.Homepage, "./"), "index.html")
	if err := s.check(isOn("BASIC_AUTH")); err != nil {
		return fmt.Errorf("cannot serve %q: %w", s.Dir, err)
	}
	return nil
}

func (s *Site) check(needsAuth bool) error {
	if port, err := strconv.ParseUint(s.Port, 10, 16); err != nil || port == 0 {
		return fmt.Errorf("%q is not a port; give a number from 1 to 65535", s.Port)
	}
	if (needsAuth || s.Username != "" || s.Password != "") && (s.Username == "" || s.Password == "") {
		return errors.New("basic authentication needs both a username and a password")
	}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return fmt.Errorf("%w; name a folder that exists", errors.Unwrap(err))
	}
	return root.Close()
}

// Env is the variables from which Complete makes the same Site.
func (s *Site) Env() map[string]string {
	env := map[string]string{}
	for name, text := range s.texts() {
		if *text != "" {
			env[prefix+name] = *text
		}
	}
	for name, on := range s.switches() {
		env[prefix+name] = strconv.FormatBool(*on)
	}
	return env
}

// Address is where to listen.
func (s *Site) Address() string { return net.JoinHostPort(s.Host, s.Port) }
