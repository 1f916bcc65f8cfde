package logs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/app"
)

// Paths are one instance's log files. Combined is empty unless the app has one.
type Paths struct {
	Out, Err, Combined string
}

// PathsFor names an instance's files as PM2 does, by default in dir.
func PathsFor(spec *app.Spec, dir string, id int) Paths {
	if spec.DisableLogs {
		return Paths{Out: os.DevNull, Err: os.DevNull}
	}
	base := filepath.Join(dir, fileName(spec.Name))
	p := Paths{
		Out:      cmp.Or(spec.OutFile, base+"-out.log"),
		Err:      cmp.Or(spec.ErrorFile, base+"-error.log"),
		Combined: spec.LogFile,
	}
	if p.Combined == "true" {
		p.Combined = base + ".log"
	}
	for _, path := range []*string{&p.Out, &p.Err, &p.Combined} {
		if stem, ok := strings.CutSuffix(*path, ".log"); ok && !Merged(spec) {
			*path = stem + "-" + strconv.Itoa(id) + ".log"
		}
	}
	return p
}

// Merged reports whether an app's instances write to the same files.
func Merged(spec *app.Spec) bool {
	if spec.MergeLogs != nil {
		return *spec.MergeLogs
	}
	counted := spec.Instances != "" && spec.Instances != "0" && spec.Instances != "max"
	return !counted && spec.ExecMode != app.Cluster
}

func fileName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '-'
	}, name)
}

// Check creates the files and their folders, and says which cannot be written.
func (p Paths) Check() error {
	for _, path := range []string{p.Out, p.Err, p.Combined} {
		if nowhere(path) || ownDescriptor(path) != 0 {
			continue
		}
		if err := checkWritable(path); err != nil {
			return fmt.Errorf("cannot write the log %q: %w; choose another path, or /dev/null for no file", path, err)
		}
	}
	return nil
}

// history returns the files from which stdout and stderr are read back.
func (p Paths) history() [2]string {
	if nowhere(p.Out) && nowhere(p.Err) {
		return [2]string{p.Combined, p.Combined}
	}
	return [2]string{p.Out, p.Err}
}

func nowhere(path string) bool { return path == "" || path == os.DevNull }

// ownDescriptor returns 1 or 2 if path names the daemon's stdout or stderr.
// Those are duplicated, because a socket, as under systemd, cannot be opened.
func ownDescriptor(path string) int {
	switch path {
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return 1
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return 2
	}
	return 0
}
