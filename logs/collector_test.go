package logs

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/testenv"
)

// A rig is a collector with a folder for its logs.
type rig struct {
	testing.TB
	*Collector
	dir string
}

func newRig(t testing.TB) *rig {
	dir := t.TempDir()
	c, err := NewCollector(keeper.Nowhere{}, nil)
	testenv.Check(t, err)
	t.Cleanup(c.Close)
	return &rig{t, c, dir}
}

// A run stands in for an app's process.
type run struct {
	*Capture
	out, err *os.File
}

func (r *rig) source(id int, change func(*app.Spec)) Source {
	spec := app.New()
	spec.Name = "a"
	if change != nil {
		change(spec)
	}
	return Source{ID: id, Spec: spec, Paths: PathsFor(spec, r.dir, id)}
}

func (r *rig) start(id int, change func(*app.Spec)) *run {
	capture, stdout, stderr, err := r.Capture(rand.Uint64(), r.source(id, change))
	testenv.Check(r, err)
	p := &run{capture, os.NewFile(uintptr(stdout), "out"), os.NewFile(uintptr(stderr), "err")}
	r.Cleanup(p.exit)
	return p
}

func (p *run) print(text string) { _, _ = p.out.WriteString(text) }

func (p *run) exit() {
	p.out.Close()
	p.err.Close()
	p.Close()
	<-p.done
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return string(text)
}

func (r *rig) await(name, want string) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprintf("%s holds %.80q", name, want), func() bool { return r.read(name) == want })
}

func (r *rig) awaitTidy() {
	testenv.Eventually(r, "the archives are tidy", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return !r.tidying
	})
}

// pieces returns the text of a log's archives and then its own.
func pieces(t testing.TB, path string) (texts []string) {
	names, _ := filepath.Glob(path + ".*")
	for _, name := range append(names, path) {
		text, err := os.ReadFile(name)
		testenv.Check(t, err)
		if name != path {
			zip, err := gzip.NewReader(bytes.NewReader(text))
			testenv.Check(t, err)
			text, err = io.ReadAll(zip)
			testenv.Check(t, err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.400q, want %.400q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func numbered(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "line %d\n", i)
	}
	return b.String()
}

func stamped(s *app.Spec) { s.Time = true }

func unstamp(text string) string {
	return regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d: `).ReplaceAllString(text, "@")
}

func TestPlainLogsAreByteForByte(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	p := r.start(0, nil)
	p.print(string(noise) + "no newline")
	_, _ = p.err.WriteString("oops\n")
	p.exit()
	equal(t, r.read("a-out.log"), string(noise)+"no newline")
	equal(t, r.read("a-error.log"), "oops\n")
	info, err := os.Stat(r.path("a-out.log"))
	testenv.Check(t, err)
	equal(t, info.Mode()&0o007, 0)
}

func TestAnUnfinishedLineShowsAndGoesOnWithOneStamp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, stamped)
	p.print("one\nloading")
	testenv.Eventually(t, "it shows", func() bool { return unstamp(r.read("a-out.log")) == "@one\n@loading" })
	p.print(" done\nlast")
	p.exit()
	equal(t, unstamp(r.read("a-out.log")), "@one\n@loading done\n@last")
	equal(t, fmt.Sprintf("%s", p.Tail()), "[one loading done last]")

	next := r.start(0, stamped)
	next.print("again\n")
	next.exit()
	equal(t, unstamp(r.read("a-out.log")), "@one\n@loading done\n@last\n@again\n")
}

func TestLinesOfSeveralInstancesNeverMix(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	sizes := []int{1, 70, 5000, 40_000, 300_000}
	var writers sync.WaitGroup
	for id := range 4 {
		p := r.start(id, func(s *app.Spec) { s.LogFile = "true" })
		writers.Go(func() {
			defer p.exit()
			for i := range 20 {
				line := strings.Repeat(fmt.Sprint(id), sizes[i%len(sizes)])
				p.print(line[:len(line)/2])
				p.print(line[len(line)/2:] + "\n")
			}
		})
	}
	writers.Wait()
	for _, name := range []string{"a-out.log", "a.log"} {
		var seen [4]int
		for line := range strings.Lines(r.read(name)) {
			id := line[0] - '0'
			equal(t, line, strings.Repeat(line[:1], sizes[seen[id]%len(sizes)])+"\n")
			seen[id]++
		}
		equal(t, seen, [4]int{20, 20, 20, 20})
	}
}

func TestJSONHasOneRecordALine(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(3, func(s *app.Spec) { s.LogType = "json" })
	want := []string{"a \"b\"\t\x1b\n", strings.Repeat("€", 100_000) + "\n", "caf\xe9\n", strings.Repeat("\x01", batchSize)}
	p.print(strings.Join(want, ""))
	p.exit()
	want[2] = "café\n"
	for line := range strings.Lines(r.read("a-out.log")) {
		var record map[string]any
		testenv.Check(t, json.Unmarshal([]byte(line), &record))
		equal(t, record["message"], any(want[0]))
		equal(t, fmt.Sprintln(record["type"], record["process_id"], record["app_name"], len(record["timestamp"].(string))), "out 3 a 24\n")
		want = want[1:]
	}
	equal(t, len(want), 0)
}

func TestRotationKeepsEveryLineWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, func(s *app.Spec) { s.LogMaxSize, s.LogMaxFiles = 100_000, 100 })
	want := numbered(0, 50_000) + strings.Repeat("x", 300_000) + "\n" + numbered(0, 100)
	p.print(want)
	p.exit()
	r.awaitTidy()
	texts := pieces(t, r.path("a-out.log"))
	equal(t, strings.Join(texts, ""), want)
	for _, text := range texts {
		if !strings.HasSuffix(text, "\n") || len(text) > 100_000 && !strings.HasSuffix(text, "x\n") {
			t.Errorf("a file of %d bytes ends in %q", len(text), text[len(text)-10:])
		}
	}
}

func TestRotationKeepsTheNewestFilesAndTheirMode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	testenv.Check(t, os.WriteFile(r.path("a-out.log"), nil, 0o600))
	testenv.Check(t, os.WriteFile(r.path("a-out.log-20270101.gz"), nil, 0o600))
	p := r.start(0, func(s *app.Spec) { s.LogMaxSize, s.LogMaxFiles = 16, 2 })
	p.print(numbered(10, 30))
	p.exit()
	r.awaitTidy()
	equal(t, strings.Join(pieces(t, r.path("a-out.log")), ""), numbered(24, 30))
	entries, _ := os.ReadDir(r.dir)
	equal(t, len(entries), 4)
	for _, entry := range entries {
		info, _ := entry.Info()
		equal(t, info.Mode(), 0o600)
	}
}

func TestTailKeepsTheLastLinesShort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, func(s *app.Spec) { s.DisableLogs = true })
	_, _ = p.err.WriteString(numbered(0, 100) + strings.Repeat("x", 200_000) + "\n\n")
	p.exit()
	want := numbered(82, 100) + strings.Repeat("x", tailWidth) + "\n"
	equal(t, string(bytes.Join(p.Tail(), []byte("\n"))), want)
	equal(t, string(bytes.Join(p.ErrTail(), []byte("\n"))), want)
	entries, _ := os.ReadDir(r.dir)
	equal(t, len(entries), 0)
}

func TestCloseDoesNotWaitForASurvivingWriter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, nil)
	p.print("last words")
	p.Close()
	equal(t, r.read("a-out.log"), "last words")
}
