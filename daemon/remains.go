package daemon

import (
	"context"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/store"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

// Remains answers the calls about the past from the home of a daemon that has
// ended. It starts nothing, writes nothing, and has nothing to follow.
type Remains home.Dir

// Logs hands on the batches that the daemon would. A store that cannot be read
// is only a warning, as pmgo's own log is then the one to read.
func (r Remains) Logs(ctx context.Context, request *pb.LogsRequest, handle func(*pb.LogBatch) error) error {
	d, err := r.open()
	if err == nil {
		d.store.Close()
	} else if err := handle(&pb.LogBatch{Warning: err.Error()}); err != nil {
		return err
	}
	if d.collector, err = logs.NewCollector(keeper.Nowhere{}, nil); err != nil {
		return err
	}
	defer d.collector.Close()
	request.Follow = false
	return d.newService().Logs(request, localStream[pb.LogBatch]{ctx: ctx, handle: handle})
}

// Events hands on the events that the daemon would.
func (r Remains) Events(ctx context.Context, request *pb.EventsRequest, handle func(*pb.Event) error) error {
	d, err := r.open()
	if err != nil {
		return err
	}
	// They are gathered first, or a pager would keep the store from a new daemon.
	var events []*pb.Event
	request.Follow = false
	err = d.newService().Events(request, localStream[pb.Event]{ctx: ctx, handle: func(event *pb.Event) error {
		events = append(events, event)
		return nil
	}})
	d.store.Close()
	for i := 0; i < len(events) && err == nil; i++ {
		err = handle(events[i])
	}
	return err
}

// open returns a daemon that knows the last apps, also those that kill set
// aside, and is never resumed. With an error it knows none, and has no store.
func (r Remains) open() (d *daemon, err error) {
	d = &daemon{Home: home.Dir(r), supervisor: supervisor.New(nil, nil)}
	var apps [][]byte
	if d.store, apps, err = store.Open(d.Home.Store(), true); err != nil {
		return d, err
	}
	if len(apps) == 0 && d.store.Killed() {
		// Without that list, the events and pmgo's own log are still worth having.
		aside, _ := d.store.List(store.Aside)
		apps = aside.Apps
	}
	records, err := parseRecords(apps)
	if err != nil {
		d.store.Close()
		return d, store.Damaged(d.Home.Store(), err)
	}
	d.supervisor.Adopt(records, nil)
	return d, nil
}

// localStream takes a call's answers within this process.
type localStream[T any] struct {
	grpc.ServerStream
	ctx    context.Context
	handle func(*T) error
}

func (s localStream[T]) Context() context.Context { return s.ctx }

func (s localStream[T]) Send(message *T) error { return s.handle(message) }
