package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/worker"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

// running returns the targets' instances that have a process. It is an error if none has.
func (s *service) running(verb string, targets []string) (instances []supervisor.InstanceView, err error) {
	if len(targets) == 0 {
		return nil, errNoTarget(verb)
	}
	apps, err := s.supervisor.View(targets)
	if err != nil {
		return nil, err
	}
	for _, a := range apps {
		instances = append(instances, a.Instances...)
	}
	if instances = slices.DeleteFunc(instances, func(in supervisor.InstanceView) bool { return in.Process == nil }); len(instances) == 0 {
		return nil, fmt.Errorf("cannot %s %q: it is not running; start it first", verb, strings.Join(targets, " "))
	}
	return instances, nil
}

func (s *service) toEach(verb string, targets []string, do func(*worker.Worker) error) (*pb.Empty, error) {
	instances, err := s.running(verb, targets)
	for _, in := range instances {
		if failed := do(workerOf(in)); failed != nil {
			err = errors.Join(err, fmt.Errorf("cannot %s instance %d of %q: %w", verb, in.ID, in.Spec.Name, failed))
		}
	}
	return &pb.Empty{}, err
}

func (s *service) Signal(_ context.Context, request *pb.SignalRequest) (*pb.Empty, error) {
	signal, err := app.ParseSignal(fmt.Sprint(request.Signal))
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return s.toEach("signal", request.Targets, func(w *worker.Worker) error { return w.Signal(syscall.Signal(signal)) })
}

func (s *service) Input(_ context.Context, request *pb.InputRequest) (*pb.Empty, error) {
	return s.toEach("write to", request.Targets, func(w *worker.Worker) error { return w.Input(request.Data) })
}

func (s *service) Trigger(request *pb.TriggerRequest, stream grpc.ServerStreamingServer[pb.TriggerReply]) error {
	instances, err := s.running("trigger", request.Targets)
	if err != nil {
		return err
	}
	var offered []string
	instances = slices.DeleteFunc(instances, func(in supervisor.InstanceView) bool {
		_, actions := workerOf(in).Custom()
		offered = append(offered, actions...)
		return !slices.Contains(actions, request.Action)
	})
	if len(instances) == 0 {
		return noSuchAction(request.Action, offered)
	}
	replies := make(chan *pb.TriggerReply, len(instances))
	for _, in := range instances {
		go func() {
			value, err := workerOf(in).Trigger(stream.Context(), request.Action, request.Param)
			reply := &pb.TriggerReply{Id: uint32(in.ID), Name: in.Spec.Name, Namespace: in.Spec.Namespace, Value: text(string(value))}
			if err != nil {
				reply.Error = text(err.Error())
			}
			replies <- reply
		}()
	}
	for range instances {
		reply := <-replies
		if err := stream.Context().Err(); err != nil {
			return status.FromContextError(err).Err()
		}
		if err := stream.Send(reply); err != nil {
			return err
		}
	}
	return nil
}

func noSuchAction(action string, offered []string) error {
	hint := "an app registers its actions with @pm2/io, tx2 or the Go package child"
	if slices.Sort(offered); len(offered) > 0 {
		hint = "choose from " + strings.Join(slices.Compact(offered), ", ")
	}
	return status.Errorf(codes.NotFound, "cannot trigger %q: no instance has that action; %s", action, hint)
}
