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
	"syscall"
)

const (
	pm2Package = "pm2@7.0.4"
	// softFileLimit is what most shells give, and so what every supervisor gets here.
	softFileLimit = 1024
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

// prepare finds, builds or installs all that the chosen works need.
func prepare(o options, dir string) (*bench, error) {
	b := &bench{options: o, dir: dir}
	needs := []string{"cc"}
	var used []*peer
	for _, w := range o.works {
		for _, p := range b.peersOf(w) {
			used = append(used, p)
			needs = slices.Concat(needs, w.needs, p.needs)
		}
	}
	if len(used) == 0 {
		return nil, fmt.Errorf("none of these peers can do that work; see -help")
	}
	b.peers = slices.DeleteFunc(slices.Clone(o.peers), func(p *peer) bool { return !slices.Contains(used, p) })
	for _, program := range needs {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("cannot find %q; on Debian, run `apt-get install gcc nodejs npm runit supervisor wrk`", program)
		}
	}
	if err := os.CopyFS(dir, appSources); err != nil {
		return nil, err
	}
	_, err := output("cc", "-O2", "-static", "-o", b.probe(), b.probe()+".c")
	if err == nil && slices.Contains(used, pmgo) {
		err = provide(&b.pmgo, filepath.Join(dir, "pmgo"),
			"env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s -w", "-o", dir, "github.com/pmgo/pmgo/cmd/pmgo")
	}
	if err == nil && slices.Contains(used, pm2) {
		err = provide(&b.pm2, filepath.Join(dir, "node_modules", ".bin", "pm2"),
			"npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", pm2Package)
	}
	if err != nil {
		return nil, err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	limit.Cur = softFileLimit
	return b, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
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
