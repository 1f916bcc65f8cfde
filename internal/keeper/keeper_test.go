package keeper

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestVaultOutlivesTheDaemon(t *testing.T) {
	r := newRig(t).start()
	r.expect("takeover", "false")
	for _, line := range []string{"put a/1 old first", "put a/1 new", "put a/2 x one", "put a/2 y two", "put a/3 z", "delete a/3", "put b/1 other"} {
		r.ask(line)
	}
	r.killDaemon()
	r.expect("takeover", "true")
	r.expect("take a/", "[a/1=new first a/2=y two]")
	r.expect("take a/", "[]")
	r.awaitText("pmgo.pid", r.ask("pid")+"\n")
	r.killDaemon()
	r.expect("take b/", "[b/1=other]")
}

func TestLastPutSurvives(t *testing.T) {
	r := newRig(t).start()
	r.ask("flood")
	r.expect("take count", "[count=1000]")
}

func TestLastWordsFollowAReset(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	keeper, _ := newConn(pair[0])
	defer keeper.Close()
	daemon, _ := newConn(pair[1])
	_ = keeper.send(Exit{Pid: 7}.message())
	_ = daemon.send(message{kindPut, "big", Item{Data: make([]byte, maxData)}})
	daemon.Close()
	if got := slices.Collect(keeper.receive); len(got) != 1 || got[0].name != "big" || len(got[0].Data) != maxData {
		t.Fatalf("got %d messages", len(got))
	}
}

func TestDescriptorsDoNotPileUp(t *testing.T) {
	r := newRig(t).start()
	count := func() int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.keeper.Process.Pid))
		r.must(err)
		return len(entries)
	}
	before := count()
	for range 5 {
		r.ask("put a 1 x")
		r.ask("put a 2 y")
		r.killDaemon()
		r.ask("delete a")
	}
	testenv.Eventually(t, "the keeper holds no more than at first", func() bool { return count() <= before })
}

func TestExitIsOfferedUntilAcknowledged(t *testing.T) {
	r := newRig(t).start()
	r.ask("orphan 7")
	r.expect("exit", "7")
	r.killDaemon()
	r.expect("pending", "1")
	r.expect("exit ack", "7")
	r.killDaemon()
	r.expect("pending", "0")
}

func TestSIGTERMEndsWithTheDaemonsCode(t *testing.T) {
	r := newRig(t).start()
	r.must(r.keeper.Process.Signal(syscall.SIGTERM))
	if code := exitCode(r.keeper); code != 5 || !strings.Contains(r.read("out"), "STOPPING=1") {
		t.Errorf("exit %d\n%s", code, r.read("out"))
	}
	for _, path := range []string{r.home.Socket(), r.home.PidFile()} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
}

func TestFirstFailureEndsTheKeeper(t *testing.T) {
	r := newRig(t)
	r.must(os.WriteFile(r.path("fail"), []byte("the store is damaged"), 0o600))
	if code := exitCode(r.launch()); code != 1 || r.read("out") != "the store is damaged\n" {
		t.Errorf("exit %d\n%s", code, r.read("out"))
	}
	if err := Detach(t.Context(), r.home); err == nil || err.Error() != "the store is damaged" {
		t.Errorf("Detach: %v", err)
	}
}

func TestLaterFailuresAreRetried(t *testing.T) {
	r := newRig(t).start()
	r.ask("put a kept")
	r.must(os.WriteFile(r.path("fail"), []byte("no luck"), 0o600))
	r.killDaemon()
	testenv.Eventually(t, "the keeper pauses", func() bool { return strings.Count(r.read("pmgo.log"), "no luck") > freeDeaths })
	r.must(os.Remove(r.path("fail")))
	r.expect("take a", "[a=kept]")
}

func TestPause(t *testing.T) {
	for deaths, want := range map[int]time.Duration{1: 0, 3: 0, 4: firstPause, 5: 2 * firstPause, 20: lastPause, 1 << 30: lastPause} {
		if got := pause(deaths); got != want {
			t.Errorf("after %d deaths: got %v, want %v", deaths, got, want)
		}
	}
}

func TestDaemonKeepsTheHomeWithoutItsKeeper(t *testing.T) {
	r := newRig(t).start()
	pid := r.number("pid")
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	r.must(r.keeper.Process.Kill())
	testenv.Eventually(t, "the daemon notices", func() bool { return r.number("keeper") == 0 })
	r.ask("put a b c")
	if got := r.ask("upgrade /bin/sh"); !strings.Contains(got, "the keeper has died") {
		t.Errorf("upgrade: %s", got)
	}
	if code := exitCode(r.launch()); code != 1 || !strings.Contains(r.read("out"), ErrRunning.Error()) {
		t.Errorf("second keeper: exit %d\n%s", code, r.read("out"))
	}
}

func TestUpgradeAndFallBack(t *testing.T) {
	r := newRig(t)
	binary := r.path("pmgo")
	install := func(source string) {
		_ = os.Remove(binary)
		r.must(exec.Command("cp", source, binary).Run())
	}
	running := func() os.FileInfo {
		info, err := os.Stat("/proc/" + r.ask("pid") + "/exe")
		r.must(err)
		return info
	}
	test, err := os.Executable()
	r.must(err)
	r.start().ask("put a kept")

	install(test)
	r.ask("upgrade " + binary)
	good, err := os.Stat(binary)
	r.must(err)
	if !os.SameFile(running(), good) {
		t.Fatal("the new binary does not run")
	}
	r.must(os.WriteFile(r.path("torn"), []byte("\x7fELF"), 0o755))
	for _, bad := range []string{"/bin/false", r.path("torn")} {
		install(bad)
		r.ask("upgrade " + binary)
		if !os.SameFile(running(), good) {
			t.Fatalf("no return from %s", bad)
		}
	}
	r.expect("take a", "[a=kept]")
	if got := r.ask("upgrade " + r.path("out")); !strings.Contains(got, "not an executable") {
		t.Errorf("upgrade to a text file: %s", got)
	}
}

func TestSilentDaemonIsReplaced(t *testing.T) {
	r := newRig(t).start("TEST_WATCHDOG=600ms")
	testenv.Eventually(t, "the watchdog is fed", func() bool {
		r.post("alive")
		return strings.Contains(r.read("out"), "WATCHDOG=1\nSTATUS=all well")
	})
	r.awaitText("pmgo.log", "it stopped responding")
	r.awaitText("out", "SIGABRT")
}

func TestDetachedDaemonInheritsNothing(t *testing.T) {
	r := newRig(t)
	stray, err := syscall.Open(r.path("stray"), syscall.O_CREAT|syscall.O_WRONLY, 0o600)
	r.must(err)
	defer syscall.Close(stray)
	r.must(Detach(t.Context(), r.home))
	keeper := r.number("keeper")
	defer func() {
		_ = syscall.Kill(keeper, syscall.SIGTERM)
		testenv.Eventually(t, "the keeper is gone", func() bool { return syscall.Kill(keeper, 0) != nil })
	}()
	r.must(Detach(t.Context(), r.home))
	for _, pid := range []int{keeper, r.number("pid")} {
		listing, err := exec.Command("ls", "-l", fmt.Sprintf("/proc/%d/fd/", pid), fmt.Sprintf("/proc/%d/cwd", pid)).Output()
		r.must(err)
		if text := string(listing); strings.Contains(text, "stray") || strings.Contains(text, "pipe:") || !strings.Contains(text, "cwd -> /\n") {
			t.Errorf("process %d holds:\n%s", pid, text)
		}
	}
	r.ask("panic")
	r.awaitText("pmgo.log", "panic: the puppet's own fault")
	r.expect("takeover", "true")
}
