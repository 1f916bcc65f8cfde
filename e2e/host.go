package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

// Nobody is the user and group that [Host.AsNobody] runs as.
const Nobody = 65534

// Host is one test's own pmgo: a home, a work folder and a clean environment.
type Host struct {
	T testing.TB
	// Binary is the pmgo that commands run.
	Binary string
	// Home is PMGO_HOME. It does not exist until a daemon starts.
	Home home.Dir
	// Dir is where commands run, and where relative file names start.
	Dir string
	// Env is the whole environment of commands. A later entry wins.
	Env []string
	// User runs the commands and owns the files; nil is the test's own user.
	User *syscall.Credential

	root string
}

// NewHost makes a host with no daemon running.
func NewHost(t testing.TB) *Host {
	t.Helper()
	binary := Binary(t)
	// t.TempDir can be too long for a socket, and is closed to other users.
	root, err := openTempDir("", "pmgo-")
	if err != nil {
		t.Fatal(err)
	}
	h := &Host{T: t, Binary: binary, Home: home.Dir(filepath.Join(root, "home")), Dir: filepath.Join(root, "work"), root: root}
	t.Cleanup(h.cleanUp)
	for _, dir := range []string{h.Dir, h.userHome(), h.raceReports()} {
		h.Check(os.Mkdir(dir, 0o755))
	}
	h.Check(os.Chmod(h.raceReports(), 0o777))
	h.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"HOME=" + h.userHome(),
		home.Var + "=" + string(h.Home),
		"LANG=C.UTF-8",
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(h.raceReports(), "race"),
		"npm_config_update_notifier=false",
	}
	return h
}

func (h *Host) userHome() string    { return filepath.Join(h.root, "user") }
func (h *Host) raceReports() string { return filepath.Join(h.root, "races") }

// AsNobody hands the host, before its daemon starts, to a user who is not root.
// When the tests are not root's it has one already.
func (h *Host) AsNobody() *Host {
	h.T.Helper()
	if os.Geteuid() == 0 {
		h.User = &syscall.Credential{Uid: Nobody, Gid: Nobody}
		h.handOver(h.root)
	}
	return h
}

func (h *Host) handOver(dir string) {
	h.T.Helper()
	if h.User == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		_ = os.Lchown(path, int(h.User.Uid), int(h.User.Gid)) // an app may just have removed it
		return nil
	})
}

// Stranger returns the same host as another user meets it. It needs root.
func (h *Host) Stranger() *Host {
	h.T.Helper()
	testenv.NeedRoot(h.T)
	other := h.With()
	other.User = &syscall.Credential{Uid: Nobody - 1, Gid: Nobody - 1}
	return other
}

// With returns the same host, with more KEY=value for the commands run through it.
func (h *Host) With(env ...string) *Host {
	other := *h
	other.Env = slices.Concat(h.Env, env)
	return &other
}

// In returns the same host, with commands run from another folder.
func (h *Host) In(dir string) *Host {
	other := h.With()
	other.Dir = h.Path(dir)
	return other
}

// Setenv sets a variable for all later commands.
func (h *Host) Setenv(name, value string) { h.Env = append(h.Env, name+"="+value) }

// UsePort sets PORT to a free port, and returns it.
func (h *Host) UsePort() int {
	h.T.Helper()
	port := FreePort(h.T)
	h.Setenv("PORT", strconv.Itoa(port))
	return port
}

// Check ends the test on an error.
func (h *Host) Check(err error) {
	h.T.Helper()
	if err != nil {
		h.T.Fatal(err)
	}
}

// Path makes a name absolute from the work folder.
func (h *Host) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Dir, name)
}

// Write makes a file and its folders, and returns its path. A file that starts
// with "#!" is executable.
func (h *Host) Write(name, text string) string {
	h.T.Helper()
	path, mode := h.Path(name), fs.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	h.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forks meanwhile would make the file "busy".
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte(text), mode)
	syscall.ForkLock.RUnlock()
	h.Check(err)
	h.handOver(h.Dir)
	return path
}

// Read returns a file's text, or "" while there is none.
func (h *Host) Read(name string) string {
	text, _ := os.ReadFile(h.Path(name))
	return string(text)
}

// Log returns the text of a file in the default log folder, such as "app-out.log".
func (h *Host) Log(name string) string { return h.Read(filepath.Join(h.Home.Logs(), name)) }

// AwaitText waits until a file contains text, and returns all of it.
func (h *Host) AwaitText(name, text string) (all string) {
	h.T.Helper()
	testenv.Eventually(h.T, name+" contains "+strconv.Quote(text), func() bool {
		all = h.Read(name)
		return strings.Contains(all, text)
	})
	return all
}

// Symlink makes a link, or swaps it in one step as a deploy does.
func (h *Host) Symlink(target, name string) {
	h.T.Helper()
	next := filepath.Join(h.root, "next-link")
	h.Check(os.Symlink(target, next))
	h.Check(os.Rename(next, h.Path(name)))
}

// NeedPackages lets apps in the work folder require these npm packages, and
// puts their commands on PATH.
func (h *Host) NeedPackages(names ...string) {
	h.T.Helper()
	testenv.Need(h.T, "node")
	modules := Repo("e2e", "node_modules")
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(modules, name)); err != nil {
			testenv.Missing(h.T, "needs the npm package "+name+"; run npm ci in e2e")
		}
	}
	h.Symlink(modules, filepath.Join(h.root, "node_modules"))
	h.Setenv("PATH", filepath.Join(modules, ".bin")+":"+h.Getenv("PATH"))
}

// Getenv returns a variable as commands see it.
func (h *Host) Getenv(name string) string {
	for _, entry := range slices.Backward(h.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Python returns a Python that any user can run, in preference to a version
// manager's slow shim.
func Python(t testing.TB) string {
	t.Helper()
	if _, err := os.Stat("/usr/bin/python3"); err == nil {
		return "/usr/bin/python3"
	}
	return testenv.Need(t, "python3")
}

// NodeServer is an app that knows nothing of pmgo. It listens on PORT, and
// answers "RELEASE PID", after a wait if the path is /MILLISECONDS.
func NodeServer(release string) string {
	return `const server = require('http').createServer((req, res) => {
  const answer = () => res.end(` + strconv.Quote(release+" ") + ` + process.pid);
  const wait = Number(req.url.slice(1));
  wait ? setTimeout(answer, wait) : answer();
}).listen(process.env.PORT, '127.0.0.1');
`
}
