package main

import (
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	pm2Package    = "pm2@7.1.5"
	pebblePackage = "github.com/canonical/pebble/cmd/pebble@v1.28.0"
)

//go:embed apps
var appSources embed.FS

// bench is one run: its options, the programs under test, and the figures so far.
type bench struct {
	options
	dir      string
	results  results
	failures int
}

func (b *bench) probe() string  { return filepath.Join(b.dir, "apps", "probe") }
func (b *bench) server() string { return filepath.Join(b.dir, "apps", "server.js") }

// prepare finds, builds or installs all that the chosen works need, and sets
// the paths of pmgo, PM2 and Pebble.
func (b *bench) prepare() error {
	needs := []string{"cc"}
	for _, w := range b.works {
		needs = append(needs, w.needs...)
	}
	for _, p := range b.peers {
		needs = append(needs, p.needs...)
	}
	for _, program := range needs {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("cannot find %q; on Debian, run `apt-get install gcc nodejs npm runit supervisor wrk`", program)
		}
	}
	if err := os.CopyFS(b.dir, appSources); err != nil {
		return err
	}
	_, err := output("cc", "-O2", "-static", "-o", b.probe(), b.probe()+".c")
	if err == nil && slices.Contains(b.peers, pmgo) {
		err = provide(&b.pmgo, filepath.Join(b.dir, "pmgo"),
			"env", "CGO_ENABLED=0", "go", "build", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", b.dir, "github.com/pmgo/pmgo/cmd/pmgo")
	}
	if err == nil && slices.Contains(b.peers, pm2) {
		err = provide(&b.pm2, filepath.Join(b.dir, "node_modules", ".bin", "pm2"),
			"npm", "install", "--prefix", b.dir, "--ignore-scripts", "--no-audit", "--no-fund", pm2Package)
	}
	if err == nil && slices.Contains(b.peers, pebble) {
		err = provide(&b.pebble, filepath.Join(b.dir, "pebble"),
			"env", "CGO_ENABLED=0", "GOBIN="+b.dir, "go", "install", "-ldflags=-s -w", pebblePackage)
	}
	return err
}

// provide makes the path of a program absolute. If it is empty, it runs the
// command that puts one at made.
func provide(path *string, made string, command ...string) (err error) {
	if *path == "" {
		log.Print("preparing ", filepath.Base(made))
		*path = made
		_, err = output(command...)
		return err
	}
	if *path, err = exec.LookPath(*path); err == nil {
		*path, err = filepath.Abs(*path)
	}
	return err
}

func output(argv ...string) (string, error) {
	text, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w\n%s", strings.Join(argv, " "), err, text)
	}
	return strings.TrimSpace(string(text)), nil
}

// conditions names the machine and the versions.
func (b *bench) conditions() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(cpuinfo), "model name\t:")
	model, _, _ = strings.Cut(model, "\n")
	kernel, _ := output("uname", "-r")
	parts := []string{fmt.Sprintf("%d cores (%s%s)", runtime.NumCPU(), runtime.GOARCH, model), "Linux " + kernel}
	if node, err := output("node", "--version"); err == nil {
		parts = append(parts, "Node "+strings.TrimPrefix(node, "v"))
	}
	b.inTurn(b.peers, func(s *site) {
		lines := strings.Split(strings.TrimSpace(s.run(s.peer.version(s)...)), "\n")
		parts = append(parts, strings.TrimSpace(s.peer.name+" "+lines[len(lines)-1]))
	})
	return strings.Join(parts, ", ") + "."
}
