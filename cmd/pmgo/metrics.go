package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/exporter"
	pb "github.com/pmgo/pmgo/proto"
)

func newMetrics(c *cli) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "metrics",
		Short: "Print or serve metrics for Prometheus",
		Long: `Print metrics in Prometheus's text format, or serve them at /metrics.

A port alone, or :PORT, listens on loopback; name a host, such as 0.0.0.0:9209,
to let other machines in. Without a daemon, pmgo_up is 0.`,
		Example: "  pmgo metrics --listen 9209",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("listen") {
				return c.serveMetrics(listen)
			}
			snapshot, err := c.metricsSnapshot(cmd.Context())
			if err != nil {
				return err
			}
			return exporter.Write(c.stdout, snapshot)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve HTTP on `[HOST:]PORT`")
	return cmd
}

// metricsSnapshot dials each time, so the server outlives any one daemon.
func (c *cli) metricsSnapshot(ctx context.Context) (*pb.Snapshot, error) {
	daemon, err := c.dial(ctx)
	if errors.Is(err, client.ErrNoDaemon) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	return exporter.From(daemon)(ctx)
}

func (c *cli) serveMetrics(address string) error {
	listener, err := exporter.Listen(address)
	if err != nil {
		return err
	}
	c.note("Serving metrics at http://%s/metrics", listener.Addr())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", exporter.Source(c.metricsSnapshot))
	return fmt.Errorf("cannot serve metrics: %w", exporter.Serve(listener, mux))
}
