package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/testenv"
)

// A process can have only one reaper.
var testReaper = sync.OnceValues(func() (*Reaper, error) { return NewReaper(os.TempDir(), keeper.Nowhere{}) })

// shell runs a line, and returns its tree and a wait for the tree's end.
func shell(t *testing.T, line string) (tree *Tree, gone func() Status) {
	t.Helper()
	return spawn(t, Command{Path: "/bin/sh", Args: []string{"sh", "-c", line}, Env: os.Environ(), FDs: []int{0, 1, 2}})
}

func spawn(t *testing.T, c Command) (tree *Tree, gone func() Status) {
	t.Helper()
	reaper, err := testReaper()
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan Status, 1)
	o := Options{UID: os.Geteuid(), Gone: func(s Status) { ended <- s }}
	tree, gone = reaper.NewTree(o), sync.OnceValue(func() Status { return <-ended })
	if err := tree.Spawn(c); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		tree.Kill()
		gone()
		tree.Forget()
	})
	return tree, gone
}

// sleepers waits until the tree is n sleeps and its leader.
func sleepers(t *testing.T, tree *Tree, n int) (pids []int) {
	t.Helper()
	testenv.Eventually(t, "the children sleep", func() bool {
		pids = slices.DeleteFunc(slices.Clone(tree.Members()), func(pid int) bool { return pid == tree.Pid() })
		return len(pids) == n && !slices.ContainsFunc(pids, func(pid int) bool {
			name, _ := os.ReadFile(procPath(pid, "/comm"))
			return string(name) != "sleep\n"
		})
	})
	return pids
}

func running(pid int) bool {
	stat, err := ReadStat(pid)
	return err == nil && stat.State != 'Z'
}

func TestStatuses(t *testing.T) {
	for line, want := range map[string]string{"exit 0": "0  code 0", "exit 200": "200  code 200", "kill -USR1 $$": "-1 SIGUSR1 SIGUSR1"} {
		_, gone := shell(t, line)
		if got := fmt.Sprintf("%d %s %s", gone().Code(), gone().Signal(), gone()); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestEveryQuickExitArrives(t *testing.T) {
	var waits []func() Status
	for code := range 100 {
		_, gone := shell(t, fmt.Sprint("exit ", code))
		waits = append(waits, gone)
	}
	for code, gone := range waits {
		if gone().Code() != code {
			t.Errorf("exit %d gives %s", code, gone())
		}
	}
}

func TestNothingOutlivesACrashedLeader(t *testing.T) {
	testenv.Need(t, "setsid")
	tree, gone := shell(t, "sleep 600 & (setsid env -i sleep 600 &); wait")
	children := sleepers(t, tree, 2)
	if err := tree.Signal(syscall.SIGKILL); err != nil || gone().Signal() != "SIGKILL" {
		t.Fatalf("the leader ended with %s (%v)", gone(), err)
	}
	if slices.ContainsFunc(children, running) || !errors.Is(tree.Signal(syscall.SIGTERM), os.ErrProcessDone) {
		t.Error("the tree lives on")
	}
}

func TestAStopWaitsForTheWholeTree(t *testing.T) {
	tree, gone := shell(t, "(trap '' TERM; exec sleep 600) & wait")
	child := sleepers(t, tree, 1)[0]
	tree.Stop(syscall.SIGTERM)
	testenv.Eventually(t, "the leader has ended", func() bool { return !tree.Alive() })
	if !running(child) {
		t.Error("the child had no time to finish")
	}
	if tree.Kill(); gone().Signal() != "SIGTERM" || running(child) {
		t.Errorf("the leader ended with %s, and the child runs: %v", gone(), running(child))
	}
}

func TestSurvivorsAreFoundByTheirTag(t *testing.T) {
	known, _ := shell(t, "sleep 600 & wait")
	sleepers(t, known, 1)
	reaper, _ := testReaper()
	lost := reaper.NewTree(Options{})
	if err := lost.Spawn(Command{Path: "/bin/sh", Args: []string{"sh", "-c", "sleep 600 & wait"}, Env: os.Environ(), FDs: []int{0, 1, 2}}); err != nil {
		t.Fatal(err)
	}
	child := sleepers(t, lost, 1)[0]
	lost.Forget()
	if found := reaper.EndSurvivors(time.Second); found != 2 || running(child) || !known.Alive() {
		t.Errorf("%d survivors were found; the child runs: %v, and the known tree: %v", found, running(child), known.Alive())
	}
}

func TestSpawnNamesWhatCannotRun(t *testing.T) {
	reaper, _ := testReaper()
	tree := reaper.NewTree(Options{})
	defer tree.Forget()
	if err := tree.Spawn(Command{Path: "/no/such"}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestAChildGetsOnlyItsOwnDescriptors(t *testing.T) {
	for _, n := range []int{3, descriptor.MaxPassed, descriptor.MaxPassed + 1} {
		tree, _ := spawn(t, Command{Path: "/bin/sh", Args: []string{"sh", "-c", "exec sleep 600"}, FDs: slices.Repeat([]int{2}, n)})
		testenv.Eventually(t, fmt.Sprint("the child has ", n, " descriptors"), func() bool { return len(numbersIn(procPath(tree.Pid(), "/fd"))) == n })
	}
}

// A child's table is as large as the one it was copied from, which shows what
// the fork had to copy.
func TestAForkDoesNotCopyTheDescriptorsOfOtherApps(t *testing.T) {
	const high = 900
	shell(t, "true")
	fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, high)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	tree, _ := shell(t, "exec sleep 600")
	status, _ := os.ReadFile(procPath(tree.Pid(), "/status"))
	_, rest, _ := strings.Cut(string(status), "FDSize:")
	var size int
	if _, err := fmt.Sscan(rest, &size); err != nil || size >= high {
		t.Errorf("its table has %d places (%v)", size, err)
	}
}

func TestTheForkerKeepsNoPipeOpen(t *testing.T) {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	// The pipe is older than the forker, and is lent to it too.
	f, err := newForker()
	if err != nil {
		t.Fatal(err)
	}
	err = f.run([]int{int(in.Fd())}, func(fds []int) error {
		_, err := unix.Write(fds[0], []byte("hello"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	in.Close()
	_ = out.SetReadDeadline(time.Now().Add(time.Minute))
	if got, err := io.ReadAll(out); err != nil || string(got) != "hello" {
		t.Errorf("read %q (%v)", got, err)
	}
}

func TestAProcessThatHasBegunToEndSaysSo(t *testing.T) {
	// The parent becomes a sleep, which never reaps its child.
	tree, _ := shell(t, "sleep 600 & exec sleep 600")
	child := sleepers(t, tree, 1)[0]
	exiting := func(pid int) bool { stat, _ := ReadStat(pid); return stat.Exiting }
	testenv.Eventually(t, "the parent sleeps", func() bool {
		name, _ := os.ReadFile(procPath(tree.Pid(), "/comm"))
		return string(name) == "sleep\n"
	})
	testenv.Check(t, syscall.Kill(child, syscall.SIGKILL))
	testenv.Eventually(t, "the child is ending", func() bool { return exiting(child) })
	if exiting(tree.Pid()) || !tree.Alive() {
		t.Error("its parent is taken to be ending too")
	}
}
