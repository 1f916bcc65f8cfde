package daemon

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/app"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

type progressStream = grpc.ServerStreamingServer[pb.Progress]

func (s *service) Start(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Start, change, stream)
}

func (s *service) Restart(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Restart, change, stream)
}

func (s *service) Reload(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Reload, change, stream)
}

func (s *service) Apply(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Apply, change, stream)
}

func (s *service) Stop(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Stop, change, stream)
}

func (s *service) Delete(change *pb.Change, stream progressStream) error {
	return s.change(supervisor.Delete, change, stream)
}

func (s *service) change(verb supervisor.Verb, change *pb.Change, stream progressStream) error {
	switch {
	case len(change.Apps) > 0 && (verb == supervisor.Stop || verb == supervisor.Delete):
		return status.Errorf(codes.InvalidArgument, "cannot %s by settings; name the apps as targets", verb)
	case len(change.Apps)+len(change.Targets) == 0:
		return errNoTarget(string(verb))
	case change.DryRun && verb != supervisor.Apply:
		return status.Errorf(codes.InvalidArgument, "cannot %s as a dry run; only Apply has one", verb)
	case change.WaitMs < 0:
		return status.Errorf(codes.InvalidArgument, "cannot %s with a wait of %d ms; give zero or more", verb, change.WaitMs)
	}
	request := supervisor.Request{
		Verb: verb, Targets: change.Targets, Force: change.Force, DryRun: change.DryRun,
		NoWait: change.NoWait, Wait: time.Duration(change.WaitMs) * time.Millisecond,
	}
	for _, wanted := range change.Apps {
		spec, err := app.ParseStrictly([]byte(wanted.Spec))
		if err != nil {
			return status.Error(codes.InvalidArgument, text(err.Error()))
		}
		request.Apps = append(request.Apps, supervisor.Wanted{ID: wanted.Id, Spec: spec})
	}
	return s.supervisor.Do(stream.Context(), request, reporter(stream))
}

// reporter ignores a failed send: the stream's context then ends the call.
func reporter(stream progressStream) func(supervisor.Step) {
	return func(step supervisor.Step) {
		_ = stream.Send(&pb.Progress{Kind: pb.Progress_Kind(step.Kind), App: step.App, Text: text(step.Text), Output: step.Output})
	}
}

func (s *service) Scale(scale *pb.ScaleRequest, stream progressStream) error {
	if scale.Instances == nil {
		return status.Errorf(codes.InvalidArgument, "cannot scale %q; give a number of instances", scale.Target)
	}
	request := supervisor.Request{Verb: supervisor.Scale, Targets: []string{scale.Target}, Count: int(*scale.Instances), Relative: scale.Relative}
	return s.supervisor.Do(stream.Context(), request, reporter(stream))
}

func (s *service) Reset(ctx context.Context, targets *pb.Targets) (*pb.Empty, error) {
	if len(targets.Targets) == 0 {
		return nil, errNoTarget("reset")
	}
	return &pb.Empty{}, s.supervisor.Do(ctx, supervisor.Request{Verb: supervisor.Reset, Targets: targets.Targets}, func(supervisor.Step) {})
}

func (s *service) Update(_ context.Context, request *pb.UpdateRequest) (*pb.Empty, error) {
	// The next daemon would bring back the apps that are being stopped.
	if s.supervisor.Closed() {
		return nil, fmt.Errorf("cannot update: %w; start it again once it has", supervisor.ErrClosed)
	}
	if err := s.Link.Upgrade(request.Executable); err != nil {
		return nil, err
	}
	s.journal.say("handing over to %s", request.Executable)
	s.end()
	return &pb.Empty{}, nil
}
