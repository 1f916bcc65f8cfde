package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/version"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

const (
	// maxRequest leaves room for thousands of apps, each with its environment.
	maxRequest = 256 << 20
	// lastWords is how long calls get to finish when the daemon ends. Those
	// that follow logs or events never do.
	lastWords = 50 * time.Millisecond
)

// service is the API. The embedding is nested so that what is not written here
// is the only thing left to the generated defaults.
type service struct {
	*daemon
	*logService
	defaults
}

type defaults struct{ pb.UnimplementedDaemonServer }

func (d *daemon) newService() *service {
	return &service{
		daemon:     d,
		logService: &logService{collector: d.collector, home: d.Home, sources: d.logSources, matcher: d.supervisor.Matcher},
	}
}

// serve answers calls until stop.
func (d *daemon) serve() (stop func()) {
	header := metadata.Pairs("pmgo-version", version.String())
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			_ = grpc.SetHeader(ctx, header)
			reply, err := handle(ctx, request)
			return reply, statusOf(err)
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			_ = stream.SetHeader(header)
			return statusOf(handle(srv, stream))
		}),
	)
	pb.RegisterDaemonServer(server, d.newService())
	healthpb.RegisterHealthServer(server, health.NewServer())
	reflection.Register(server)
	go func() { _ = server.Serve(guarded{d.Link.Control()}) }()

	return func() {
		stopped := make(chan struct{})
		go func() {
			server.GracefulStop()
			close(stopped)
		}()
		select {
		case <-stopped:
		case <-time.After(lastWords):
		}
	}
}

// guarded hangs up on other users, whatever has become of the socket's mode.
type guarded struct{ net.Listener }

func (g guarded) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if peer, err := proc.Peer(conn.(syscall.Conn)); err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid()) {
			return conn, nil
		}
		conn.Close()
	}
}

func errNoTarget(verb string) error {
	return status.Errorf(codes.InvalidArgument, "cannot %s nothing; name a target", verb)
}

// statusOf gives an error its gRPC code.
func statusOf(err error) error {
	if _, coded := status.FromError(err); coded {
		return err
	}
	_, invalid := errors.AsType[supervisor.Invalid](err)
	code := codes.FailedPrecondition
	switch {
	case invalid:
		code = codes.InvalidArgument
	case errors.Is(err, supervisor.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, supervisor.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, supervisor.ErrClosed):
		code = codes.Aborted
	}
	return status.Error(code, text(err.Error()))
}
