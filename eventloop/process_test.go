package eventloop_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

// roleVar makes the test binary act as a forked child.
const roleVar = "EVENTLOOP_TEST_CHILD"

type greeting struct{ Text string }

func playChild() {
	loop := eventloop.New()
	parent, err := eventloop.Parent[greeting, greeting](loop)
	if err == nil {
		parent.OnMessage(func(g greeting) { _ = parent.Send(greeting{strings.ToUpper(g.Text)}) })
		err = runErr(loop)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func TestExec(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"$HOME; * <nil>":     {"printf", "%s", "$HOME; *"},
		"<nil>":              {"cat"},
		"oops exit status 3": {"sh", "-c", "echo out; printf oops >&2; exit 3"},
		`cannot start "no-such-program": exec: "no-such-program": executable file not found in $PATH`: {"no-such-program"},
		`cannot read the output of "/bin/cat": input is too large: over 67108864 bytes`:               {"/bin/cat", "/dev/zero"},
	} {
		loop, tr := eventloop.New(), new(trace)
		loop.Exec(exec.Command(args[0], args[1:]...)).Done(func(output eventloop.Output, err error) {
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				output.Stdout = exit.Stderr
			}
			tr.add(string(output.Stdout), err)
		})
		run(t, loop)
		tr.expect(t, want)
	}
}

func TestSpawnStreams(t *testing.T) {
	t.Parallel()
	loop, sent, tr := eventloop.New(), noise(1<<20), new(trace)
	process, err := loop.Spawn(exec.Command("cat"))
	testenv.Check(t, err)
	_, err = process.Stdin.Write(sent)
	testenv.Check(t, err)
	process.Stdin.End()
	var got []byte
	process.Stdout.OnData(func(chunk []byte) { got = append(got, chunk...) })
	process.OnExit(func(err error) { tr.add("exit", err) })
	process.OnClose(func(err error) { tr.add("close", err, bytes.Equal(got, sent)) })
	run(t, loop)
	tr.expect(t, "exit <nil>, close <nil> true")
}

func TestProcessDoesNotOutliveItsLoop(t *testing.T) {
	t.Parallel()
	loop := eventloop.New()
	cmd := exec.Command("sleep", "600")
	process, err := loop.Spawn(cmd)
	testenv.Check(t, err)
	process.Unref()
	run(t, loop)
	testenv.Eventually(t, "the process is gone", func() bool { return process.Signal(syscall.Signal(0)) != nil })
}

func TestFork(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"go", "node"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(os.Args[0])
			if name == "node" {
				cmd = exec.Command(testenv.Need(t, "node"), "-e", `process.on('message', (m) => process.send({Text: m.Text.toUpperCase()}))`)
			}
			cmd.Env = append(os.Environ(), roleVar+"=1", "GORACE=atexit_sleep_ms=0")
			loop, tr := eventloop.New(), new(trace)
			process, channel, err := eventloop.Fork[greeting, greeting](loop, cmd)
			testenv.Check(t, err)
			testenv.Check(t, channel.Send(greeting{strings.Repeat("long\n", 100_000)}))
			testenv.Check(t, channel.Send(greeting{"é"}))
			channel.OnMessage(func(g greeting) {
				if tr.add(len(g.Text)); g.Text == "É" {
					channel.Close()
				}
			})
			process.OnClose(func(err error) { tr.add("closed", err) })
			run(t, loop)
			tr.expect(t, "500000, 2, closed <nil>")
		})
	}
}

func TestChannelSaysWhenToPause(t *testing.T) {
	t.Parallel()
	loop, tr := eventloop.New(), new(trace)
	cmd, received := exec.Command("sh", "-c", "echo $$; wc -l <&3"), new(strings.Builder)
	cmd.Stdout = received
	process, channel, err := eventloop.Fork[greeting, greeting](loop, cmd)
	testenv.Check(t, err)
	sent := 0
	for ; !channel.Full(); sent++ {
		testenv.Check(t, channel.Send(greeting{"hello"}))
	}
	channel.OnDrain(func() {
		tr.add("drained, full", channel.Full())
		channel.Close()
	})
	run(t, loop)
	tr.expect(t, "drained, full false")
	testenv.Equal(t, "pid and messages", received.String(), fmt.Sprintf("%d\n%d\n", process.Pid(), sent))
}

func TestChannelHoldsTheLoopUnlessUnreferenced(t *testing.T) {
	t.Parallel()
	for referenced, want := range map[bool]string{true: "HELLO", false: ""} {
		loop, tr := eventloop.New(), new(trace)
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), roleVar+"=1")
		process, channel, err := eventloop.Fork[greeting, greeting](loop, cmd)
		testenv.Check(t, err)
		channel.OnMessage(func(g greeting) {
			tr.add(g.Text)
			channel.Unref()
		})
		process.Unref()
		testenv.Equal(t, "HasRef", process.HasRef(), false)
		if channel.Unref(); referenced {
			channel.Ref()
		}
		testenv.Check(t, channel.Send(greeting{"hello"}))
		run(t, loop)
		tr.expect(t, want)
	}
}

func TestBadMessageIsNotSilent(t *testing.T) {
	t.Parallel()
	loop := eventloop.New()
	_, channel, err := eventloop.Fork[greeting, greeting](loop, exec.Command("sh", "-c", "echo nonsense >&3"))
	testenv.Check(t, err)
	channel.OnMessage(func(g greeting) { t.Errorf("got %v", g) })
	if err := runErr(loop); err == nil || !strings.Contains(err.Error(), "cannot read a message") {
		t.Errorf("got %v", err)
	}
}

func TestNoParent(t *testing.T) {
	t.Setenv("NODE_CHANNEL_FD", "")
	_, err := eventloop.Parent[int, int](eventloop.New())
	testenv.Equal(t, "error", err, eventloop.ErrNoParent)
}
