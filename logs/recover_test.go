package logs

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/keeper/keepertest"
	"github.com/pmgo/pmgo/internal/testenv"
)

// A relay is a run whose collector can be replaced, as a daemon is.
type relay struct {
	*rig
	vault  *keepertest.Vault
	source Source
	out    *os.File
}

func newRelay(t *testing.T, change func(*app.Spec)) *relay {
	r := &relay{rig: &rig{TB: t, dir: t.TempDir()}, vault: keepertest.New(t)}
	r.source = r.rig.source(0, change)
	r.takeOver()
	_, stdout, stderr, err := r.Capture(1, r.source)
	testenv.Check(t, err)
	unix.Close(stderr)
	r.out = os.NewFile(uintptr(stdout), "out")
	return r
}

func (r *relay) takeOver() {
	var err error
	r.Collector, err = NewCollector(r.vault, nil)
	testenv.Check(r, err)
}

// finish ends the run under the present collector.
func (r *relay) finish() {
	capture := r.Adopt(1)
	r.out.Close()
	capture.Close()
	r.awaitTidy()
	r.Close()
	equal(r, len(r.vault.Items), 0)
}

// idle dismisses the worker, so that the test can serve the batches itself.
func (r *relay) idle() {
	r.mu.Lock()
	r.scheduler.worker = nil
	r.interrupt()
	r.mu.Unlock()
	r.jobs.Wait()
}

// dieInABatch serves one batch, and then undoes as much of it as a daemon that
// was killed at some instant would not have done.
func (r *relay) dieInABatch(t *rapid.T) {
	s := &r.captures[1].streams[0]
	j, err := newJournal(r.vault)
	testenv.Check(r, err)
	defer func() { _ = unix.Munmap(j.memory); descriptor.CloseAll(j.scratch[:]) }()
	before := maps.Clone(r.vault.Items)
	b := batch{Collector: r.Collector, journal: j, s: s}
	if rapid.Bool().Draw(t, "overdue") && !r.source.Log(false).Format.JSON {
		s.held = time.Unix(1, 0)
	}
	if b.serve(); len(b.taken) == 0 {
		return
	}
	r.awaitTidy()
	stage := rapid.Uint32Range(idle, taking).Draw(t, "stage")
	j.stage.Store(stage)
	if stage == idle || stage == taking && rapid.Bool().Draw(t, "taken") {
		return
	}
	rest := make([]byte, batchSize)
	n, _ := unix.Read(s.pipe, rest)
	_, err = r.out.WriteString(string(b.taken) + string(rest[:max(n, 0)]))
	testenv.Check(r, err)
	if stage == taking || stage == written && rapid.Bool().Draw(t, "spoilt") {
		j.input[j.size-1] = ^j.last
	}
	if stage != writing {
		return
	}
	for i, cut := rapid.IntRange(0, len(s.files)).Draw(t, "files done"), true; i < len(s.files); i, cut = i+1, false {
		f, size := s.files[i], j.writes[i].size
		if cut {
			size = rapid.Int64Range(size, f.size).Draw(t, "size")
		}
		testenv.Check(r, os.Truncate(f.path, size))
		if r.vault.Delete(linePrefix + f.path); before[linePrefix+f.path].Data != nil {
			r.vault.Put(linePrefix+f.path, before[linePrefix+f.path].Data)
		}
	}
}

// messages takes the framing off a log's text.
func messages(t testing.TB, f Format, text string) string {
	if !f.JSON {
		return regexp.MustCompile(`(?m)^@`).ReplaceAllString(unstamp(text), "")
	}
	var all strings.Builder
	for line := range strings.Lines(text) {
		var record struct{ Message string }
		testenv.Check(t, json.Unmarshal([]byte(line), &record))
		all.WriteString(record.Message)
	}
	return all.String()
}

func TestADaemonMayDieAtAnyInstant(outer *testing.T) {
	outer.Parallel()
	rapid.Check(outer, func(t *rapid.T) {
		r := newRelay(outer, func(s *app.Spec) {
			s.Time, s.LogFile = rapid.Bool().Draw(t, "time"), rapid.SampledFrom([]string{"", "true"}).Draw(t, "combined")
			s.LogType = rapid.SampledFrom([]string{"", "", "json"}).Draw(t, "type")
			s.LogMaxSize, s.LogMaxFiles = rapid.SampledFrom([]app.Bytes{0, 0, 0, 600}).Draw(t, "size"), 100
		})
		defer r.vault.Close()
		r.TB = failer{outer, t}
		want := ""
		for range rapid.IntRange(1, 4).Draw(t, "deaths") {
			r.idle()
			text := rapid.StringMatching(`([a-c]{0,40}\n){0,3}[x-z]{0,20}`).Draw(t, "text")
			_, _ = r.out.WriteString(text)
			want += text
			r.dieInABatch(t)
			r.Close()
			r.takeOver()
		}
		_, _ = r.out.WriteString("end\n")
		r.finish()
		format := FormatOf(r.source.Spec)
		for _, path := range []string{r.source.Paths.Out, r.source.Paths.Combined} {
			if path == "" {
				continue
			}
			text := strings.Join(pieces(r, path), "")
			equal(r, messages(r, format, text), want+"end\n")
			if format.Date != "" && !format.JSON {
				equal(r, strings.Count(unstamp(text), "@"), strings.Count(text, "\n"))
			}
		}
	})
}

// A failer fails one case of a property, so that it can be shrunk.
type failer struct {
	testing.TB
	t *rapid.T
}

func (f failer) Fatal(args ...any)                 { f.t.Fatal(args...) }
func (f failer) Fatalf(format string, args ...any) { f.t.Fatalf(format, args...) }

func TestARunThatNobodyAdoptsIsWrittenOut(t *testing.T) {
	t.Parallel()
	r := newRelay(t, nil)
	r.Close()
	_, _ = r.out.WriteString("said while no daemon ran")
	r.out.Close()
	r.takeOver()
	defer r.Close()
	r.Recovered()
	r.await("a-out.log", "said while no daemon ran")
	testenv.Eventually(t, "its pipes are let go", func() bool { return r.Adopt(1) == nil })
}

func TestTheNextDaemonFinishesCompressing(t *testing.T) {
	t.Parallel()
	r := newRelay(t, nil)
	r.Close()
	const archive = "a-out.log.20270102T030405.000000Z"
	testenv.Check(t, os.WriteFile(r.path(archive), []byte("old\n"), 0o600))
	testenv.Check(t, os.WriteFile(r.path(archive+partSuffix), []byte("torn"), 0o600))
	r.save(tidyPrefix+r.path("a-out.log"), Rotation{MaxFiles: 1})
	r.takeOver()
	_, _ = r.out.WriteString("new\n")
	r.finish()
	equal(t, strings.Join(pieces(t, r.path("a-out.log")), "|"), "old\n|new\n")
}
