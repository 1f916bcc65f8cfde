package exporter

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

func metricsText(t *testing.T) string {
	var out strings.Builder
	err := Write(&out, &pb.Snapshot{Instances: []*pb.Instance{
		{Id: 3, Name: "a\"\\\nb", Namespace: "n", Status: "errored", Restarts: 4, DroppedLogLines: 9},
		{
			Id: 4, Name: "api", Namespace: "n", Status: "online", Pid: 1, CpuPercent: 50, Health: "passing",
			Loop:    &pb.Loop{P99Ms: 250, BlockedMs: 3000},
			Metrics: []*pb.Metric{{Name: `q"`, Value: `"1.5"`, Unit: "ms"}, {Name: "on", Value: "true"}, {Name: "word", Value: `"x"`}},
		},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWrite(t *testing.T) {
	text := metricsText(t)
	const odd, api = `{app="a\"\\\nb",app_namespace="n",id="3"`, `{app="api",app_namespace="n",id="4"`
	for _, want := range []string{
		"pmgo_up 1",
		"pmgo_instance_state" + odd + `,state="errored"} 1`,
		"pmgo_instance_state" + odd + `,state="online"} 0`,
		"pmgo_restarts_total" + odd + "} 4",
		"pmgo_dropped_log_lines_total" + odd + "} 9",
		"pmgo_cpu_usage_ratio" + api + "} 0.5",
		"pmgo_loop_delay_seconds" + api + `,quantile="0.99"} 0.25`,
		"pmgo_loop_blocked_seconds" + api + "} 3",
		"pmgo_custom_metric" + api + `,metric="q\"",unit="ms"} 1.5`,
		"pmgo_custom_metric" + api + `,metric="on",unit=""} 1`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	for _, unwanted := range []string{"pmgo_loop_delay_seconds" + odd, "pmgo_memory_bytes" + odd, "word"} {
		if strings.Contains(text, unwanted) {
			t.Errorf("a figure that was not measured: %s", unwanted)
		}
	}
}

func TestPromtoolAccepts(t *testing.T) {
	check := exec.Command(testenv.Need(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(metricsText(t))
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestHandlerTellsNoDaemonFromABrokenOne(t *testing.T) {
	for err, want := range map[error]string{nil: "pmgo_up 0\n", errors.New("hung"): "hung\n"} {
		reply := httptest.NewRecorder()
		Source(func(context.Context) (*pb.Snapshot, error) { return nil, err }).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if !strings.HasSuffix(reply.Body.String(), want) || (reply.Code == http.StatusOK) != (err == nil) {
			t.Errorf("got %d %q, want %q", reply.Code, reply.Body, want)
		}
	}
}

func TestListenDefaultsToLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0"} {
		listener, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			t.Errorf("%q listens on %s", address, listener.Addr())
		}
	}
	for _, address := range []string{"", "localhost", "127.0.0.1:", "70000", "1:2:3"} {
		if _, err := Listen(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}
