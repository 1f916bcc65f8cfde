package client

import (
	"errors"
	"io"

	"google.golang.org/grpc"
)

// Each hands on every message of a stream, until the stream ends or fails, or
// handle does.
func Each[T any](stream grpc.ServerStreamingClient[T], handle func(*T) error) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
