package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// obedient runs each line that it is sent as a shell command.
const obedient = "while read -r command; do eval \"$command\"; done\n"

func startObedient(h *Host, name string, flags ...string) {
	h.T.Helper()
	h.MustRun(append([]string{"start", h.Write(name+".sh", obedient)}, flags...)...)
}

func logPath(h *Host, name string) string { return filepath.Join(h.Home.Logs(), name) }

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("want %s in:\n%.2000s", pattern, text)
	}
}

func TestLogsShowsThePastInEachForm(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	wantText(t, h.MustRun("logs").Stderr, "No daemon")
	startObedient(h, "a", "--namespace", "ns")
	startObedient(h, "b")
	h.MustRun("send", "a", "seq 20; echo oops >&2")
	h.MustRun("send", "b", "echo other")
	h.AwaitText(logPath(h, "a-error.log"), "oops")
	h.AwaitText(logPath(h, "b-out.log"), "other")
	for line, want := range map[string]string{
		"a --out":                `^0\|a        \| 6\n(.*\n){14}$`,
		"ns --err":               `^0\|a        \| oops\n$`,
		"0 --lines 2 --raw":      `^19\n20\n$`,
		"/^b/ --format":          `^timestamp= app=b id=1 type=out message=other\n$`,
		"b --json":               `^\{"message":"other","timestamp":"","type":"out","process_id":1,"app_name":"b"\}\n$`,
		"a --grep ^1 -n 2 --raw": `^18\n19\n$`,
		"a --lines 0":            `^$`,
		"all --grep other$":      `^1\|b        \| other\n$`,
		"PM2":                    `^(pmgo       \| \d{4}-.*\n)+$`,
		"pmgo --since 1h":        `^(pmgo       \| \d{4}-.*\n)+$`,
	} {
		wantMatch(t, h.MustRun(strings.Fields("logs --nostream "+line)...).Stdout, want)
	}
	wantMatch(t, h.MustRun("logs", "a", "--nostream", "--raw", "--err").Stderr, `a-error.log last 15 lines:\noops\n$`)
	h.MustFail("nope", "logs", "nope")
	h.MustFail("missing closing", "logs", "--grep", "(")
	h.MustFail("write a span", "logs", "--since", "5")
	h.MustFail("choose one", "logs", "--raw", "--json")
	h.MustFail("time: true", "logs", "a", "--since", "5m", "--nostream")
}

func TestLogsFollowsInEachForm(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--output", os.DevNull)
	startObedient(h, "b")
	followers := map[string]*Process{}
	for flags, want := range map[string]string{
		"a":                   `^(0\|a        \| tick\n)+$`,
		"a --timestamp":       `^(\d{4}-\d\d-\d\d-\d\d:\d\d:\d\d 0\|a        \| tick\n)+$`,
		"--timestamp HH:mm a": `^(\d\d:\d\d 0\|a        \| tick\n)+$`,
		"a --format":          `^(timestamp=\d{4}-\S+ app=a id=0 type=out message=tick\n)+$`,
		"--grep ^tick --raw":  `^(tick\n)+$`,
		"a --json":            `^(\{"message":"tick","timestamp":"\d{4}-[^"]+Z","type":"out","process_id":0,"app_name":"a"\}\n)+$`,
	} {
		followers[want] = h.Start(strings.Fields("logs " + flags)...)
	}
	records := h.Start("logs", "--json")
	h.MustRun("send", "b", "while sleep 0.05; do echo tock; done")
	h.MustRun("send", "a", "while sleep 0.05; do echo tick; done")
	for want, follower := range followers {
		follower.Await("tick")
		wantMatch(t, follower.Stdout(), want)
	}
	records.Await("tock")
	h.MustRun("start", "echo newcomer; sleep 600", "--name", "c")
	records.Await("newcomer")
	records.Await(`"status":"online"`)
	for line := range strings.Lines(records.Stdout()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestLogsSinceReachesIntoRotatedFiles(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--log-date-format", "YYYY-MM-DD HH:mm:ss.SSS Z", "--log-max-size", "10K", "--log-max-files", "99")
	h.MustRun("send", "a", "seq 1000 2000")
	h.AwaitText(logPath(h, "a-out.log"), ": 2000\n")
	since := time.Now().Add(time.Millisecond)
	testenv.Eventually(t, "that moment has passed", func() bool { return time.Now().After(since) })
	h.MustRun("send", "a", "seq 999")
	h.AwaitText(logPath(h, "a-out.log"), ": 999\n")
	wantCount(t, h.MustRun("logs", "a", "--raw", "--nostream", "--since", since.Format(time.RFC3339Nano)).Stdout, 999)
}

func TestInstancesShareFilesOfWholeRecords(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "-i", "3", "--merge-logs", "--log-type", "json", "--log", "both")
	// seq writes blocks that end in the middle of a line.
	h.MustRun("send", "a", "seq 20000; echo 20001 >&2")
	testenv.Eventually(t, "every line has arrived", func() bool { return strings.Count(h.Read("both"), "\n") >= 3*20_001 })
	texts := map[string]*strings.Builder{}
	for line := range strings.Lines(h.Read("both")) {
		var record struct {
			Message, Type string
			ID            int `json:"process_id"`
		}
		h.Check(json.Unmarshal([]byte(line), &record))
		stream := fmt.Sprint(record.Type, record.ID)
		if texts[stream] == nil {
			texts[stream] = &strings.Builder{}
		}
		texts[stream].WriteString(record.Message)
	}
	for id := range 3 {
		wantCount(t, texts[fmt.Sprint("out", id)].String()+texts[fmt.Sprint("err", id)].String(), 20_001)
	}
}

func TestFlush(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--log", "both", "--log-max-size", "1K")
	startObedient(h, "b")
	h.MustRun("send", "all", "seq 1000")
	h.AwaitText("both", "\n1000\n")
	h.AwaitText(logPath(h, "b-out.log"), "\n1000\n")
	h.MustFail("nope", "flush", "b", "nope")
	h.MustRun("flush", "a")
	h.MustRun("send", "a", "echo fresh")
	wantMatch(t, h.AwaitText("both", "fresh"), "^fresh\n$")
	wantMatch(t, h.MustRun("logs", "a", "--raw", "--nostream").Stdout, "^fresh\n$")
	wantCount(t, h.Log("b-out.log"), 1000)
	own := h.Read(h.Home.Log())
	h.MustRun("flush")
	if h.Log("b-out.log") != "" || strings.Contains(h.Read(h.Home.Log()), own) {
		t.Error("flush with no target left lines")
	}
}

func TestACrashReportFollowsTheOwnLogThroughReloadLogs(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a")
	h.AwaitText(h.Home.Log(), "not listening")
	h.Check(os.Rename(h.Home.Log(), h.Home.Log()+".1"))
	h.MustRun("reloadLogs")
	if stderr, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", h.DaemonPid())); stderr != h.Home.Log() {
		t.Errorf("the daemon's stderr is %q, %v", stderr, err)
	}
}

func TestAddedInstancesGetTheirLogsChecked(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "-i", "2", "--exec-mode", "fork")
	h.Check(os.Mkdir(logPath(h, "a-out-2.log"), 0o700))
	h.MustFail("cannot write the log", "scale", "a", "3")
	h.MustFail("cannot write the log", "restart", "a", "-i", "3")
	h.Check(os.Remove(logPath(h, "a-out-2.log")))
	h.MustRun("scale", "a", "3")
	_, err := os.Stat(logPath(h, "a-error-2.log"))
	h.Check(err)
}

func TestAttach(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a")
	h.MustFail("nope", "attach", "nope")
	cmd := h.Command(h.Binary, "attach", "0")
	keys, err := cmd.StdinPipe()
	h.Check(err)
	attached := h.Spawn(cmd)
	_, _ = io.WriteString(keys, "echo $((6*7))\n")
	attached.Await("42\n")
	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	h.Info()
	_, _ = io.WriteString(keys, "printf 'name? '\n")
	attached.Await("name? ")
	keys.Close()
	wantMatch(t, attached.MustExit(0).Stdout, `^42\nname\? \n$`)
	h.AwaitStatus("a", 1, "online")
}

func TestTimestampsKeepAnUnfinishedLine(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--time", "--no-autorestart")
	h.MustRun("send", "a", `printf 'one\ntw'`)
	h.AwaitText(logPath(h, "a-out.log"), "tw")
	h.MustRun("send", "a", `printf 'o\nlast'; exit`)
	h.AwaitStatus("a", 1, "stopped")
	wantMatch(t, h.Log("a-out.log"), `^\S{19}: one\n\S{19}: two\n\S{19}: last$`)
}

func TestNodeLosesNoLineAtExit(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	for _, mode := range []string{"fork", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			h.Write("app.js", "for (let i = 1; i <= 50000; i++) console.log(String(i));\nprocess.exit(0);")
			h.MustRun("start", h.Write("app.yml", "{script: app.js, autorestart: false, time: true, out_file: out, exec_mode: "+mode+"}"))
			h.AwaitStatus("app", 1, "stopped")
			wantCount(t, h.Read("out"), 50_000)
		})
	}
}

func TestBytesAndPathsStayAsTheyAre(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "-i", "1", "--output", "NULLABLE/o.txt", "--error", "e-2024.log")
	h.MustRun("send", "a", `printf 'caf\351\0\377\n'; echo oops >&2`)
	const want = "caf\xe9\x00\xff\n"
	h.AwaitText("NULLABLE/o.txt", want)
	h.AwaitText("e-2024-0.log", "oops")
	if got := h.MustRun("logs", "a", "--raw", "--nostream").Stdout; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongLinesCountAsOne(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a")
	h.MustRun("send", "a", "printf '%90000d\\n' 0 1 2 3")
	h.AwaitText(logPath(h, "a-out.log"), "3\n")
	if got := h.MustRun("logs", "a", "--raw", "--nostream", "--lines", "3").Stdout; got != fmt.Sprintf("%90000d\n%90000d\n%90000d\n", 1, 2, 3) {
		t.Errorf("got %d bytes: %q", len(got), strings.Fields(got))
	}
}
