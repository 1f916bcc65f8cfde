package ecosystem

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/app"
)

// rig is a Loader in a folder of its own, which keeps its warnings.
type rig struct {
	*Loader
	t        testing.TB
	warnings []string
}

func newRig(t testing.TB, args ...string) *rig {
	t.Helper()
	return rigIn(t, t.TempDir(), args...)
}

func rigIn(t testing.TB, dir string, args ...string) *rig {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	r := &rig{t: t}
	r.Loader = &Loader{
		Dir:     dir,
		Environ: []string{"PATH=" + os.Getenv("PATH"), "HOME=/home/me"},
		Flags:   AllFlags(set),
		Stderr:  io.Discard,
		Warn:    func(format string, args ...any) { r.warnings = append(r.warnings, fmt.Sprintf(format, args...)) },
	}
	r.check(set.Parse(args))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	r.check(os.WriteFile(path, []byte(text), 0o644))
}

func (r *rig) load(name, text string) []*app.Spec {
	r.t.Helper()
	r.write(name, text)
	specs, err := r.File(r.t.Context(), name)
	r.check(err)
	return specs
}

func (r *rig) refuses(name, text string, parts ...string) {
	r.t.Helper()
	r.write(name, text)
	specs, err := r.File(r.t.Context(), name)
	if err == nil || specs != nil {
		r.t.Fatalf("%.200s loaded, want an error with %q", text, parts)
	}
	contains(r.t, err.Error(), parts...)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in: %s", part, text)
		}
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func names(specs []*app.Spec) string {
	var list []string
	for _, spec := range specs {
		list = append(list, spec.Name)
	}
	return strings.Join(list, " ")
}
