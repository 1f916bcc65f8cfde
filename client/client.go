// Package client connects to the daemon, and starts one when asked to.
package client

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/pmgo/pmgo/internal/home"
	pb "github.com/pmgo/pmgo/proto"
)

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
