// Package exporter presents the daemon's state as Prometheus metrics.
package exporter

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	pb "github.com/pmgo/pmgo/proto"
)

// Source fetches a snapshot, which is nil when no daemon runs. It serves the
// metrics over HTTP.
type Source func(context.Context) (*pb.Snapshot, error)

// From reads one daemon.
func From(daemon pb.DaemonClient) Source {
	return func(ctx context.Context) (*pb.Snapshot, error) {
		return daemon.List(ctx, &pb.ListRequest{Custom: true})
	}
}

func (s Source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	snapshot, err := s(r.Context())
	if err != nil {
		http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_ = Write(w, snapshot) // fails only when the scraper has left
}

// Serve answers on listener until it fails, and lets no slow client linger.
func Serve(listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	return server.Serve(listener)
}

// Listen opens [HOST:]PORT, on loopback unless the address names a host.
func Listen(address string) (net.Listener, error) {
	full := address
	if !strings.Contains(full, ":") {
		full = ":" + full
	}
	host, port, err := net.SplitHostPort(full)
	if err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
		return nil, fmt.Errorf("cannot listen on %q; give a port, or HOST:PORT", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w; choose another address", address, err)
	}
	return listener, nil
}
