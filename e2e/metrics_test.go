package e2e

import (
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// serveMetrics starts the exporter, and returns its port.
func serveMetrics(h *Host) int {
	h.T.Helper()
	port := FreePort(h.T)
	h.Start("metrics", "--listen", strconv.Itoa(port)).Await(Address(port))
	return port
}

func TestMetricsServerOutlastsDaemons(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	wantText(t, h.MustRun("metrics").Stdout, "\npmgo_up 0\n")
	port := serveMetrics(h)
	h.MustFail("in use", "metrics", "--listen", strconv.Itoa(port))
	h.MustFail("give a port", "metrics", "--listen", "soon")

	h.MustRun("start", h.Write("app.sh", crasher))
	h.MustRun("send", "app", "go on")
	awaitRestarts(h, 1)
	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	h.Info()
	const labels = `{app="app",app_namespace="default",id="0"`
	wantText(t, MustGet(t, port, "/metrics"), "\npmgo_up 1\n", "pmgo_instance_state"+labels+`,state="online"} 1`,
		"pmgo_restarts_total"+labels+"} 1\n", "pmgo_memory_bytes"+labels, "pmgo_cpu_usage_ratio"+labels, "!pmgo_loop")
	h.MustRun("kill")
	wantText(t, MustGet(t, port, "/metrics"), "\npmgo_up 0\n")
}

func TestPrometheusScrapesAndAlerts(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "promtool")
	testenv.Need(t, "prometheus")
	h, _ := goHost(t)
	exporter, web := serveMetrics(h), FreePort(t)

	// The manual's own configuration, only faster and on other ports.
	blocks := strings.Split(h.Read(Repo("docs", "monitoring.md")), "```")
	quicker := strings.NewReplacer("127.0.0.1:9209", Address(exporter), "15s", "200ms")
	for _, block := range blocks {
		if file, ok := strings.CutPrefix(block, "yaml\n# "); ok {
			name, text, _ := strings.Cut(file, "\n")
			h.Write(name, quicker.Replace(text))
		}
	}
	h.Spawn(h.Command("prometheus", "--config.file", "prometheus.yml", "--web.listen-address", Address(web)))
	await := func(query string) {
		t.Helper()
		testenv.Eventually(t, "Prometheus has "+query, func() bool {
			body, _ := Get(web, "/api/v1/query?query="+url.QueryEscape(query))
			return strings.Contains(body, `"value"`)
		})
	}

	h.MustRun("start", "./go-server", "--name", "api")
	await(`pmgo_loop_delay_seconds{app="api",quantile="0.99"}`)
	await(`pmgo_custom_metric{metric="requests"}`)
	check := h.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(h.MustRun("metrics").Stdout)
	h.Spawn(check).MustExit(0)

	pid := h.App("api").Pid
	h.Kill(pid, syscall.SIGSTOP)
	defer h.Kill(pid, syscall.SIGCONT)
	await(`ALERTS{alertname="LoopBlocked",app="api",alertstate="firing"}`)
}
