package watch

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/files"
)

// rules decide which paths matter to one app.
type rules struct {
	// top is the folder from which every target can be seen to come and go.
	top     string
	targets []pattern
	ignored []pattern
	// hideUsual leaves out dot files and node_modules.
	hideUsual bool
	own       []string
}

// pattern is what lies in base and matches glob, with everything below it.
type pattern struct{ base, glob string }

func newRules(config Config) *rules {
	r := &rules{top: config.Dir, hideUsual: len(config.Ignore) == 0}
	ignore := slices.Clone(config.Ignore)
	for _, path := range config.Paths {
		if negated, ok := strings.CutPrefix(path, "!"); ok {
			ignore = append(ignore, negated)
			continue
		}
		target := newPattern(config.Dir, path)
		r.targets = append(r.targets, target)
		for !within(filepath.Dir(target.base), r.top) {
			r.top = filepath.Dir(r.top)
		}
	}
	if !within(r.top, config.Dir) && unix.Access(r.top, unix.R_OK) != nil {
		r.top = config.Dir // as in a /home that cannot be listed
	}
	for _, path := range ignore {
		p := newPattern(config.Dir, path)
		if path := filepath.Clean(path); path == "node_modules" || p.glob != "" && !strings.Contains(path, "/") {
			p = pattern{config.Dir, "**/" + path}
		}
		r.ignored = append(r.ignored, p)
	}
	for _, path := range config.IgnoreFiles {
		// A home or log folder that holds the app itself must not hide it.
		if path == "" || within(config.Dir, path) {
			continue
		}
		r.own = append(r.own, path)
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && dir != filepath.Dir(path) {
			r.own = append(r.own, filepath.Join(dir, filepath.Base(path)))
		}
	}
	return r
}

// newPattern keeps dir out of the glob, since a folder may be named "[id]".
func newPattern(dir, path string) pattern {
	base, glob := filepath.Clean(path), ""
	if filepath.IsAbs(base) {
		dir, base = "/", base[1:]
	}
	if strings.ContainsAny(base, "*?[{") && !files.IsDir(filepath.Join(dir, base)) {
		base, glob = doublestar.SplitPattern(base)
	}
	return pattern{filepath.Join(dir, base), glob}
}

// below returns path relative to dir, if it is dir or lies in it.
func below(path, dir string) (string, bool) {
	if path == dir {
		return "", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func within(path, dir string) bool {
	_, ok := below(path, dir)
	return ok
}

func (p pattern) matches(path string) bool {
	rel, ok := below(path, p.base)
	if !ok || p.glob == "" {
		return ok
	}
	return rel != "" && (doublestar.MatchUnvalidated(p.glob, rel) || doublestar.MatchUnvalidated(p.glob+"/**", rel))
}

// mayHold reports whether a folder could hold a match, at any depth.
func (p pattern) mayHold(dir string) bool {
	rel, ok := below(dir, p.base)
	if !ok {
		return within(p.base, dir)
	}
	return rel == "" || strings.Contains(p.glob, "**") || strings.Count(rel, "/") < strings.Count(p.glob, "/") || p.matches(dir)
}

// wants reports whether a change to this file counts.
func (r *rules) wants(path, resolved string) bool {
	return !isScratch(filepath.Base(path)) && r.admits(path, resolved, pattern.matches)
}

// enters reports whether this folder needs a watch.
func (r *rules) enters(path, resolved string) bool { return r.admits(path, resolved, pattern.mayHold) }

func (r *rules) admits(path, resolved string, covers func(pattern, string) bool) bool {
	return slices.ContainsFunc(r.targets, func(p pattern) bool { return covers(p, path) && !r.hides(p, path) }) &&
		!slices.ContainsFunc(r.ignored, func(p pattern) bool { return p.matches(path) }) &&
		!slices.ContainsFunc(r.own, func(own string) bool { return isOwn(path, own) || isOwn(resolved, own) })
}

// hides spares what the target names itself, such as ".env".
func (r *rules) hides(target pattern, path string) bool {
	rel, ok := below(path, target.base)
	if !ok || !r.hideUsual {
		return false
	}
	hasDot := func(path string) bool { return strings.Contains("/"+path, "/.") }
	return hasDot(rel) && !hasDot(target.glob) || strings.Contains("/"+rel+"/", "/node_modules/")
}

// isOwn matches out.log, out-3.log, out.log.1.gz and the like, and what lies in
// a folder.
func isOwn(path, own string) bool {
	ext := filepath.Ext(own)
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(own, ext))
	if !ok || within(path, own) {
		return ok
	}
	if ext == "" {
		return len(rest) > 1 && strings.ContainsAny(rest[:1], ".-") && strings.ContainsAny(rest[1:2], "0123456789")
	}
	return strings.Contains(rest, ext) && strings.ContainsAny(rest[:1], ".-") && !strings.Contains(rest, "/")
}

// isScratch knows the files that editors keep beside the one being edited.
func isScratch(name string) bool {
	swap := name[0] == '.' && (strings.HasPrefix(filepath.Ext(name), ".sw") || strings.HasPrefix(name, ".#"))
	autosave := name[0] == '#' && strings.HasSuffix(name, "#")
	return swap || autosave || name == "4913" || strings.HasSuffix(name, "~") || strings.Contains(name, "___jb_")
}
