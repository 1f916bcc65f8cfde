package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/version"
)

func TestWithoutADaemon(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "home")
	t.Setenv(home.Var, dir)
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{"", 1, "", "Usage:"},
		{"-v", 0, version.String() + "\n", ""},
		{"-V", 0, version.String() + "\n", ""},
		{"--version", 0, version.String() + "\n", ""},
		{"lsit --sort cpu", 1, "", "did you mean `pmgo list`"},
		{"app.js", 1, "", "use `pmgo start app.js`"},
		{"list --bogus", 1, "", "unknown flag: --bogus; see `pmgo list --help`"},
		{"restart api --updateenv", 1, "", "did you mean --update-env?"},
		{"rm api", 1, "", "did you mean `pmgo delete`?"},
		{"list --sort size", 1, "", `cannot sort by "size"`},
		{"install pm2-logrotate", 1, "", "log rotation is built in"},
		{"deploy production", 1, "", "pmgo apply"},
		{"scale api", 1, "", "usage: pmgo scale NAME"},
		{"scale api many", 1, "", "give a number"},
		{"__complete ping x", 0, ":4\n", "NoFileComp"},
		{"__complete list --sort m", 0, strings.ReplaceAll(sortFields, ", ", "\n") + "\n:4\n", "NoFileComp"},
		{"list", 0, "", "No daemon is running"},
		{"-s --no-color ls all", 0, "", ""},
		{"-s jlist", 0, "[]", ""},
		{"prettylist", 0, "[]\n", ""},
		{"pid api", 0, "\n", ""},
		{"id api", 0, "[]\n", ""},
		{"kill", 0, "", "No daemon is running"},
		{"describe api", 1, "", "no daemon is running"},
		{"events", 0, "", "No daemon is running"},
		{"logs", 0, "", "No daemon is running"},
		{"logs api", 1, "", `cannot find "api"`},
		{"logs --lines x", 1, "", `"-n, --lines" flag: must be a non-negative integer; see`},
		{"sendSignal SIGHUP api", 1, "", "no daemon is running"},
		{"monit", 1, "", "not a terminal"},
	} {
		var stdout, stderr strings.Builder
		code := (&cli{stdout: &stdout, stderr: &stderr}).run(t.Context(), append([]string{}, strings.Fields(c.line)...))
		if code != c.code || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) || c.stderr == "" && stderr.Len() > 0 {
			t.Errorf("pmgo %s: exit %d, stdout %q, stderr %q", c.line, code, &stdout, &stderr)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("reading made a home: %v", err)
	}
}

func TestAUnitForAnUnknownUserNeedsItsHome(t *testing.T) {
	t.Setenv(home.Var, "")
	if _, err := (&unitFlags{account: "424242"}).unit(nil); err == nil || !strings.Contains(err.Error(), "--hp") {
		t.Errorf("without --hp: %v", err)
	}
	if unit, err := (&unitFlags{account: "424242", userHome: "/srv"}).unit(nil); err != nil || unit.Home != "/srv/.pmgo" {
		t.Errorf("with --hp: %q, %v", unit.Home, err)
	}
}

func TestFlagsMayComeBeforeTheVerb(t *testing.T) {
	root := newRoot(&cli{})
	for line, want := range map[string]string{
		"--watch list api":      "list --watch api",
		"-s --sort status ls":   "ls -s --sort status",
		"--sort=cpu -m list":    "list --sort=cpu -m",
		"-n 5 -f events list":   "events -n 5 -f list",
		"--name log start x":    "start --name log x",
		"--typo start x":        "start --typo x",
		"-s no-such-verb list":  "-s no-such-verb list",
		"describe --silent pid": "describe --silent pid",
	} {
		if got := strings.Join(verbFirst(root, strings.Fields(line)), " "); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestNoVerbIsAlsoLeftOut(t *testing.T) {
	for _, verb := range newRoot(&cli{}).Commands() {
		for _, name := range append(verb.Aliases, verb.Name()) {
			if instead(name) != "" {
				t.Errorf("%q exists, and is listed as left out", name)
			}
		}
	}
}

func TestReport(t *testing.T) {
	var stderr strings.Builder
	c := &cli{stderr: &stderr}
	if code := c.report(fmt.Errorf("wrapped: %w", exitStatus(7))); code != 7 || stderr.Len() > 0 {
		t.Errorf("exit %d, stderr %q", code, &stderr)
	}
	code := c.report(fmt.Errorf("file.yml: %w", status.Error(codes.NotFound, "cannot find \x1b[2Jit")))
	if want := "error: file.yml: cannot find it\n"; code != 1 || stderr.String() != want {
		t.Errorf("exit %d, stderr %q, want %q", code, &stderr, want)
	}
}

func TestMaskWords(t *testing.T) {
	got := maskLine("DB_PASS=a run --port 80 --token b --api-key=c redis://u:d@host -v file")
	if want := "DB_PASS=# run --port 80 --token # --api-key=# # -v file"; strings.ReplaceAll(got, "********", "#") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShellLine(t *testing.T) {
	if got, want := shellLine([]string{"--q=1", "a b", "", "it's", "$x"}), `--q=1 'a b' '' 'it'\''s' '$x'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// BenchmarkRoot is paid at every start of the binary.
func BenchmarkRoot(b *testing.B) {
	for b.Loop() {
		newRoot(&cli{})
	}
}
