package client

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/version"
)

// versionHeader carries the daemon's version in every response.
const versionHeader = "pmgo-version"

// call and openStream compare versions and reword errors, for every method.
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
