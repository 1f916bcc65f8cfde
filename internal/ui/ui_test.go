package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	pb "github.com/pmgo/pmgo/proto"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain":                  "plain",
		"naïve 日本語 👩‍💻":          "naïve 日本語 👩‍💻",
		"\x1b[31mred\x1b[0m\r\n": "red",
		"a\x1b]0;title\x07b":     "ab",
		"a\x1b]52;c;aGk=\x1b\\b": "ab",
		"over\rwritten":          "over written",
		"bell\a back\b":          "bell� back�",
		"\xff\x9b2J":             "�2J",
		"\u009b2J":               "�2J",
		"left\u202eright":        "left�right",
		"a\tb":                   "a    b",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCleanLeavesNoControl(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b", "[", "]", "P", "\\", "\a", "\x9b", "\xc2", "\u009d", "\n", "2J", "é", "\x00", "\x7f"})
	rapid.Check(t, func(t *rapid.T) {
		got := Clean(strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(0), "0B"}, {Bytes(1536), "1.5K"}, {Bytes(1023 << 10), "1.0M"}, {Bytes(150 << 20), "150M"}, {Bytes(1<<64 - 1), "16.0E"},
		{Percent(0), "0.0%"}, {Percent(99.96), "100%"}, {Millis(0.44), "0.4ms"}, {Millis(999.7), "1.0s"},
		{Span(-time.Second), "0s"}, {Span(119 * time.Second), "119s"}, {Span(3 * time.Hour), "3h"}, {Span(50 * time.Hour), "2d"},
		{Loop(nil).Text, "-"},
		{Loop(&pb.Loop{}).Text, "0.0ms"},
		{Loop(&pb.Loop{P99Ms: 2, MaxMs: 30}).Text, "2.0ms"},
		{Loop(&pb.Loop{P99Ms: 2, MaxMs: 3210}).Text, "max 3.2s"},
		{Loop(&pb.Loop{MaxMs: 9000, BlockedMs: 3400}).Text, "blocked 3s"},
		{Exit(&pb.Exit{Code: -1, Signal: "SIGKILL", Forced: true}), "SIGKILL after kill_timeout"},
		{Metric(&pb.Metric{Value: `"1.5\u001b[2J"`, Unit: "ms"}), "1.5 ms"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func instances(n int, name string) (list []*pb.Instance) {
	for id := range n {
		list = append(list, &pb.Instance{
			Id: uint32(id), Name: name, Namespace: "shop", Status: "online", Pid: 4194304, Cluster: true, Restarts: 12,
			CpuPercent: 12.5, MemoryBytes: 48 << 20, Loop: &pb.Loop{P99Ms: 1.2}, Addresses: []string{":3000"},
		})
	}
	return list
}

func TestListGivesUpSpareColumnsFirst(t *testing.T) {
	table := List(instances(1, "api"), 65_000)
	for width, want := range map[int]string{
		0: "id  name  namespace  mode         pid  status  uptime   ↺    cpu  memory   loop  listening\n" +
			" 0  api   shop       cluster  4194304  online     65s  12  12.5%   48.0M  1.2ms  :3000\n",
		55: "id  name  status  uptime   ↺    cpu  memory   loop\n" +
			" 0  api   online     65s  12  12.5%   48.0M  1.2ms\n",
	} {
		if got := table.Render(Terminal{Width: width}); got != want {
			t.Errorf("at width %d got\n%swant\n%s", width, got, want)
		}
	}
}

func TestListFits80Columns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := instances(2, rapid.StringOfN(rapid.RuneFrom([]rune("ab日👍é\x1b")), 1, 200, -1).Draw(t, "name"))
		list[0].Id, list[0].Status, list[0].Restarts = 12345, "waiting restart", 100_000
		list[1].Loop = &pb.Loop{BlockedMs: 110_000}
		text := List(list, 0).Render(Terminal{Width: 80, Color: rapid.Bool().Draw(t, "colour")})
		for line := range strings.Lines(text) {
			if Width(line) > 80 {
				t.Fatalf("too wide:\n%s", text)
			}
		}
		if !strings.Contains(text, "blocked 110s") {
			t.Fatalf("lost the loop:\n%s", text)
		}
	})
}

func TestProgressOffATerminal(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, Terminal{})
	progress.Show(&pb.Progress{App: "api", Text: "starting"})
	progress.Show(&pb.Progress{Kind: pb.Progress_FAILED, App: "api", Text: "exited", Output: [][]byte{[]byte("\x1b[2Jboom\n")}})
	progress.Close()
	if want := "api: starting\n✗ api: exited\n  │ boom\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestRedrawFitsTheScreen(t *testing.T) {
	got := Redraw(Terminal{Height: 4}, "a\nb\nc\nd\ne\n")
	if want := "\x1b[Ha\x1b[K\nb\x1b[K\n… 3 more lines\x1b[K\n\x1b[J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkList(b *testing.B) {
	for _, n := range []int{100, 1000} {
		list := instances(n, "api")
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				List(list, 0).Render(Terminal{Width: 80, Color: true})
			}
		})
	}
}

func TestAnEventNamesItsProcess(t *testing.T) {
	for want, event := range map[string]*pb.Event{
		"stop     api:0  stopping [user] pid 42": {App: "api", Pid: 42, Kind: "stop", Text: "stopping", Reason: "user"},
		"notice   api  is mixed":                 {App: "api", Id: -1, Kind: "notice", Text: "is mixed"},
	} {
		if got := Event(Terminal{}, event, ""); got != "  "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
