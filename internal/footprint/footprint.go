// Package footprint keeps a long-lived pmgo from holding memory that only its
// start needed.
package footprint

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// Shed frees the heap's garbage, and unmaps the binary's pages. Every package's
// init has touched some, the dashboard's and the config reader's too. Those
// still in use come back from the page cache.
func Shed() {
	smaps, _ := os.ReadFile("/proc/self/smaps")
	spans := cleanSpans(string(smaps))
	debug.FreeOSMemory()
	for _, span := range spans {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, span.start, span.end-span.start, unix.MADV_DONTNEED)
	}
}

type span struct{ start, end uintptr }

// cleanSpans finds the private, read-only mappings of files. It leaves out any
// that a loader or debugger has written to, whose pages the file cannot restore.
func cleanSpans(smaps string) (spans []span) {
	var current span
	candidate := false
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 3:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end)
			candidate = err == nil && (fields[1] == "r-xp" || fields[1] == "r--p") && len(fields) > 5 && fields[5][0] == '/'
		case fields[0] == "Anonymous:" || fields[0] == "Swap:":
			if candidate = candidate && fields[1] == "0"; candidate && fields[0] == "Swap:" {
				spans = append(spans, current)
			}
		}
	}
	return spans
}
