package keeper

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

// The test binary plays the keeper when called "pmgo", and under it a puppet
// of a daemon, which does as each line on the control socket says.
func TestMain(m *testing.M) {
	if os.Args[0] != "pmgo" {
		os.Exit(m.Run())
	}
	dir, _ := home.Find()
	if Spawned() {
		puppet(dir)
	}
	watchdog, _ := time.ParseDuration(os.Getenv("TEST_WATCHDOG"))
	code, err := Run(context.Background(), Options{
		Home: dir, Args: os.Args, Detached: slices.Contains(os.Args, "--detached"),
		Watchdog: watchdog, Notify: func(state string) { fmt.Println(state) },
	})
	if err != nil {
		fmt.Println(err)
	}
	os.Exit(code)
}

func puppet(dir home.Dir) {
	link, err := Attach(dir)
	if err != nil {
		panic(err)
	}
	if reason, err := os.ReadFile(filepath.Join(string(dir), "fail")); err == nil {
		link.Fail(errors.New(string(reason)))
		os.Exit(1)
	}
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		link.Quit(5)
		os.Exit(0)
	}()
	link.Ready()
	for {
		conn, err := link.Control().Accept()
		if err != nil {
			panic(err)
		}
		line, _ := bufio.NewReader(conn).ReadString('\n')
		if words := strings.Fields(line); len(words) > 0 {
			fmt.Fprint(conn, obey(link, words[0], words[1:]))
		}
		conn.Close()
	}
}

func obey(link *Link, verb string, args []string) any {
	switch verb {
	case "pid":
		return os.Getpid()
	case "keeper":
		return link.KeeperPid()
	case "takeover":
		return link.Takeover()
	case "put": // name, data, and perhaps text to leave in a pipe
		if len(args) == 2 {
			link.Put(args[0], []byte(args[1]))
			break
		}
		r, w, _ := os.Pipe()
		fmt.Fprint(w, args[2])
		w.Close()
		link.Put(args[0], []byte(args[1]), int(r.Fd()))
		r.Close()
	case "delete":
		link.Delete(args[0])
	case "take":
		var found []string
		items := link.Take(args[0])
		for _, name := range slices.Sorted(maps.Keys(items)) {
			found = append(found, name+"="+string(items[name].Data))
			for _, fd := range items[name].FDs {
				text, _ := io.ReadAll(os.NewFile(uintptr(fd), name))
				found = append(found, string(text))
			}
		}
		return found
	case "flood": // dies the moment the last Put returns
		for i := range 1000 {
			link.Put("count", []byte(strconv.Itoa(i+1)))
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "orphan":
		_ = exec.Command("sh", "-c", "(while kill -0 $$; do :; done; exit "+args[0]+") &").Run()
	case "exit":
		exit := <-link.Exits()
		if len(args) > 0 {
			link.Ack(exit.Pid)
		}
		return exit.Status.ExitStatus()
	case "pending":
		return len(link.Exits())
	case "alive":
		link.Alive("all well")
	case "upgrade":
		if err := link.Upgrade(args[0]); err != nil {
			return err
		}
		link.Quit(0)
		os.Exit(0)
	case "panic":
		panic("the puppet's own fault")
	}
	return ""
}

type rig struct {
	*testing.T
	home   home.Dir
	keeper *exec.Cmd
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	dir, err := os.MkdirTemp("", "keeper")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return &rig{T: t, home: home.Dir(dir)}
}

// launch runs a keeper in the foreground, with its output in the file "out".
func (r *rig) launch(env ...string) *exec.Cmd {
	out, err := os.OpenFile(r.path("out"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	r.must(err)
	defer out.Close()
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"pmgo"}, Stdout: out, Stderr: out}
	cmd.Env = append(env, home.Var+"="+string(r.home), "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	r.must(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return cmd
}

func (r *rig) start(env ...string) *rig {
	r.keeper = r.launch(env...)
	r.awaitText("out", "READY=1")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(string(r.home), name) }

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return string(text)
}

func (r *rig) awaitText(name, text string) {
	r.Helper()
	testenv.Eventually(r, name+" has "+text, func() bool { return strings.Contains(r.read(name), text) })
}

func (r *rig) ask(line string) string {
	r.Helper()
	conn, err := net.Dial("unix", r.home.Socket())
	r.must(err)
	defer conn.Close()
	r.must(conn.SetDeadline(time.Now().Add(30 * time.Second)))
	fmt.Fprintln(conn, line)
	answer, err := io.ReadAll(conn)
	r.must(err)
	return string(answer)
}

// post does not mind if the daemon dies before it answers.
func (r *rig) post(line string) {
	r.Helper()
	conn, err := net.Dial("unix", r.home.Socket())
	r.must(err)
	fmt.Fprintln(conn, line)
	conn.Close()
}

func (r *rig) expect(line, want string) {
	r.Helper()
	if got := r.ask(line); got != want {
		r.Fatalf("%s: got %q, want %q\n%s", line, got, want, r.read("out"))
	}
}

func (r *rig) number(line string) int {
	r.Helper()
	n, err := strconv.Atoi(r.ask(line))
	r.must(err)
	return n
}

func (r *rig) killDaemon() {
	r.Helper()
	pid := r.number("pid")
	r.must(syscall.Kill(pid, syscall.SIGKILL))
	testenv.Eventually(r, "the daemon is gone", func() bool { return syscall.Kill(pid, 0) != nil })
}

func exitCode(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}
