// Package client connects to the daemon, and starts one when asked to.
package client

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/version"
	pb "github.com/pmgo/pmgo/proto"
)

// versionHeader carries the daemon's version in every response.
const versionHeader = "pmgo-version"

// Client calls the daemon. It reconnects when another daemon takes over.
type Client struct {
	pb.DaemonClient
	// Warnings is told, once, if the daemon is of another version. It starts
	// as standard error, and may be changed before the first call.
	Warnings io.Writer

	home    home.Dir
	conn    *grpc.ClientConn
	first   chan net.Conn // the connection Dial made, until gRPC asks for one
	compare sync.Once
}

// Dial connects to the home's daemon, or returns ErrNoDaemon.
func Dial(ctx context.Context, dir home.Dir) (*Client, error) {
	socket, err := connect(ctx, dir)
	if err != nil {
		return nil, err
	}
	c := &Client{Warnings: os.Stderr, home: dir, first: make(chan net.Conn, 1)}
	c.first <- socket
	c.conn, err = grpc.NewClient("passthrough:///pmgo",
		grpc.WithContextDialer(c.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableServiceConfig(),
		grpc.WithIdleTimeout(0),
		// A fixed window spares each call the pings that would tune it.
		grpc.WithStaticStreamWindowSize(1<<20),
		grpc.WithStaticConnWindowSize(4<<20),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second},
			MinConnectTimeout: 2 * greetingPatience,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithUnaryInterceptor(c.call),
		grpc.WithStreamInterceptor(c.openStream),
	)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("cannot reach the daemon: %w", err)
	}
	c.DaemonClient = pb.NewDaemonClient(c.conn)
	return c, nil
}

// Close ends the connection, and any call still under way.
func (c *Client) Close() error {
	err := c.conn.Close()
	select {
	case unused := <-c.first:
		unused.Close()
	default:
	}
	return err
}

func (c *Client) dial(ctx context.Context, _ string) (net.Conn, error) {
	select {
	case socket := <-c.first:
		return socket, nil
	default:
		return connect(ctx, c.home)
	}
}

func (c *Client) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	var header metadata.MD
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.Header(&header))...)
	c.checkVersion(header)
	return c.explain(err)
}

func (c *Client) openStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	s, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, c.explain(err)
	}
	return &stream{ClientStream: s, client: c}, nil
}

type stream struct {
	grpc.ClientStream
	client  *Client
	checked bool
}

func (s *stream) RecvMsg(m any) error {
	if !s.checked {
		s.checked = true
		header, _ := s.Header()
		s.client.checkVersion(header)
	}
	return s.client.explain(s.ClientStream.RecvMsg(m))
}

func (c *Client) checkVersion(header metadata.MD) {
	for _, theirs := range header.Get(versionHeader) {
		c.compare.Do(func() {
			if ours := version.String(); theirs != ours {
				fmt.Fprintf(c.Warnings, "warning: this is pmgo %s, but the daemon is %s; `pmgo update` moves it to this one, and restarts no app\n", ours, theirs)
			}
		})
	}
}

const lost = "cannot finish: the daemon ended before it had answered"

// Lost reports whether a call failed because the daemon ended meanwhile.
func Lost(err error) bool { return strings.HasPrefix(status.Convert(err).Message(), lost) }

// Probe pings the home's daemon, and gives up on one that is hung.
func Probe(ctx context.Context, dir home.Dir) (*pb.Info, error) {
	c, err := Dial(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	c.Warnings = io.Discard
	ctx, cancel := context.WithTimeout(ctx, greetingPatience)
	defer cancel()
	info, err := c.Ping(ctx, &pb.Empty{})
	if status.Code(err) == codes.DeadlineExceeded {
		return nil, hung(dir)
	}
	return info, err
}

// explain rewords gRPC's own errors, and keeps their codes. The daemon's
// errors all begin with "cannot".
func (c *Client) explain(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok || strings.HasPrefix(s.Message(), "cannot ") {
		return err
	}
	switch s.Code() {
	case codes.Unavailable:
		return status.Errorf(s.Code(), lost+"; `pmgo list` shows how things stand, and %s may say why", c.home.Log())
	case codes.Unimplemented:
		return status.Error(s.Code(), "cannot do that: the daemon is of a version that lacks it; run `pmgo update`")
	}
	return err
}

// Runs reports whether a daemon was started from the file that is now at path.
// Versions cannot tell, as two builds may share one.
func Runs(daemon *pb.Info, path string) bool {
	running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", daemon.Pid))
	if err != nil {
		return daemon.Executable == path
	}
	file, err := os.Stat(path)
	return err == nil && os.SameFile(running, file)
}
