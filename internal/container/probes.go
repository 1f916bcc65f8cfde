package container

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/exporter"
	pb "github.com/pmgo/pmgo/proto"
)

// probeTimeout lets a probe wait out a takeover, but not a hang.
const probeTimeout = 3 * time.Second

// Probes answers for a container from its start to its end. The zero value is
// one that is starting.
type Probes struct {
	daemon            atomic.Pointer[client.Client]
	started, stopping atomic.Bool
}

// Attach names the daemon to ask, once one serves.
func (p *Probes) Attach(daemon *client.Client) { p.daemon.Store(daemon) }

// Started says that the apps have had their first start.
func (p *Probes) Started() { p.started.Store(true) }

// Stopping says that the apps are to get no more traffic.
func (p *Probes) Stopping() { p.stopping.Store(true) }

// Handler serves /healthz, /readyz and /metrics.
func (p *Probes) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(p.health))
	mux.Handle("GET /readyz", probe(p.readiness))
	mux.Handle("GET /metrics", exporter.Source(func(ctx context.Context) (*pb.Snapshot, error) {
		if daemon := p.daemon.Load(); daemon != nil {
			return exporter.From(daemon)(ctx)
		}
		return nil, nil
	}))
	return mux
}

// health passes during the start and the stop, which a kill would only cut short.
func (p *Probes) health(ctx context.Context) error {
	if p.daemon.Load() == nil || p.stopping.Load() {
		return nil
	}
	return p.ask(ctx, unhealthy)
}

func (p *Probes) readiness(ctx context.Context) error {
	switch {
	case p.stopping.Load():
		return errors.New("the apps are stopping")
	case !p.started.Load():
		return errors.New("the apps are starting")
	}
	return p.ask(ctx, unready)
}

func (p *Probes) ask(ctx context.Context, judge func(*pb.Snapshot) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	daemon := p.daemon.Load()
	var snapshot *pb.Snapshot
	_, err := daemon.Ping(ctx, &pb.Empty{}, grpc.WaitForReady(true))
	if err == nil {
		snapshot, err = daemon.List(ctx, &pb.ListRequest{}, grpc.WaitForReady(true))
	}
	switch {
	case client.Lost(err) && ctx.Err() == nil:
		return p.ask(ctx, judge)
	case err != nil:
		return fmt.Errorf("the supervisor does not answer: %s", status.Convert(err).Message())
	}
	return judge(snapshot)
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
