// Package launch turns an app.Spec into what a process needs: a program, its
// arguments, its user and its environment. It reads files and starts nothing.
package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// Kind says how a program relates to Node, which decides how it gets the agent
// and shares its ports.
type Kind string

const (
	// Node is the app's own script run by node.
	Node Kind = "node"
	// Wrapper may start Node below it: a shell, npm, tsx.
	Wrapper Kind = "wrapper"
	// Other is any other program.
	Other Kind = "other"
)

// Program is a Spec as the file system stood at Resolve. Respawning from it
// runs the same release, whatever has happened to a symlink since.
type Program struct {
	Path string `json:"path"`
	// Args is the whole argv.
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	// Script is the file that holds the app, as far as pmgo can tell.
	Script string `json:"script"`
	// Interpreter is "none" for a binary.
	Interpreter string `json:"interpreter"`
	// Version comes from the nearest package.json, or is "N/A".
	Version string `json:"version"`
	Kind    Kind   `json:"kind"`

	Cluster   bool `json:"cluster,omitempty"`
	Instances int  `json:"instances"`

	// Credential is nil to run as the daemon's user.
	Credential *syscall.Credential `json:"credential,omitempty"`
	Username   string              `json:"username"`
	// UserHome is set when the app runs as another user.
	UserHome string `json:"user_home,omitempty"`

	// FileEnv is what env_file held.
	FileEnv map[string]string `json:"file_env,omitempty"`
	// CommandEnv is what a shell or package manager that pmgo skips would have set.
	CommandEnv map[string]string `json:"command_env,omitempty"`
}

// Resolve finds out how to run spec now.
func Resolve(spec *app.Spec) (*Program, error) {
	r := resolver{spec: spec, Program: &Program{CommandEnv: map[string]string{}}}
	for _, step := range []func() error{r.findDir, r.findUser, r.readEnv, r.findProgram} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("cannot start %q: %w", spec.Name, err)
		}
	}
	if r.Kind == Node && spec.Share == "bind" {
		r.Kind = Wrapper
	}
	r.Version = r.version()
	var cores int
	if spec.Instances.FollowsCores() {
		cores = Cores() // which costs as much as all the rest
	}
	r.Instances = spec.Instances.Resolve(cores)
	r.Cluster = r.clusters()
	return r.Program, nil
}

// Exists reports whether the files that p needs are still there.
func (p *Program) Exists() bool {
	return files.Exists(p.Dir) && files.Exists(p.Path) && files.Exists(p.Script)
}

// PidFile is where the instance with the given id notes its pid; dir is the
// default folder.
func PidFile(spec *app.Spec, dir string, id int) string {
	path := spec.PidFile
	if path == "" {
		path = filepath.Join(dir, strings.Map(fileNameRune, spec.Name)+".pid")
	}
	if stem, ok := strings.CutSuffix(path, ".pid"); ok {
		return stem + "-" + strconv.Itoa(id) + ".pid"
	}
	return path
}

func fileNameRune(r rune) rune {
	if r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '-'
}

// resolver fills in a Program.
type resolver struct {
	*Program
	spec *app.Spec
	env  environment
	// javascript is set for Node, Bun and their package managers.
	javascript bool
	// depth counts package scripts that name one another.
	depth int
}

func (r *resolver) findDir() error {
	dir, err := filepath.EvalSymlinks(r.spec.Cwd)
	if os.IsNotExist(err) {
		if target, err := os.Readlink(r.spec.Cwd); err == nil {
			return fmt.Errorf("its cwd %q links to %q, which does not exist; correct the link", r.spec.Cwd, target)
		}
		return fmt.Errorf("its cwd %q does not exist; create it, or correct cwd", r.spec.Cwd)
	}
	if err != nil {
		return fmt.Errorf("its cwd %q is out of reach: %w", r.spec.Cwd, err)
	}
	if !files.IsDir(dir) {
		return fmt.Errorf("its cwd %q is not a folder; correct cwd", r.spec.Cwd)
	}
	r.Dir = dir
	return nil
}

func (r *resolver) clusters() bool {
	switch {
	case r.spec.ExecMode != "":
		return r.spec.ExecMode == app.Cluster
	case r.spec.Instances == app.Count(1):
		return r.javascript
	default:
		return r.spec.Instances != ""
	}
}

// version prefers the package around the script, unless the script is a tool
// that the app merely uses.
func (r *resolver) version() string {
	dir := filepath.Dir(r.Script)
	if r.Interpreter == noInterpreter || installed(r.Script) || r.Script == r.Path || files.IsDir(r.Script) {
		dir = r.Dir
	}
	if pkg, err := nearestPackage(dir); err == nil && pkg.Version != "" {
		return pkg.Version
	}
	return "N/A"
}
