package daemon

import (
	"errors"
	"strconv"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/internal/store"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

func (s *service) Events(request *pb.EventsRequest, stream grpc.ServerStreamingServer[pb.Event]) error {
	filter, err := s.eventFilter(request.Targets)
	if err != nil {
		return err
	}
	var seen uint64
	for limit := int(request.Last); ; limit = store.MaxEvents {
		news := s.store.News()
		var events []*pb.Event
		events, seen = s.store.Events(seen, limit, filter)
		for _, event := range events {
			if err := stream.Send(event); err != nil {
				return err
			}
		}
		if !request.Follow {
			return nil
		}
		// The header tells a caller that has had no event that it is following.
		_ = stream.SendHeader(nil)
		select {
		case <-news:
		case <-stream.Context().Done():
			return nil
		}
	}
}

// eventFilter goes by names, since ids are reused. The name of an app that has
// been deleted still finds its events.
func (s *service) eventFilter(targets []string) (store.Filter, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	type instance struct {
		name string
		id   int32
	}
	whole, single := map[string]bool{}, map[instance]bool{}
	for _, target := range targets {
		apps, err := s.supervisor.View([]string{target})
		if errors.Is(err, supervisor.ErrNotFound) {
			if past, _ := s.store.Events(0, 1, func(name string, _ int32) bool { return name == target }); len(past) > 0 {
				whole[target], err = true, nil
			}
		}
		if err != nil {
			return nil, err
		}
		for _, a := range apps {
			if name, id := a.Spec.Name, a.Instances[0].ID; target == strconv.Itoa(id) && target != name {
				single[instance{name, int32(id)}], single[instance{name, -1}] = true, true
			} else {
				whole[name] = true
			}
		}
	}
	return func(name string, id int32) bool { return whole[name] || single[instance{name, id}] }, nil
}
