package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// wantCount checks that text is the lines 1 to n, each after at most one stamp.
func wantCount(t *testing.T, text string, n int) {
	t.Helper()
	count := 0
	for line := range strings.Lines(text) {
		count++
		number := line
		if _, rest, stamped := strings.Cut(line, ": "); stamped {
			number = rest
		}
		if number != strconv.Itoa(count)+"\n" {
			t.Fatalf("line %d is %.200q", count, line)
		}
	}
	if count != n {
		t.Fatalf("got %d lines, want %d", count, n)
	}
}

// wholeLog reads a log's rotated files and then itself, as a user would.
func wholeLog(h *Host, name string) string {
	h.T.Helper()
	testenv.Eventually(h.T, "the old files are compressed", func() bool {
		plain, _ := filepath.Glob(logPath(h, name+".*Z"))
		return len(plain) == 0
	})
	old, _ := filepath.Glob(logPath(h, name+".*.gz"))
	if len(old) == 0 {
		h.T.Fatal("nothing was rotated")
	}
	return h.Spawn(h.Command("zcat", old...)).MustExit(0).Stdout + h.Log(name)
}

func TestAMillionLinesThroughRotation(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--time", "--log-max-size", "1M", "--log-max-files", "99")
	lines := testenv.Bulk(1_000_000)
	h.MustRun("send", "a", fmt.Sprint("seq ", lines))
	h.AwaitText(logPath(h, "a-out.log"), fmt.Sprintf(": %d\n", lines))
	wantCount(t, wholeLog(h, "a-out.log"), lines)
	wantCount(t, h.MustRun("logs", "a", "--raw", "--nostream", "--lines", "2000000").Stdout, lines)
}

func TestFilesAndFollowersLoseNoLineToDaemonKills(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--time", "--log-max-size", "200K", "--log-max-files", "9999")
	follower := h.Start("logs", "a", "--raw", "--since", "1h")
	h.MustRun("send", "a", "n=0; until test -e stop; do seq $((n+1)) $((n+=200)); sleep 0.002; done; echo ended $n >&2")
	for range testenv.Size(4, 40) {
		seen := len(follower.Stdout())
		testenv.Eventually(t, "the follower goes on", func() bool { return len(follower.Stdout()) > seen+100_000 })
		h.Kill(h.DaemonPid(), syscall.SIGKILL)
	}
	h.Write("stop", "")
	n, err := strconv.Atoi(strings.Fields(h.AwaitText(logPath(h, "a-error.log"), "\n"))[2])
	h.Check(err)
	follower.Await(fmt.Sprintf(": %d\n", n))
	wantCount(t, follower.Stdout(), n)
	wantCount(t, wholeLog(h, "a-out.log"), n)
}

func TestAFollowerWaitsForTheNextDaemon(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("a.sh", "trap 'echo bye; exit' TERM; echo hello; while sleep 0.05; do :; done 2>/dev/null")
	h.MustRun("start", "a.sh")
	follower := h.Start("logs", "a", "--raw")
	follower.Await("hello")
	h.MustRun("kill")
	h.MustRun("start", "a.sh")
	follower.Await("bye\nhello\n")
	wantMatch(t, follower.Stdout(), "^hello\nbye\nhello\n$")
}

func TestOutsideLogrotate(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "logrotate")
	h := NewHost(t)
	wantMatch(t, h.MustRun("reloadLogs").Stderr, "No daemon")
	startObedient(h, "a", "--log-max-size", "0")
	out := logPath(h, "a-out.log")
	for i, how := range []string{"nocreate\nmissingok\nsharedscripts\npostrotate\npmgo -s reloadLogs\nendscript", "create", "copytruncate"} {
		h.MustRun("send", "a", fmt.Sprintf("seq %d %d", 100*i+1, 100*i+100))
		h.AwaitText(out, fmt.Sprintf("%d\n", 100*i+100))
		config := h.Write("rotate.conf", fmt.Sprintf("%s {\nrotate 9\n%s\n}\n", out, how))
		h.Spawn(h.Command("logrotate", "--force", "--state", h.Path("state"), config)).MustExit(0)
		if info, err := os.Stat(out); err != nil || info.Size() > 0 {
			t.Fatalf("after %q the log is not new: %v", how, err)
		}
	}
	h.Check(os.Remove(out))
	h.Kill(h.DaemonPid(), syscall.SIGUSR2)
	testenv.Eventually(t, "SIGUSR2 makes the file", func() bool { _, err := os.Stat(out); return err == nil })
	h.MustRun("send", "a", "echo 301")
	wantCount(t, h.Read(out+".3")+h.Read(out+".2")+h.Read(out+".1")+h.AwaitText(out, "301\n"), 301)
}

func TestASlowFollowerSlowsNoApp(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a")
	follower := h.Start("logs", "a", "--raw")
	// Until it has shown a line of each file, the flood could pass for history.
	h.MustRun("send", "a", "echo out is live; echo err is live >&2")
	follower.Await("out is live")
	follower.Await("err is live")
	follower.Signal(syscall.SIGSTOP)
	defer follower.Signal(syscall.SIGCONT)
	const lines = 200_000
	// At 128 bytes a line, no block ends within one that could be half shown and then counted.
	h.MustRun("send", "a", fmt.Sprintf("yes %0127d | head -n %d; touch done", 0, lines))
	testenv.Eventually(t, "the app has finished", func() bool { _, err := os.Stat(h.Path("done")); return err == nil })
	follower.Signal(syscall.SIGCONT)
	follower.Await("fell behind")
	testenv.Eventually(t, "each line is shown or counted", func() bool {
		total := strings.Count(follower.Stdout(), "0\n")
		for _, match := range regexp.MustCompile(`skipped (\d+) line`).FindAllStringSubmatch(follower.Stderr(), -1) {
			skipped, _ := strconv.Atoi(match[1])
			total += skipped
		}
		return total == lines
	})
}

func TestAFullDiskDropsAndCountsLines(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	h := NewHost(t)
	// The daemon starts in a mount namespace of its own, and the test looks in through /proc.
	h.Write("a.sh", obedient)
	h.Check(os.Mkdir(h.Path("disk"), 0o755))
	start := h.Spawn(h.Command("unshare", "-m", "sh", "-c",
		"mount -t tmpfs -o size=256k tmpfs disk && head -c 128k /dev/zero >disk/filler && echo mounted && pmgo start a.sh --output disk/out")).Wait()
	if !strings.HasPrefix(start.Stdout, "mounted") {
		testenv.Missing(t, "needs to mount a tmpfs: "+start.Stderr)
	}
	pid := h.App("a").Pid
	disk := fmt.Sprintf("/proc/%d/root%s/", pid, h.Path("disk"))
	const lines = 100_000
	h.MustRun("send", "a", fmt.Sprint("seq ", lines))
	var kept int
	testenv.Eventually(t, "each line is written or counted", func() bool {
		kept = strings.Count(h.Read(disk+"out"), "\n")
		return kept > 0 && strings.Contains(h.MustRun("metrics").Stdout, fmt.Sprintf(`pmgo_dropped_log_lines_total{app="a",app_namespace="default",id="0"} %d`+"\n", lines-kept))
	})
	wantMatch(t, h.MustRun("describe", "a").Stdout, fmt.Sprint(`dropped.* `, lines-kept))
	h.AwaitText(h.Home.Log(), "no space left")
	h.Check(os.Remove(disk + "filler"))
	h.MustRun("send", "a", "echo back")
	before, after, _ := strings.Cut(h.AwaitText(disk+"out", "back\n"), "[pmgo] ")
	wantCount(t, before, kept)
	wantMatch(t, after, fmt.Sprintf("^dropped %d lines: no space left on device\nback\n$", lines-kept))
	if h.App("a").Pid != pid {
		t.Error("the app was restarted")
	}
}

func peakKB(h *Host, pid int) (kb int) {
	_, rest, _ := strings.Cut(Proc(pid, "status"), "VmHWM:")
	_, err := fmt.Sscan(rest, &kb)
	h.Check(err)
	return kb
}

func TestA100MBLinePassesInBoundedMemory(t *testing.T) {
	if Race() {
		t.Skip("the race detector has memory of its own")
	}
	t.Parallel()
	h := NewHost(t)
	startObedient(h, "a", "--time")
	const size, stamp = 100 << 20, len("2027-01-02T14:30:05: ")
	before := peakKB(h, h.DaemonPid())
	h.MustRun("send", "a", fmt.Sprintf("head -c %d /dev/zero; echo; echo next", size))
	testenv.Eventually(t, "the next line is in a new file", func() bool {
		info, err := os.Stat(logPath(h, "a-out.log"))
		return err == nil && info.Size() == int64(stamp+len("next\n"))
	})
	count := h.Spawn(h.Command("sh", "-c", "pmgo logs a --raw --nostream --lines 2 | wc -lc")).MustExit(0).Stdout
	wantMatch(t, count, fmt.Sprintf(`^ *2 +%d\n`, 2*stamp+size+len("\nnext\n")))
	grown := peakKB(h, h.DaemonPid()) - before
	if t.Logf("the daemon's peak memory grew by %d KB", grown); grown > 30<<10 {
		t.Fail()
	}
}
