package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
)

type port struct {
	protocol string
	number   int
}

func (p port) name() string { return fmt.Sprint(strings.ToLower(p.protocol), "-", p.number) }

// portOf reads "host:port" or a bare port, and gives zero for anything else.
func portOf(address string) int {
	number, err := strconv.ParseUint(address[strings.LastIndex(address, ":")+1:], 10, 16)
	if err != nil {
		return 0
	}
	return int(number)
}

// findPorts goes by listen and PORT, or else by --port or the health check.
func (w *workload) findPorts() {
	add := func(network, address string) {
		p := port{strings.ToUpper(network), portOf(address)}
		if network != "unix" && p.number != 0 && !slices.Contains(w.ports, p) {
			w.ports = append(w.ports, p)
		}
	}
	for _, entry := range w.spec.Listen {
		add(app.SplitListen(entry))
	}
	if launch.IsFileServer(w.spec) {
		add("tcp", cmp.Or(w.env["PM2_SERVE_PORT"], "8080"))
	}
	add("tcp", w.env["PORT"])
	if _, rest, ok := strings.Cut(strings.Join(launch.Portable(w.spec), "=")+"=", "=--port="); ok && len(w.ports) == 0 {
		add("tcp", rest[:strings.Index(rest+"=", "=")])
	}
	if check := w.spec.HealthCheck; check != nil && len(w.ports) == 0 {
		target, _ := url.Parse(check.HTTP) // Validate has parsed it
		add("tcp", cmp.Or(check.TCP, target.Port()))
	}
}

func (w *workload) firstTCPPort() int {
	for _, p := range w.ports {
		if p.protocol == "TCP" {
			return p.number
		}
	}
	return 0
}

// setProbes follows pmgo: listening is ready, unless a health check says more.
func (w *workload) setProbes(container object) error {
	check := w.spec.HealthCheck
	if check == nil {
		if number := w.firstTCPPort(); number != 0 {
			container["readinessProbe"] = object{"tcpSocket": object{"port": number}, "periodSeconds": 2}
		}
		return nil
	}
	probe, err := w.probe(check)
	if err != nil {
		return err
	}
	probe["timeoutSeconds"] = seconds(check.Timeout)
	timed := func(period, failures int) object {
		p := maps.Clone(probe)
		p["periodSeconds"], p["failureThreshold"] = period, failures
		return p
	}
	container["startupProbe"] = timed(1, seconds(max(check.StartPeriod, w.spec.ListenTimeout)))
	container["readinessProbe"] = timed(seconds(check.Interval), check.Retries)
	container["livenessProbe"] = container["readinessProbe"]
	return nil
}

// probe leaves out the check's host: Kubernetes probes the pod's own address.
func (w *workload) probe(check *app.HealthCheck) (object, error) {
	switch {
	case check.Command != "":
		return object{"exec": object{"command": []any{"sh", "-c", literal(check.Command)}}}, nil
	case check.TCP != "":
		return object{"tcpSocket": object{"port": portOf(check.TCP)}}, nil
	}
	target, _ := url.Parse(check.HTTP)
	number := cmp.Or(portOf(target.Port()), map[string]int{"http": 80, "https": 443, "": w.firstTCPPort()}[target.Scheme])
	if number == 0 {
		return nil, errors.New("its health_check names no port; set PORT in its env, or give the check a whole URL")
	}
	return object{"httpGet": object{"path": target.RequestURI(), "port": number, "scheme": strings.ToUpper(cmp.Or(target.Scheme, "http"))}}, nil
}
