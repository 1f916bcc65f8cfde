package nodeipc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/internal/agent"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestRepeatedQueryGetsItsSocket(t *testing.T) {
	r := newRig(t)
	w := r.add()
	first := w.listen(1)
	w.pong(0)
	r.takeOver()
	if repeat := w.listen(1); repeat.Errno != 0 || repeat.Key != first.Key {
		t.Errorf("the repeat got %+v after %+v", repeat, first)
	}
	if second := w.listen(2); second.Errno != -int(unix.EADDRINUSE) {
		t.Errorf("a second request got %+v", second)
	}
}

func TestQueryNeverGetsADescriptorOfTheDaemon(t *testing.T) {
	w := newRig(t).add()
	w.say(`{"cmd":"NODE_CLUSTER","act":"queryServer","address":null,"port":null,"addressType":null,"fd":%d,"seq":1}`, w.kept)
	if reply := w.hear(""); reply.Errno != -int(unix.ENOTSUP) {
		t.Errorf("got %+v", reply)
	}
}

// sharers returns workers on one socket that hold so many connections.
func sharers(r *rig, counts ...int) (workers []*worker, key string) {
	for range counts {
		workers = append(workers, r.add())
		key = workers[len(workers)-1].listen(1).Key
	}
	for i, w := range workers {
		w.pong(counts[i])
	}
	return workers, key
}

func TestRepeatedOfferGoesTheSameWay(t *testing.T) {
	r := newRig(t)
	w, key := sharers(r, 30, 5, 10)
	if verdict := w[0].offer(key, 30); !verdict.Passed || verdict.Mean != 15 {
		t.Fatalf("got %+v", verdict)
	}
	first := w[1].hear("take")
	if kept := w[2].offer(key, 0); kept.Passed {
		t.Fatalf("the least loaded worker got %+v", kept)
	}
	w[0].pong(30)
	w[2].pong(0)

	r.takeOver()
	w[1].pong(50)
	w[2].pong(0)
	if !w[0].offer(key, 30).Passed || w[1].hear("take") != first {
		t.Error("a passed connection went elsewhere the second time")
	}
	if w[2].offer(key, 99).Passed {
		t.Error("a kept connection was passed the second time")
	}
}

func TestNoConnectionGoesToASilentOrRetiredWorker(t *testing.T) {
	r := newRig(t)
	w, key := sharers(r, 30, 0)
	w[1].channel.Retire()
	r.add().listen(1)
	if verdict := w[0].offer(key, 30); verdict.Passed {
		t.Errorf("got %+v", verdict)
	}
}

func TestScalingMovesOnlyTheNewWorkersClients(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var workers []*Channel
		for index := range rapid.IntRange(2, 16).Draw(t, "workers") {
			workers = append(workers, &Channel{config: Config{Index: index}})
		}
		client := rapid.SliceOfN(rapid.Byte(), 4, 16).Draw(t, "client")
		last := len(workers) - 1
		before, after := owner(workers[:last], client), owner(workers, client)
		if after != before && after != workers[last] {
			t.Fatalf("moved from %d to %d", before.config.Index, after.config.Index)
		}
		successor := &Channel{config: after.config}
		workers = append(workers, successor)
		held := owner(workers, client) == after
		after.peer.retired = true
		if !held || owner(workers, client) != successor {
			t.Fatal("a reload did not move the client at the old worker's retirement")
		}
	})
}

func TestAppMessages(t *testing.T) {
	r := newRig(t)
	w := r.add()
	w.say(`rn line"}
"other"
[1]
{"type":7}
{"type":"axm:reply","data":{"action_name":"huge","return":%q}}
{"type":"axm:monitor","data":{"odd":3,"Queue":{"value":42,"unit":"jobs"}}}
{"type":"axm:reply","data":{"action_name":"long","return":%q}}
{"type":"axm:action","data":{"action_name":"flush"}}
{"type":"axm:action","data":{"action_name":"flush"}}
"ready"`, strings.Repeat("x", maxLine), strings.Repeat("x", 99_998))
	next := func() string {
		m := <-w.received
		return fmt.Sprintf("%s %s %d %s", m.Type, m.Name, len(m.Value), m.Metrics)
	}
	for _, want := range []string{"metrics  0 map[Queue:{42 jobs}]", "reply long 100000 map[]", "action flush 0 map[]", "ready  0 map[]"} {
		if got := next(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.takeOver()
	if got := next(); got != "action flush 0 map[]" {
		t.Errorf("the next daemon got %q", got)
	}
}

func TestSendNeverBlocksOrTears(t *testing.T) {
	w := newRig(t).add()
	if err := w.channel.Send(strings.Repeat("x", maxWrite)); err == nil {
		t.Error("a message that could tear was sent")
	}
	var sent uint64
	for !errors.Is(w.channel.Send(agentMessage{Act: "count", ID: sent}), errBacklog) {
		sent++
	}
	for want := range sent {
		if got := w.hear("count").ID; got != want {
			t.Fatalf("message %d of %d arrived as number %d", got, sent, want)
		}
	}
}

// A descriptor must come with its own line, however the lines are cut.
func TestStreamKeepsLinesAndDescriptorsTogether(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		var want, got []string
		// These fill a peek to its last byte, or nearly.
		edges := rapid.SampledFrom([]int{peekSize - 2, peekSize - 1, peekSize, 2*peekSize - 1})
		for _, size := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 2*peekSize), edges), 0, 8).Draw(t, "sizes") {
			line, fd := append(bytes.Repeat([]byte("x"), size), '\n'), noFD
			if size < peekSize-1 && rapid.Bool().Draw(t, "descriptor") {
				fd = int(os.Stdin.Fd())
			}
			want = append(want, fmt.Sprint(len(line), fd != noFD))
			if err := send(uintptr(pair[1]), outgoing{line, fd}); err != nil {
				t.Fatal(err)
			}
		}
		unix.Close(pair[1])
		s := newStream(pair[0])
		defer s.file.Close()
		s.read(func(line []byte, fd int) { got = append(got, fmt.Sprint(len(line), fd != noFD)) })
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestNodeTakesARepeatedConnectionOnce(t *testing.T) {
	r := newRig(t)
	entry, err := agent.Install(t.TempDir())
	testenv.Check(t, err)
	script := filepath.Join(t.TempDir(), "app.js")
	testenv.Check(t, os.WriteFile(script, []byte(`let n = 0; require('net').createServer((s) => s.end('' + ++n)).listen(0, '127.0.0.1')`), 0o644))
	env := []string{"NODE_CHANNEL_FD=3", "NODE_UNIQUE_ID=1", wire.SocketVar + "=/nowhere"}
	argv, env := agent.Inject([]string{testenv.Need(t, "node"), script}, env, agent.Options{Entry: entry})
	node, sender := r.add(), r.add()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = env, []*os.File{node.end}, os.Stderr
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	<-node.received
	key := sender.listen(1).Key

	for _, c := range []struct {
		id   uint64
		want string
	}{{1, "1"}, {1, ""}, {2, "2"}} {
		near, far := r.connection()
		r.hub.mu.Lock()
		sender.channel.pass(agentMessage{ID: c.id, Key: key}, far, node.channel)
		r.hub.mu.Unlock()
		node.channel.Retire()
		if c.want == "" {
			continue
		}
		if got, err := io.ReadAll(near); string(got) != c.want {
			t.Errorf("offer %d was served as connection %q, %v; want %q", c.id, got, err, c.want)
		}
	}
}
