package launch

import (
	"cmp"
	"iter"
	"path/filepath"
	"strings"

	"github.com/pmgo/pmgo/internal/files"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// installed reports whether path belongs to a dependency.
func installed(path string) bool { return strings.Contains(path, "/node_modules/") }

// upwards yields dir and each folder above it.
func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// local makes a path absolute from the app's folder.
func (r *resolver) local(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	// ".." leaves cwd as the user wrote it, not the release behind its link.
	if written := filepath.Join(r.spec.Cwd, path); strings.HasPrefix(path, "..") && files.Exists(written) {
		return written
	}
	return filepath.Join(r.Dir, path)
}

func (r *resolver) searchPath() string { return cmp.Or(r.env["PATH"], defaultPath) }

// lookPath finds an executable as the app's own shell would, or returns "".
func (r *resolver) lookPath(name string) string {
	if strings.Contains(name, "/") {
		if path := r.local(name); files.IsExecutable(path) {
			return path
		}
		return ""
	}
	for dir := range strings.SplitSeq(r.searchPath(), ":") {
		if path := r.local(filepath.Join(dir, name)); files.IsExecutable(path) {
			return path
		}
	}
	return ""
}
