package main

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

// timeCalls times gRPC calls on one open connection, each to its last message.
func timeCalls(f fleet) {
	f.launch(f.probes(f.size)...)
	ctx, cancel := context.WithTimeout(context.Background(), f.limit)
	defer cancel()
	daemon, err := client.Dial(ctx, f.home())
	f.check(err)
	defer daemon.Close()
	daemon.Warnings = io.Discard

	one := []string{"app0"}
	type call struct {
		title  string
		starts int
		make   func() error
	}
	for _, calls := range [][]call{
		{{"`Ping`", 0, func() error { return unary(daemon.Ping(ctx, &pb.Empty{})) }}},
		{{"`List`", 0, func() error { return unary(daemon.List(ctx, &pb.ListRequest{})) }}},
		{{"`List`, with details", 0, func() error { return unary(daemon.List(ctx, &pb.ListRequest{Details: true})) }}},
		{{"`List`, one app", 0, func() error { return unary(daemon.List(ctx, &pb.ListRequest{Targets: one, Details: true})) }}},
		{{"`Logs`, one app", 0, func() error { return streamed(daemon.Logs(ctx, &pb.LogsRequest{Targets: one, Lines: 15})) }}},
		{{"`Events`, the last 100", 0, func() error { return streamed(daemon.Events(ctx, &pb.EventsRequest{Last: 100})) }}},
		{{"`Save`", 0, func() error { return unary(daemon.Save(ctx, &pb.SaveRequest{})) }}},
		{{"`Restart`, one app", 1, func() error { return streamed(daemon.Restart(ctx, &pb.Change{Targets: one})) }}},
		{
			{"`Stop`, one app", 0, func() error { return streamed(daemon.Stop(ctx, &pb.Change{Targets: one})) }},
			{"`Start`, one app", 1, func() error { return streamed(daemon.Start(ctx, &pb.Change{Targets: one})) }},
		},
	} {
		f.again(func() {
			for _, c := range calls {
				began := time.Now()
				f.check(c.make())
				f.record(row{table: grpcCalls, title: c.title, size: f.size, unit: millis}, ms(time.Since(began)))
				f.awaitStarts(c.starts, nil)
			}
		})
	}
}

func unary[T any](_ *T, err error) error { return err }

func streamed[T any](stream grpc.ServerStreamingClient[T], err error) error {
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
