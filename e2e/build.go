package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// builds holds a func() (string, error) for each program that tests have asked for.
var builds sync.Map

// buildDir is open to all, since some tests run as another user.
func buildDir() string { return filepath.Join(os.TempDir(), fmt.Sprint("pmgo-e2e-", os.Getpid())) }

// Repo returns the absolute path of a file in the checkout.
func Repo(path ...string) string {
	root, _ := filepath.Abs("..")
	return filepath.Join(root, filepath.Join(path...))
}

// Race reports whether the tests, and so the pmgo they run, detect data races.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Binary returns the pmgo under test.
func Binary(t testing.TB) string {
	t.Helper()
	if Race() {
		return Build(t, "./cmd/pmgo", "-race")
	}
	return Build(t, "./cmd/pmgo")
}

// Build compiles a main package, named from the top of the checkout, once for
// all tests. It is static unless the flags hold -race.
func Build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	key := fmt.Sprint(pkg, flags)
	once, _ := builds.LoadOrStore(key, sync.OnceValues(func() (string, error) { return build(pkg, flags) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(pkg string, flags []string) (string, error) {
	touchSources()
	if err := os.MkdirAll(buildDir(), 0o755); err != nil {
		return "", err
	}
	dir, err := openTempDir(buildDir(), "")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, strings.TrimSuffix(filepath.Base(pkg), ".go"))
	cmd := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-w", "-o", path}, flags, []string{pkg})...)
	cmd.Dir = Repo()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if slices.Contains(flags, "-race") {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}

// touchSources lists the checkout. Go's test cache notes what a test reads, and
// would otherwise keep a result after the program has changed.
func touchSources() {
	_ = filepath.WalkDir(Repo(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != Repo() && (entry.Name() == "node_modules" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		return nil
	})
}

func openTempDir(parent, prefix string) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
