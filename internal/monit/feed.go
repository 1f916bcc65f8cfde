package monit

import (
	"context"
	"errors"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

const (
	// gather bounds how often streams cause a redraw.
	gather = 200 * time.Millisecond
	// together is how long a redraw waits for the other streams of the same moment.
	together = 15 * time.Millisecond
	// settle keeps a cursor that only passes by from opening streams.
	settle = 50 * time.Millisecond
	retry  = 300 * time.Millisecond
	// logByteTime holds a flood to 4 MB/s; the daemon skips and counts the rest.
	logByteTime = 250 * time.Nanosecond

	keptEvents  = 200
	historyLogs = 100
)

// update changes the model, on the model's own goroutine.
type update func(*model)

type updates []update

// feed turns the daemon's streams into updates.
type feed struct {
	ctx   context.Context
	dial  Dial
	queue chan update
}

func newFeed(ctx context.Context, dial Dial) *feed {
	return &feed{ctx: ctx, dial: dial, queue: make(chan update, 4096)}
}

// next waits for updates, and returns all that have gathered.
func (f *feed) next() tea.Msg {
	pause(f.ctx, gather)
	select {
	case <-f.ctx.Done():
		return nil
	case first := <-f.queue:
		pause(f.ctx, together)
		batch := updates{first}
		for range len(f.queue) {
			batch = append(batch, <-f.queue)
		}
		return batch
	}
}

// post queues an update, which is dropped if ctx ends before its turn.
func (f *feed) post(ctx context.Context, change update) {
	select {
	case <-ctx.Done():
	case f.queue <- func(m *model) {
		if ctx.Err() == nil {
			change(m)
		}
	}:
	}
}

func (f *feed) watchAll() {
	for f.ctx.Err() == nil {
		err := read(f.ctx, f.dial, pb.DaemonClient.Watch, &pb.ListRequest{History: true}, func(snapshot *pb.Snapshot) {
			host := readHost()
			f.post(f.ctx, func(m *model) { m.host = host; m.observe(snapshot) })
		})
		if err == nil {
			err = errors.New("the daemon has ended")
		}
		f.post(f.ctx, func(m *model) { m.offline = err })
		pause(f.ctx, retry)
	}
}

// follow streams one target's details, events and logs until it is cancelled.
func (f *feed) follow(target string) context.CancelFunc {
	ctx, cancel := context.WithCancel(f.ctx)
	targets := []string{target}
	go keepReading(ctx, f, pb.DaemonClient.Watch, &pb.ListRequest{Targets: targets, Details: true},
		func(snapshot *pb.Snapshot, _ bool) update {
			return func(m *model) { m.focus.details = snapshot.Instances }
		})
	go keepReading(ctx, f, pb.DaemonClient.Events, &pb.EventsRequest{Targets: targets, Last: keptEvents, Follow: true},
		func(event *pb.Event, first bool) update {
			return func(m *model) {
				if first {
					m.focus.events = nil
				}
				m.focus.events = last(append(m.focus.events, event), keptEvents)
			}
		})
	go keepReading(ctx, f, pb.DaemonClient.Logs, &pb.LogsRequest{Targets: targets, Lines: historyLogs, Follow: true},
		func(batch *pb.LogBatch, first bool) update {
			lines := splitBatch(batch)
			pause(ctx, time.Duration(len(batch.Text))*logByteTime)
			return func(m *model) { m.focus.logs.add(lines, first) }
		})
	return cancel
}

// method is a streaming call of the daemon's API.
type method[Request, Reply any] func(pb.DaemonClient, context.Context, *Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error)

// keepReading opens a stream again whenever it ends. Each time it starts over
// with the past, which handle learns from first.
func keepReading[Request, Reply any](ctx context.Context, f *feed, call method[Request, Reply], request *Request, handle func(reply *Reply, first bool) update) {
	for pause(ctx, settle); ctx.Err() == nil; pause(ctx, retry) {
		first := true
		// watchAll reports a daemon that is away.
		_ = read(ctx, f.dial, call, request, func(reply *Reply) {
			f.post(ctx, handle(reply, first))
			first = false
		})
	}
}

func read[Request, Reply any](ctx context.Context, dial Dial, call method[Request, Reply], request *Request, handle func(*Reply)) error {
	daemon, err := dial(ctx)
	if err != nil {
		return err
	}
	defer daemon.Close()
	daemon.Warnings = io.Discard // they would tear the screen
	stream, err := call(daemon, ctx, request)
	if err != nil {
		return err
	}
	return client.Each(stream, func(reply *Reply) error {
		handle(reply)
		return nil
	})
}

// pause waits, unless the time is too short to be worth a timer.
func pause(ctx context.Context, d time.Duration) {
	if d < time.Millisecond {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func last[T any](items []T, n int) []T { return items[max(len(items)-max(n, 0), 0):] }
