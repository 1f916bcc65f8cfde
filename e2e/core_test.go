package e2e

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

func TestBadInputLeavesNoApp(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "first")
	h.Write("file", "")
	h.Write("two.yml", "[{name: a, script: sleep 600}, {name: b, script: sleep 600, out_file: file/out.log}]")
	h.Write("broken", "#!/no/such/interpreter\n")
	for cause, args := range map[string][]string{
		"absent.sh":    {"start", "absent.sh"},
		"/no/such":     {"start", "./broken"},
		"--frobnicate": {"start", "sleep 600", "--frobnicate"},
		"../x":         {"start", "sleep 600", "--name", "../x"},
		"1,024":        {"start", "sleep 600", "-i", "1025"},
		"file/out.log": {"start", "two.yml"},
		`"nope"`:       {"delete", "first", "nope"},
	} {
		h.MustFail(cause, args...)
		wantListed(h, "first:online")
	}
	h.With("PMGO_HOME="+h.Path(strings.Repeat("long/", 30))).MustFail("PMGO_HOME", "start", "sleep 600")
}

func TestStopRunsTheHandlerOrKillsAtTheDeadline(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("polite.sh", "trap 'echo bye > said; exit 0' TERM; sleep 600 & wait")
	h.Write("deaf.sh", "trap '' TERM; sleep 600 & wait")
	h.MustRun("start", "polite.sh")
	h.MustRun("start", "deaf.sh", "--kill-timeout", "300ms")
	wantText(t, h.MustRun("stop", "all").Stderr, "deaf: instance 1 did not stop within 300ms", "!polite: instance")
	snapshot, err := h.Client().List(h.Context(), &pb.ListRequest{})
	h.Check(err)
	polite, deaf := snapshot.Instances[0].LastExit, snapshot.Instances[1].LastExit
	if h.Read("said") != "bye\n" || polite.Code != 0 || polite.Forced || deaf.Signal != "SIGKILL" || !deaf.Forced || deaf.Reason != "user" {
		t.Errorf("the handler wrote %q, and the exits are %v and %v", h.Read("said"), polite, deaf)
	}
	testenv.Eventually(t, "only pmgo is left", func() bool { return len(h.Processes()) == 2 })
}

func TestAppsComeBackAfterSIGTERMWithNoSave(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "runs", "stopped", "deleted")
	h.MustRun("start", "echo ran >> runs.txt", "--name", "job", "--no-autorestart")
	h.AwaitStatus("job", 1, "stopped")
	h.MustRun("stop", "stopped")
	h.MustRun("delete", "deleted")
	h.MustRun("scale", "runs", "2")
	pids := h.Pids("runs")
	terminate(h)
	if slices.ContainsFunc(pids, Alive) {
		t.Error("an app outlived the daemon")
	}
	h.MustRun("ping")
	h.AwaitStatus("runs", 2, "online")
	wantListed(h, "job:stopped runs:online runs:online stopped:stopped")
	if runs := h.Read("runs.txt"); runs != "ran\n" {
		t.Errorf("the job wrote %q", runs)
	}
}

func TestNoThreadIsParkedForAChild(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "sleep 600", "--name", "sleep", "-x", "-i", "60")
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", h.DaemonPid()))
	if h.Check(err); len(threads) > 40 {
		t.Errorf("60 children take %d threads", len(threads))
	}
	victim := h.Pids()[30]
	h.Kill(victim, syscall.SIGKILL)
	h.Await("sleep", 60, "are back", func(in Instance) bool { return in.Status() == "online" && in.Pid != victim })
}

func TestAPIOffersReflectionHealthAndCodes(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "a")
	health, err := grpc_health_v1.NewHealthClient(h.Conn()).Check(h.Context(), &grpc_health_v1.HealthCheckRequest{})
	if h.Check(err); health.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("the health is %v", health)
	}
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(h.Conn()).ServerReflectionInfo(h.Context())
	h.Check(err)
	h.Check(reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	services, err := reflection.Recv()
	h.Check(err)
	wantText(t, services.String(), "pmgo.v1.Daemon")

	start := func(spec string) codes.Code {
		stream, err := h.Client().Start(h.Context(), &pb.Change{Apps: []*pb.App{{Spec: spec}}})
		h.Check(err)
		return status.Code(client.Each(stream, func(*pb.Progress) error { return nil }))
	}
	spec := `{"name": "b", "script": "/bin/sleep", "args": ["600"], "cwd": "/"}`
	_, err = h.Client().List(h.Context(), &pb.ListRequest{Targets: []string{"nope"}})
	got := []codes.Code{start(spec), start(spec), start(`{"name": 7}`), start(`{"name": "c", "script": "/absent", "cwd": "/"}`), status.Code(err)}
	if want := []codes.Code{codes.OK, codes.AlreadyExists, codes.InvalidArgument, codes.FailedPrecondition, codes.NotFound}; !slices.Equal(got, want) {
		t.Errorf("the codes are %v, want %v", got, want)
	}
}

func TestAnInvalidCallChangesNothing(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "one", "two")
	h.MustRun("scale", "two", "2")
	ctx, daemon, before := h.Context(), h.Client(), h.Pids()
	outcome := func(stream grpc.ServerStreamingClient[pb.Progress], err error) error {
		h.Check(err)
		return client.Each(stream, func(*pb.Progress) error { return nil })
	}
	signal := func(number int32) error {
		_, err := daemon.Signal(ctx, &pb.SignalRequest{Targets: []string{"one"}, Signal: number})
		return err
	}
	for name, err := range map[string]error{
		"no count":        outcome(daemon.Scale(ctx, &pb.ScaleRequest{Target: "two"})),
		"too few for one": outcome(daemon.Scale(ctx, &pb.ScaleRequest{Target: "all", Instances: new(int32(-1)), Relative: true})),
		"unknown key":     outcome(daemon.Start(ctx, &pb.Change{Apps: []*pb.App{{Spec: `{"script": "sleep 600", "cwd": "/", "instnaces": 3}`}}})),
		"negative wait":   outcome(daemon.Restart(ctx, &pb.Change{Targets: []string{"one"}, WaitMs: -1})),
		"no signal":       signal(0),
		"negative signal": signal(-3),
	} {
		testenv.Equal(t, name, status.Code(err), codes.InvalidArgument)
	}
	if after := h.Pids(); !slices.Equal(after, before) {
		t.Errorf("workers %v became %v", before, after)
	}
}

// Express 5 hands the error to listen's callback, and a cluster worker then idles.
func TestAPortInUseFailsAStartThatSwallowsTheError(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	taken, err := net.Listen("tcp", Address(h.UsePort()))
	h.Check(err)
	defer taken.Close()
	h.Write("app.js", `require('net').createServer().on('error', () => {}).listen(process.env.PORT, '127.0.0.1')`)
	h.MustFail("in use", "start", "app.js", "-i", "2")
	wantListed(h, "")
}

func TestAnIdTakesANewEnvironmentAlone(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.MustRun("start", "sleep 600", "--name", "a", "-x", "-i", "2")
	before := h.Pids()
	h.With("COLOUR=blue").MustRun("restart", "1", "--update-env")
	if after := h.Pids(); after[0] != before[0] || !strings.Contains(Proc(after[1], "environ"), "COLOUR=blue") {
		t.Errorf("the pids went from %v to %v, or the new one lacks the variable", before, after)
	}
	h.MustRun("scale", "0", "3")
	h.AwaitStatus("a", 3, "online")
}
