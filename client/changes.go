package client

import (
	"context"
	"time"

	"google.golang.org/grpc"

	pb "github.com/pmgo/pmgo/proto"
)

// resubscribePause keeps Changes from spinning on a daemon that is ending.
const resubscribePause = 50 * time.Millisecond

// Changes signals whenever the list may have changed, across takeovers, until
// ctx ends. Signals that nobody has read are merged.
func (c *Client) Changes(ctx context.Context) <-chan struct{} {
	changed := make(chan struct{}, 1)
	go func() {
		for ctx.Err() == nil {
			// The past event covers whatever happened before the stream opened.
			events, err := c.Events(ctx, &pb.EventsRequest{Last: 1, Follow: true}, grpc.WaitForReady(true))
			for err == nil {
				select {
				case changed <- struct{}{}:
				default:
				}
				_, err = events.Recv()
			}
			time.Sleep(resubscribePause)
		}
	}()
	return changed
}
