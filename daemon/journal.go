package daemon

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pmgo/pmgo/internal/store"
	pb "github.com/pmgo/pmgo/proto"
)

// journal writes pmgo's own log: every event, and a few words about the daemon.
type journal struct {
	outs          []io.Writer
	closing, done chan struct{}
}

func newJournal(events *store.Store, file, stderr io.Writer) *journal {
	j := &journal{outs: []io.Writer{file}, closing: make(chan struct{}), done: make(chan struct{})}
	if stderr != nil {
		j.outs = append(j.outs, stderr)
	}
	go j.follow(events, events.LastEvent())
	return j
}

func (j *journal) follow(events *store.Store, seen uint64) {
	defer close(j.done)
	for closing := false; ; {
		news := events.News()
		var fresh []*pb.Event
		var lines []byte
		fresh, seen = events.Events(seen, store.MaxEvents, nil)
		for _, e := range fresh {
			lines = appendLine(lines, time.UnixMilli(e.Time), describe(e))
		}
		if j.write(lines); closing {
			return
		}
		select {
		case <-news:
		case <-j.closing:
			closing = true
		}
	}
}

func describe(e *pb.Event) string {
	line := e.App
	if e.Id >= 0 {
		line += "[" + strconv.Itoa(int(e.Id)) + "]"
	}
	line += " " + e.Text
	switch e.Kind {
	case "start":
		return fmt.Sprintf("%s (%s, pid %d)", line, e.Reason, e.Pid)
	case "stop":
		return fmt.Sprintf("%s (%s)", line, e.Reason)
	}
	return line
}

func (j *journal) say(format string, args ...any) {
	j.write(appendLine(nil, time.Now(), fmt.Sprintf(format, args...)))
}

func appendLine(lines []byte, at time.Time, text string) []byte {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return fmt.Appendln(at.AppendFormat(lines, time.RFC3339), "", text)
}

func (j *journal) write(lines []byte) {
	for _, out := range j.outs {
		if len(lines) > 0 {
			_, _ = out.Write(lines) // there is nowhere else to complain
		}
	}
}

// close writes the last events.
func (j *journal) close() {
	close(j.closing)
	<-j.done
}
