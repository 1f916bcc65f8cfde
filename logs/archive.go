package logs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A rotated file is named for when it ended, in UTC. Rotation is then one
	// rename, which no crash can leave half done and no reader can trip over.
	archiveLayout = ".20060102T150405.000000Z"
	packedSuffix  = ".gz"
	partSuffix    = ".gz.part"
)

// An archive is a rotated file. On disk it has its name, or that and a suffix.
type archive struct {
	name  string
	ended time.Time
}

func (a archive) remove(beside place) error {
	var problems []error
	for _, suffix := range []string{"", partSuffix, packedSuffix} {
		if err := beside.sibling(a.name + suffix).remove(); !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// listings remembers the last folder read, since a thousand logs may share it.
type listings struct {
	key   [3]uint64
	byLog map[string][]archive
}

// archives returns those of the log at p, oldest first. The folder is read
// again when the count of rotations has moved.
func (l *listings) archives(p place, rotations uint64) ([]archive, error) {
	folder := p.sibling(".")
	st, err := folder.stat()
	if err != nil {
		return nil, err
	}
	if key := [3]uint64{st.Dev, st.Ino, rotations}; key != l.key {
		byLog, err := readArchives(folder)
		if err != nil {
			return nil, err
		}
		l.key, l.byLog = key, byLog
	}
	return l.byLog[p.name], nil
}

func readArchives(folder place) (map[string][]archive, error) {
	fd, err := folder.open(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), folder.name)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimSuffix(name, partSuffix), packedSuffix)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return len(name) <= len(archiveLayout) || !strings.HasSuffix(name, "Z")
	})
	slices.Sort(names)
	byLog := map[string][]archive{}
	for _, name := range slices.Compact(names) {
		log := name[:len(name)-len(archiveLayout)]
		if ended, err := time.Parse(archiveLayout, name[len(log):]); err == nil {
			byLog[log] = append(byLog[log], archive{name, ended})
		}
	}
	return byLog, err
}
