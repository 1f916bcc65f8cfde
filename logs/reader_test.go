package logs

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/testenv"
)

func everyone(Origin) bool { return true }

// history returns the chunks' text, and the cursor after each.
func (r *rig) history(reader *Reader, log Log, after *Cursor) (texts []string, cursors []Cursor) {
	r.Helper()
	_, err := reader.History(r.Context(), log, after, func(c Chunk) error {
		texts, cursors = append(texts, string(c.Text)), append(cursors, c.Cursor)
		return nil
	})
	testenv.Check(r, err)
	return texts, cursors
}

func (r *rig) query(log Log, q Query) string {
	r.Helper()
	texts, _ := r.history(r.Read(q), log, nil)
	return strings.Join(texts, "")
}

// followUntil reads live chunks up to one that ends the wait.
func (r *rig) followUntil(reader *Reader, done func(Chunk) bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	for {
		chunks, err := reader.Next(ctx)
		testenv.Check(r, err)
		if slices.ContainsFunc(chunks, done) {
			return
		}
	}
}

func TestHistoryAgreesWithAPlainSearch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	log := r.source(0, stamped).Log(false)
	first := time.Date(2027, 1, 2, 0, 0, 0, 0, time.Local)
	second := func(i int) time.Time { return first.Add(time.Duration(i/3) * time.Second) }
	var lines []string
	for file, size := range []int{1, 400, 30, 300} {
		for range size {
			n := len(lines)
			padding := []int{0, 3, 900, 10, 50}[n%5] + (pieceSize+9)*min(1, max(0, n%200-198))
			lines = append(lines, fmt.Sprintf("%s: line %d %s\n", second(n).Format("2006-01-02T15:04:05"), n, strings.Repeat("x", padding)))
		}
		name := "a-out.log"
		if file < 3 {
			name += second(len(lines) - 1).Add(time.Second / 2).UTC().Format(archiveLayout)
		}
		testenv.Check(t, os.WriteFile(r.path(name), []byte(strings.Join(lines[len(lines)-size:], "")), 0o600))
		if file == 1 {
			_, err := r.tidy(log.Path, Rotation{MaxFiles: 9})
			testenv.Check(t, err)
		}
	}
	rapid.Check(t, func(c *rapid.T) {
		r := &rig{failer{t, c}, r.Collector, r.dir}
		q := Query{Lines: rapid.OneOf(rapid.Uint32Range(0, 800), rapid.Just[uint32](AllLines)).Draw(c, "lines")}
		want := slices.Clone(lines)
		if from := rapid.IntRange(-1, len(lines)+5).Draw(c, "since"); from >= 0 {
			q.Since, want = second(from), want[min(from/3*3, len(want)):]
		}
		if pattern := rapid.SampledFrom([]string{"", "line 1", "7 $", "absent"}).Draw(c, "grep"); pattern != "" {
			q.Grep = regexp.MustCompile(pattern)
			want = slices.DeleteFunc(want, func(line string) bool { return !q.Grep.MatchString(line[:min(len(line)-1, 99)]) })
		}
		equal(r, r.query(log, q), strings.Join(want[max(len(want)-int(q.Lines), 0):], ""))
	})
}

func TestTheLastLinesOfAHugeFileComeAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	file, err := os.Create(r.path("a-out.log"))
	testenv.Check(t, err)
	defer file.Close()
	// Reading through a terabyte of hole would outlast the test's time limit.
	_, err = file.WriteAt([]byte("\n"+numbered(0, 5)+"open"), 1<<40)
	testenv.Check(t, err)
	equal(t, r.query(r.source(0, nil).Log(false), Query{Lines: 3}), numbered(3, 5)+"open")
}

func TestSinceNeedsDates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.start(0, nil)
	p.print("when?\n")
	p.exit()
	_, err := r.Read(Query{Lines: 1, Since: time.Now()}).History(t.Context(), r.source(0, nil).Log(false), nil, nil)
	equal(t, strings.Contains(fmt.Sprint(err), "set time: true"), true)
}

func TestHistoryMeetsLiveLinesAndEachCursorResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	rotating := func(s *app.Spec) { s.LogMaxSize, s.LogMaxFiles = 150_000, 100 }
	log, want := r.source(0, rotating).Log(false), numbered(0, 60_000)
	p := r.start(0, rotating)
	p.print(want[:len(want)/2])
	go p.print(want[len(want)/2:])
	reader := r.Read(Query{Lines: AllLines, Follow: everyone})
	defer reader.Close()
	texts, cursors := r.history(reader, log, nil)
	if strings.Join(texts, "") != want {
		r.followUntil(reader, func(c Chunk) bool {
			texts, cursors = append(texts, string(c.Text)), append(cursors, c.Cursor)
			return strings.HasSuffix(string(c.Text), "line 59999\n")
		})
	}
	equal(t, strings.Join(texts, ""), want)
	for i, cursor := range cursors {
		rest, _ := r.history(r.Read(Query{}), log, &cursor)
		equal(t, strings.Join(rest, ""), strings.Join(texts[i+1:], ""))
	}
}

func TestASlowFollowerIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reader := r.Read(Query{Follow: everyone})
	defer reader.Close()
	const lines = 3 * backlog / 100
	p := r.start(0, func(s *app.Spec) { s.OutFile = os.DevNull })
	p.print(strings.Repeat(strings.Repeat("x", 99)+"\n", lines))
	p.exit()
	var got, missed uint64
	r.followUntil(reader, func(c Chunk) bool {
		got, missed = got+countLines(c.Text), missed+c.Missed
		return got+missed >= lines
	})
	equal(t, got+missed, lines)
	equal(t, got <= backlog/100, true)
}

func TestLiveGrepKeepsALongLineWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reader := r.Read(Query{Grep: regexp.MustCompile("^yes"), Follow: everyone})
	defer reader.Close()
	want := "yes" + strings.Repeat("x", 300_000) + "\n"
	r.start(0, nil).print("no\n" + want + "no" + strings.Repeat("x", 300_000) + "\nyes!\n")
	got := ""
	r.followUntil(reader, func(c Chunk) bool { got += string(c.Text); return strings.HasSuffix(got, "!\n") })
	equal(t, got, want+"yes!\n")
}

func TestACombinedLogAloneIsTheHistory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	combined := func(s *app.Spec) { s.OutFile, s.ErrorFile, s.LogFile = os.DevNull, os.DevNull, "true" }
	p := r.start(0, combined)
	p.print("once\n")
	p.exit()
	source := r.source(0, combined)
	files := Arrange([]Log{source.Log(false), source.Log(true)})
	equal(t, len(files), 1)
	equal(t, r.query(files[0], Query{Lines: 9}), "once\n")
}

func TestAClockThatIsSetBackHidesAndLosesNoLines(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ahead := "a-out.log" + time.Now().Add(time.Hour).UTC().Format(archiveLayout)
	testenv.Check(t, os.WriteFile(r.path(ahead), []byte(numbered(10, 12)), 0o600))
	rotating := func(s *app.Spec) { s.LogMaxSize, s.LogMaxFiles = 16, 1 }
	log := r.source(0, rotating).Log(false)
	equal(t, r.query(log, Query{Lines: AllLines}), numbered(10, 12))
	end, err := r.Read(Query{}).History(t.Context(), log, nil, nil)
	testenv.Check(t, err)

	p := r.start(0, rotating)
	p.print(numbered(12, 16))
	p.exit()
	r.awaitTidy()
	equal(t, r.query(log, Query{Lines: AllLines}), numbered(12, 16))
	rest, _ := r.history(r.Read(Query{}), log, &end)
	equal(t, strings.Join(rest, ""), numbered(12, 16))
}

func TestSinceAndLiveCursorsHoldBehindAnArchiveFromTheFuture(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	now := time.Now()
	line := func(age time.Duration) string { return now.Add(-age).Format("2006-01-02T15:04:05") + ": line\n" }
	ahead := "a-out.log" + now.Add(time.Hour).UTC().Format(archiveLayout)
	testenv.Check(t, os.WriteFile(r.path(ahead), []byte(line(-time.Hour)), 0o600))
	testenv.Check(t, os.WriteFile(r.path("a-out.log"), []byte(line(5*time.Hour)+line(0)), 0o600))
	log := r.source(0, stamped).Log(false)
	reader := r.Read(Query{Lines: 9, Since: now.Add(-time.Minute), Follow: everyone})
	defer reader.Close()
	texts, _ := r.history(reader, log, nil)
	equal(t, strings.Join(texts, ""), line(-time.Hour)+line(0))

	r.start(0, stamped).print("live\n")
	var last Cursor
	r.followUntil(reader, func(c Chunk) bool { last = c.Cursor; return true })
	rest, _ := r.history(r.Read(Query{}), log, &last)
	equal(t, strings.Join(rest, ""), "")
}
