package main

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

const redialPause = 100 * time.Millisecond

// keepFollowing calls read with this daemon and then with each later one, for
// as long as read ends only because its daemon did.
func (c *cli) keepFollowing(ctx context.Context, daemon *client.Client, read func(*client.Client) error) error {
	err := read(daemon)
	if status.Code(err) == codes.NotFound {
		return err
	}
	// A later daemon may not have the targets yet.
	passing := []codes.Code{codes.OK, codes.Unavailable, codes.Canceled, codes.NotFound}
	for slices.Contains(passing, status.Code(err)) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(redialPause):
		}
		if daemon, absent := c.dial(ctx); absent == nil {
			err = read(daemon)
			daemon.Close()
		}
	}
	return err
}

// readLogs hands on each batch. What a follower missed between two daemons
// comes as live lines.
func (c *cli) readLogs(ctx context.Context, daemon *client.Client, request *pb.LogsRequest, handle func(*pb.LogBatch) error) error {
	cursors := map[string]*pb.LogCursor{}
	read := func(daemon *client.Client) error {
		resumed := maps.Clone(cursors)
		request.Resume = slices.Collect(maps.Values(resumed))
		stream, err := daemon.Logs(ctx, request)
		if err != nil {
			return err
		}
		return client.Each(stream, func(batch *pb.LogBatch) error {
			if batch.Cursor != nil {
				cursors[batch.Cursor.Path] = batch.Cursor
			}
			if resumed[batch.Path] != nil {
				batch.Path, batch.Time = "", time.Now().UnixMilli()
			}
			return handle(batch)
		})
	}
	if !request.Follow {
		return read(daemon)
	}
	return c.keepFollowing(ctx, daemon, read)
}

// readEvents hands on each event once. A follower asks a later daemon for all
// of the past, and skips what it has had.
func (c *cli) readEvents(ctx context.Context, daemon *client.Client, request *pb.EventsRequest, handle func(*pb.Event) error) error {
	// had holds the events of the newest millisecond.
	var had []*pb.Event
	newest, resumed := time.Now().UnixMilli(), false
	read := func(daemon *client.Client) error {
		defer func() { request.Last, resumed = math.MaxUint32, true }()
		stream, err := daemon.Events(ctx, request)
		if err != nil {
			return err
		}
		floor, before := newest, had
		return client.Each(stream, func(event *pb.Event) error {
			same := func(other *pb.Event) bool { return proto.Equal(event, other) }
			if resumed && (event.Time < floor || slices.ContainsFunc(before, same)) {
				return nil
			}
			if event.Time > newest {
				newest, had = event.Time, nil
			}
			had = append(had, event)
			return handle(event)
		})
	}
	if !request.Follow {
		return read(daemon)
	}
	return c.keepFollowing(ctx, daemon, read)
}
