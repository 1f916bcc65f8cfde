package systemd

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the files under units/")

func text(t *testing.T, u Unit) string {
	t.Helper()
	text, err := u.Text()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestPackagedUnitsAreCurrent(t *testing.T) {
	for _, u := range Packaged("/usr/bin/pmgo") {
		path := filepath.Join("units", u.File())
		if *update {
			if err := os.WriteFile(path, []byte(text(t, u)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != text(t, u) {
			t.Errorf("%s is out of date; run go test ./systemd -update", path)
		}
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze := testenv.Need(t, "systemd-analyze")
	folder := filepath.Join(t.TempDir(), "100% of $my apps")
	executable := filepath.Join(folder, "pmgo")
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(executable, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	dir := home.Dir(folder + `/a "b" \ %h`)
	for _, u := range append(Packaged(executable),
		Unit{Name: "pmgo-root", Account: "root", Home: dir, Executable: executable, WaitForNetwork: true},
		Unit{Name: "own", User: true, Home: dir, Executable: executable},
	) {
		t.Run(u.Name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), u.File())
			if err := os.WriteFile(path, []byte(text(t, u)), 0o644); err != nil {
				t.Fatal(err)
			}
			verify := exec.Command(analyze, "verify", path)
			if u.User {
				verify.Args = append(verify.Args, "--user")
				verify.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+t.TempDir())
			}
			// A line that systemd skips is only a warning, which names the file.
			if output, err := verify.CombinedOutput(); err != nil || strings.Contains(string(output), u.Name) {
				t.Errorf("%v\n%s\n%s", err, output, text(t, u))
			}
		})
	}
}

func TestTextStaysText(t *testing.T) {
	for want, spoil := range map[string]func(*Unit){
		"not a service name": func(u *Unit) { u.Name = "a/../x" },
		"not a user name":    func(u *Unit) { u.Account = "web\nUser=root" },
		"printable":          func(u *Unit) { u.Home = "/srv\nExecStartPre=/bin/false" },
		"move pmgo":          func(u *Unit) { u.Executable = `/opt/"/pmgo` },
	} {
		u := Unit{Name: "pmgo-web", Account: "web", Home: "/srv", Executable: "/usr/bin/pmgo"}
		spoil(&u)
		if _, err := u.Text(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnitServesOnlyItsHome(t *testing.T) {
	t.Setenv("HOME", "/home/web")
	written := Unit{Name: "pmgo", User: true, Home: "/srv/a %", Executable: "/usr/bin/pmgo"}
	packaged := Packaged("/usr/bin/pmgo")
	packaged[0].Name += "root"
	for _, c := range []struct {
		unit Unit
		dir  home.Dir
		want bool
	}{
		{written, "/srv/a %", true},
		{written, "/srv/a", false},
		{written, "/home/web/.pmgo", false},
		{packaged[0], "/root/.pmgo", true},
		{packaged[0], "/home/web/.pmgo", false},
		{packaged[1], "/home/web/.pmgo", true},
		{packaged[1], "/srv/a", false},
	} {
		if got := c.unit.serves(text(t, c.unit), c.dir); got != c.want {
			t.Errorf("%s serves %q: got %v", c.unit.File(), c.dir, got)
		}
	}
}

func TestPM2UnitIsKnownByItsHome(t *testing.T) {
	const unit = "[Service]\nUser=web\nEnvironment=PM2_HOME=/home/web/.pm2\nRestart=on-failure\n"
	for dir, want := range map[string]bool{"/home/web/.pm2": true, "/home/web/.pm2/": true, "/home/web": false, "/root/.pm2": false} {
		if got := setsPM2Home(unit, dir); got != want {
			t.Errorf("%s: got %v", dir, got)
		}
	}
}
