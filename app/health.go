package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// HealthCheck probes an instance by exactly one of HTTP, TCP and Command. Its
// tags are those of Spec.
type HealthCheck struct {
	HTTP        string   `json:"http,omitempty" alias:"url" doc:"URL to fetch, or a path on the port where the instance listens."`
	TCP         string   `json:"tcp,omitempty" doc:"Address to connect to: host:port, or a port on loopback."`
	Command     string   `json:"command,omitempty" alias:"cmd,exec" doc:"Shell command that must exit 0."`
	Interval    Duration `json:"interval" doc:"Time between probes."`
	Timeout     Duration `json:"timeout" doc:"How long one probe may take."`
	Retries     int      `json:"retries" doc:"How many failures in a row make an instance unhealthy."`
	StartPeriod Duration `json:"start_period,omitempty" doc:"Time after a start in which failures do not count."`
}

// NewHealthCheck returns a HealthCheck that holds every default.
func NewHealthCheck() *HealthCheck {
	return &HealthCheck{Interval: Duration(10 * time.Second), Timeout: Duration(5 * time.Second), Retries: 3}
}

// UnmarshalJSON gives absent keys their defaults.
func (h *HealthCheck) UnmarshalJSON(data []byte) error {
	type plain HealthCheck
	*h = *NewHealthCheck()
	return json.Unmarshal(data, (*plain)(h))
}

func (h *HealthCheck) check() error {
	if h == nil {
		return nil
	}
	probes := 0
	for _, probe := range []string{h.HTTP, h.TCP, h.Command} {
		if probe != "" {
			probes++
		}
	}
	switch {
	case probes != 1:
		return errors.New("give exactly one of http, tcp and command")
	case h.Interval <= 0 || h.Timeout <= 0:
		return errors.New("interval and timeout must be above zero")
	case h.Retries < 1:
		return errors.New("retries must be at least 1")
	case h.HTTP != "" && !validProbeURL(h.HTTP):
		return fmt.Errorf("%q is neither a URL nor a path; write it like /health or http://127.0.0.1:3000/health", h.HTTP)
	case h.TCP != "" && !validHostPort(h.TCP):
		return fmt.Errorf("%q is not an address; write it like 3000 or 127.0.0.1:3000", h.TCP)
	}
	return checkText(h.Command)
}

func validProbeURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (strings.HasPrefix(text, "/") || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
}

// validHostPort accepts host:port, :port and a bare port.
func validHostPort(address string) bool {
	if _, port, err := net.SplitHostPort(address); err == nil {
		address = port
	}
	port, err := strconv.ParseUint(address, 10, 16)
	return err == nil && port > 0
}
