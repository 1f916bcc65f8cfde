package ecosystem

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// locate makes an app's paths absolute, and keeps their symlinks so that a
// swapped "current" link takes effect. A relative cwd starts from the command's
// directory or, failing that, from the config file's.
func (l *Loader) locate(s *app.Spec, configDir string) {
	if strings.HasPrefix(s.Script, "~/") {
		s.Script = l.home() + s.Script[1:]
	}
	here, there := l.path(l.Dir, s.Cwd), l.path(configDir, s.Cwd)
	s.Cwd = here
	if here != there && (!files.Exists(here) && files.Exists(there) || !holds(here, s) && holds(there, s)) {
		s.Cwd = there
	}
	for _, file := range []*string{&s.OutFile, &s.ErrorFile, &s.LogFile, &s.PidFile} {
		switch {
		case *file == "NULL":
			*file = os.DevNull
		case *file != "" && (*file != "true" || file != &s.LogFile):
			*file = l.path(s.Cwd, *file)
		}
	}
	for i, name := range s.EnvFile {
		s.EnvFile[i] = l.path(s.Cwd, name)
		if beside := l.path(configDir, name); !files.Exists(s.EnvFile[i]) && files.Exists(beside) {
			s.EnvFile[i] = beside
		}
	}
	for i, entry := range s.Listen {
		switch network, address := app.SplitListen(entry); network {
		case "unix":
			s.Listen[i] = l.path(s.Cwd, address)
		case "tcp":
			s.Listen[i] = address
		}
	}
}

// holds reports whether dir has what the app runs: its script, a file that its
// command names, or the package.json of a package manager.
func holds(dir string, s *app.Spec) bool {
	return slices.ContainsFunc(slices.Concat([]string{s.Script}, strings.Fields(s.Script), s.Args), func(word string) bool {
		if slices.Contains([]string{"npm", "yarn", "pnpm"}, word) {
			word = "package.json"
		}
		return !filepath.IsAbs(word) && files.IsFile(join(dir, word))
	})
}

// path is join, and expands a leading ~.
func (l *Loader) path(dir, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = l.home() + path[1:]
	}
	return join(dir, path)
}

func (l *Loader) home() string {
	for _, pair := range l.Environ {
		if home, ok := strings.CutPrefix(pair, "HOME="); ok {
			return home
		}
	}
	return "~"
}

// join makes a path absolute. Out of a symlinked directory, ".." leads to two
// places; it takes the one that the kernel would, if something is there.
func join(dir, path string) string {
	if path = filepath.Clean(path); filepath.IsAbs(path) {
		return path
	}
	joined := filepath.Join(dir, path)
	if strings.HasPrefix(path, "..") {
		if physical := filepath.Join(files.RealPath(dir), path); files.Exists(physical) && files.RealPath(physical) != files.RealPath(joined) {
			return physical
		}
	}
	return joined
}

// relink puts back the symlinks of dir into a path that Node, which resolves
// them, made from __dirname or process.cwd().
func relink(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, files.RealPath(dir)); ok && (rest == "" || rest[0] == '/') {
		return dir + rest
	}
	return path
}
