package child

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/pmgo/pmgo/eventloop"
)

const (
	// blockedAfter is how long a turn lasts before trace_blocked logs it.
	blockedAfter = time.Second
	// stacksLimit bounds the dump in which the loop's stack is looked for.
	stacksLimit = 256 << 20
)

// traceBlocks writes the loop's stack to stderr, once for each block.
func traceBlocks(loop *eventloop.Loop, header []byte) {
	var tracedAt time.Time
	for wait := blockedAfter; ; {
		select {
		case <-time.After(wait):
		case <-loop.Context().Done():
			return
		}
		stalled := loop.Stalled()
		if wait = blockedAfter - stalled; wait > 0 {
			continue
		}
		if time.Since(tracedAt) > stalled {
			fmt.Fprintf(os.Stderr, "pmgo: event loop blocked for over %v\n%s\n", blockedAfter, stackOf(header))
			tracedAt = time.Now()
		}
		wait = blockedAfter / 2
	}
}

// goroutineHeader returns how the caller's stack begins in a dump: "goroutine 7 ".
func goroutineHeader() []byte {
	stack := make([]byte, 64)
	header, _, _ := bytes.Cut(stack[:runtime.Stack(stack, false)], []byte("["))
	return header
}

// stackOf picks one stack from a dump of all, the only way that Go offers to
// read another goroutine's.
func stackOf(header []byte) []byte {
	for size := 1 << 20; size <= stacksLimit; size *= 4 {
		dump := make([]byte, size)
		n := runtime.Stack(dump, true)
		_, rest, found := bytes.Cut(dump[:n], append([]byte("\n\n"), header...))
		stack, _, whole := bytes.Cut(rest, []byte("\n\n"))
		if found && (whole || n < size) {
			return append(bytes.Clone(header), bytes.TrimSpace(stack)...)
		}
		if n < size {
			break
		}
	}
	return []byte("its stack is not available")
}
