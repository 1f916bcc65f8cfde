package launch

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// installed reports whether path belongs to a dependency.
func installed(path string) bool { return strings.Contains(path, "/node_modules/") }

// realPath follows every symlink in a path that is known to exist.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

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
	if written := filepath.Join(r.spec.Cwd, path); strings.HasPrefix(path, "..") && exists(written) {
		return written
	}
	return filepath.Join(r.Dir, path)
}

func (r *resolver) searchPath() string { return cmp.Or(r.env["PATH"], defaultPath) }

// lookPath finds an executable as the app's own shell would, or returns "".
func (r *resolver) lookPath(name string) string {
	if strings.Contains(name, "/") {
		if path := r.local(name); isExecutable(path) {
			return path
		}
		return ""
	}
	for dir := range strings.SplitSeq(r.searchPath(), ":") {
		if path := r.local(filepath.Join(dir, name)); isExecutable(path) {
			return path
		}
	}
	return ""
}
