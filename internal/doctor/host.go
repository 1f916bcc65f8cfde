package doctor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/bind"
	"github.com/pmgo/pmgo/internal/ui"
)

const (
	diskFull = 1 << 20
	// diskLow is a few rotated logs' worth.
	diskLow = 200 << 20
	// fewDescriptors would do for about a hundred instances.
	fewDescriptors = 1024
)

// checkDisks looks once at each file system that holds the home or a log.
func (e *exam) checkDisks() {
	folders := []string{string(e.home)}
	for _, in := range e.snapshot.GetInstances() {
		for _, log := range []string{in.OutLog, in.ErrorLog, in.CombinedLog} {
			if filepath.IsAbs(log) && !strings.HasPrefix(log, "/dev/") {
				folders = append(folders, filepath.Dir(log))
			}
		}
	}
	seen := map[uint64]bool{}
	for _, folder := range folders {
		var stat unix.Stat_t
		for unix.Stat(folder, &stat) != nil && folder != "/" {
			folder = filepath.Dir(folder)
		}
		var fs unix.Statfs_t
		if !seen[stat.Dev] && unix.Statfs(folder, &fs) == nil && fs.Blocks > 0 {
			seen[stat.Dev] = true
			e.gradeDisk(folder, &fs)
		}
	}
}

func (e *exam) gradeDisk(folder string, fs *unix.Statfs_t) {
	const remedy = "make room; `pmgo flush` empties the logs, and log_max_size and log_max_files bound them"
	free := fs.Bavail * uint64(fs.Bsize)
	text := ui.Bytes(free) + " free in " + folder
	switch {
	case fs.Flags&unix.ST_RDONLY != 0:
		e.add(Broken, "disk", folder+" is read-only", "mount it for writing, or move what pmgo keeps there")
	case fs.Files > 0 && fs.Ffree == 0:
		e.add(Broken, "disk", "no inodes are left in "+folder, "delete files there")
	case free < diskFull:
		e.add(Broken, "disk", text, remedy)
	case free < diskLow:
		e.add(Warning, "disk", text, remedy)
	default:
		e.fine("disk", "%s", text)
	}
}

// checkDescriptors looks at the daemon's limit, or the one it would inherit.
func (e *exam) checkDescriptors() {
	pid := int(e.daemon.GetPid())
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit) != nil {
		return
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	text := fmt.Sprintf("%d open, of %d", len(open), limit.Cur)
	if e.daemon == nil {
		text = fmt.Sprint("the limit is ", limit.Max)
	}
	if limit.Max <= fewDescriptors || nearly(uint64(len(open)), limit.Cur) {
		e.add(Warning, "descriptors", text, "raise `ulimit -Hn` before the daemon starts, or run it under `pmgo startup`, which does")
		return
	}
	e.fine("descriptors", "%s", text)
}

func nearly(used, limit uint64) bool { return used >= limit-limit/5 }

func (e *exam) checkInotify() {
	instances, watches := inotifyUse()
	var texts []string
	for _, use := range []struct {
		what string
		used uint64
	}{{"instances", instances}, {"watches", watches}} {
		setting := "max_user_" + use.what
		raw, _ := os.ReadFile("/proc/sys/fs/inotify/" + setting)
		limit, err := strconv.ParseUint(string(bytes.TrimSpace(raw)), 10, 64)
		if err != nil {
			return
		}
		text := fmt.Sprintf("%d of %d %s", use.used, limit, use.what)
		if nearly(use.used, limit) {
			e.add(Warning, "inotify", text+" are in use, so `watch` may miss changes", fmt.Sprintf("run `sudo sysctl fs.inotify.%s=%d`, and add that to /etc/sysctl.d", setting, max(4*limit, 1024)))
			return
		}
		texts = append(texts, text)
	}
	e.fine("inotify", "%s", strings.Join(texts, ", "))
}

// inotifyUse counts over all of this user's processes, which share the limits.
func inotifyUse() (instances, watches uint64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		var stat unix.Stat_t
		if unix.Stat(process, &stat) != nil || int(stat.Uid) != os.Geteuid() {
			continue
		}
		fds, _ := os.ReadDir(process + "/fd")
		for _, fd := range fds {
			if target, _ := os.Readlink(process + "/fd/" + fd.Name()); target == "anon_inode:inotify" {
				info, _ := os.ReadFile(process + "/fdinfo/" + fd.Name())
				instances++
				watches += uint64(bytes.Count(info, []byte("\ninotify wd:")))
			}
		}
	}
	return instances, watches
}

func (e *exam) checkBind() {
	if err := bind.Check(); err != nil {
		e.fail(Warning, "port sharing", err, "Node scripts still share their ports; give other programs `listen:`")
		return
	}
	e.fine("port sharing", "works for any program")
}
