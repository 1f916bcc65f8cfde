package monit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// dashboard is a model whose daemon never answers: tests feed it themselves.
func dashboard(ctx context.Context, instances ...*pb.Instance) *model {
	dial := func(context.Context) (*client.Client, error) { return nil, client.ErrNoDaemon }
	m := newModel(newFeed(ctx, dial), ui.Terminal{Width: 80, Height: 24})
	m.show(instances...)
	return m
}

func (m *model) show(instances ...*pb.Instance) {
	m.Update(updates{func(m *model) { m.observe(&pb.Snapshot{Time: m.now + 500, Instances: instances}) }})
}

func (m *model) keys(keys string) {
	for _, key := range keys {
		msg := tea.KeyPressMsg{Code: key}
		if key >= ' ' && key != tea.KeyBackspace {
			msg.Text = string(key)
		}
		m.Update(msg)
	}
}

func (m *model) log(text string) {
	m.focus.logs.add(splitBatch(&pb.LogBatch{Text: []byte(text)}), false)
}

func online(id int, name string) *pb.Instance {
	return &pb.Instance{
		Id: uint32(id), Name: name, Namespace: "default", Status: "online", Pid: int32(100 + id), Cluster: true,
		CpuPercent: float64(id), MemoryBytes: 40 << 20, Loop: &pb.Loop{P99Ms: 1}, Addresses: []string{":80"},
	}
}

func wantScreen(t *testing.T, m *model, has, lacks string) {
	t.Helper()
	if screen := m.screen(); !strings.Contains(screen, has) || strings.Contains(screen, lacks) {
		t.Fatalf("want %q and not %q on\n%s", has, lacks, screen)
	}
}

func TestScreenAlwaysFits(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	rapid.Check(t, func(t *rapid.T) {
		m := dashboard(ctx)
		m.term.Color, m.host = rapid.Bool().Draw(t, "colour"), host{0.5, 1 << 30, 8 << 30}
		t.Repeat(map[string]func(*rapid.T){
			"resize": func(t *rapid.T) {
				m.Update(tea.WindowSizeMsg{Width: rapid.IntRange(minWidth-2, 200).Draw(t, "width"), Height: rapid.IntRange(minHeight-2, 50).Draw(t, "height")})
			},
			"key": func(t *rapid.T) {
				m.keys(string(rapid.RuneFrom([]rune("jkgG nfot/ple?s-\r\x1b\x7f日")).Draw(t, "key")))
			},
			"log": func(t *rapid.T) {
				m.log(strings.Repeat("日\t\x1b[2Jx", rapid.IntRange(0, 60).Draw(t, "length")) + "\n")
			},
			"apps": func(t *rapid.T) {
				var list []*pb.Instance
				for id, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", strings.Repeat("語", 60)}), 0, 30).Draw(t, "names") {
					list = append(list, online(id, name))
					list[id].Metrics = []*pb.Metric{{Name: fmt.Sprint("a long metric name ", id), Value: "1"}}
				}
				m.show(list...)
				m.focus.details = list
			},
			"": func(t *rapid.T) {
				screen := m.screen()
				lines := strings.Split(screen, "\n")
				roomy := m.term.Width >= minWidth && m.term.Height >= minHeight
				if roomy && len(lines) != m.term.Height || strings.Contains(screen, "\x1b[2J") ||
					slices.ContainsFunc(lines, func(line string) bool { return ui.Width(line) > m.term.Width }) {
					t.Fatalf("at %dx%d:\n%s", m.term.Width, m.term.Height, screen)
				}
			},
		})
	})
}

func TestCursorStaysOnItsInstance(t *testing.T) {
	m := dashboard(t.Context(), online(0, "api"), online(1, "api"), online(5, "web"))
	m.keys("jjo")
	if m.focus.target != "1" {
		t.Errorf("after sorting, the selection is %q", m.focus.target)
	}
	m.show(online(0, "api"), online(5, "web"))
	if m.focus.target != "api" {
		t.Errorf("after the instance has gone, the selection is %q", m.focus.target)
	}
}

func TestAnIDNeverStandsForAnotherAppsName(t *testing.T) {
	m := dashboard(t.Context(), online(0, "api"), online(1, "api"), online(2, "1"))
	m.keys("Gs")
	wantScreen(t, m, "stop api?", "stop 1")
}

func TestOnlyInterruptionsAreConfirmed(t *testing.T) {
	fork := online(2, "bot")
	fork.Cluster = false
	for keys, asks := range map[string]bool{"r": false, "+": false, "R": true, "s": true, "-": true, "Gr": true, "sn": false} {
		m := dashboard(t.Context(), online(0, "api"), online(1, "api"), fork)
		if m.keys(keys); (m.question != nil) != asks {
			t.Errorf("after %q the footer is %q", keys, m.footer())
		}
	}
}

func TestTroubleShowsAmong500(t *testing.T) {
	var list []*pb.Instance
	for id := range 500 {
		list = append(list, online(id, fmt.Sprint("app", id/50)))
	}
	list[432].Loop = &pb.Loop{BlockedMs: 3200}
	m := dashboard(t.Context(), list...)
	wantScreen(t, m, "1 blocked  499 online", "blocked 3s")
	m.keys("n")
	wantScreen(t, m, "app8:432", "app0")
	wantScreen(t, m, " of app8", "app0")
	m.keys("fAPP3\r")
	wantScreen(t, m, "app3 ×50", "app8")
}

func TestARecentCrashIsTroubleThoughTheAppIsBack(t *testing.T) {
	crashed, restarted := online(2, "mailer"), online(1, "bot")
	crashed.LastExit, restarted.LastExit = &pb.Exit{Reason: "exit", Code: 1}, &pb.Exit{Reason: "user", Code: -1}
	m := dashboard(t.Context(), online(0, "api"), restarted, crashed)
	m.keys("n")
	wantScreen(t, m, "› mailer", "no instance is in trouble")
	m.focus.events = append([]*pb.Event{{Text: "went wrong", Exit: crashed.LastExit}}, slices.Repeat([]*pb.Event{{Text: "fine"}}, 9)...)
	wantScreen(t, m, "went wrong", "no instance is in trouble")
	m.now += longestWindow.Milliseconds()
	m.keys("gn")
	wantScreen(t, m, "no instance is in trouble", "went wrong")
}

func TestLogSearchAndPause(t *testing.T) {
	m := dashboard(t.Context(), online(0, "api"))
	m.log("GET /one\nPOST /two\n")
	m.keys("/get\r")
	wantScreen(t, m, "/one", "/two")
	m.keys("p")
	m.log("GET /three\n")
	wantScreen(t, m, "paused, 1 new", "/three")
	m.keys("p\x1b")
	wantScreen(t, m, "/two", "paused")
}

func TestSeriesSumsAmountsAndHoldsSparseSamples(t *testing.T) {
	a, b, h := online(2, "api"), online(3, "api"), history{}
	a.History = []*pb.Sample{{Time: 2000, CpuPercent: 10, LoopMs: 7}}
	b.Loop = nil
	members := []*pb.Instance{a, b}
	for range 2 { // a reconnect sends the history again
		h.record(&pb.Snapshot{Time: 5000, Instances: members})
	}
	for which, want := range map[int][]float64{cpuSeries: {missing, 10, 10, 10, 5}, loopSeries: {missing, 7, 7, 7, 1}} {
		if got := h.series(members, which, 5000, 5*time.Second, 5); !slices.Equal(got, want) {
			t.Errorf("series %d is %v, want %v", which, got, want)
		}
	}
	if got, want := bars([]float64{missing, 0, 5, 7.5, 10}, 10, 2), []string{"   ▄█", " ▁███"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkFrame(b *testing.B) {
	var list []*pb.Instance
	for id := range 100 {
		list = append(list, online(id, fmt.Sprint("app", id)))
	}
	m := dashboard(b.Context(), list...)
	m.term = ui.Terminal{Width: 200, Height: 50, Color: true}
	for b.Loop() {
		m.show(list...)
		m.screen()
	}
}
