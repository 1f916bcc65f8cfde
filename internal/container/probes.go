package container

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/exporter"
	pb "github.com/pmgo/pmgo/proto"
)

// probeTimeout lets a probe wait out a takeover, but not a hang.
const probeTimeout = 3 * time.Second

// Probes serves /healthz, /readyz and /metrics. Started tells whether the apps
// have had their first start.
func Probes(daemon pb.DaemonClient, started func() bool) http.Handler {
	probe := func(judge func(*pb.Snapshot) error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			snapshot, err := look(r.Context(), daemon)
			if err == nil {
				err = judge(snapshot)
			}
			if err != nil {
				http.Error(w, status.Convert(err).Message(), http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ok")
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(unhealthy))
	mux.Handle("GET /readyz", probe(func(snapshot *pb.Snapshot) error {
		if !started() {
			return errors.New("the apps are starting")
		}
		return unready(snapshot)
	}))
	mux.Handle("GET /metrics", exporter.From(daemon))
	return mux
}

func look(ctx context.Context, daemon pb.DaemonClient) (*pb.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := daemon.Ping(ctx, &pb.Empty{}, grpc.WaitForReady(true)); err != nil {
		return nil, fmt.Errorf("the supervisor does not answer: %s", status.Convert(err).Message())
	}
	return daemon.List(ctx, &pb.ListRequest{})
}
