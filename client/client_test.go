package client

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/version"
	pb "github.com/pmgo/pmgo/proto"
)

type fakeDaemon struct {
	pb.UnimplementedDaemonServer
	version string
	server  *grpc.Server
}

func (f *fakeDaemon) Ping(ctx context.Context, _ *pb.Empty) (*pb.Info, error) {
	return &pb.Info{Executable: strings.Repeat("x", 5<<20)}, grpc.SetHeader(ctx, metadata.Pairs(versionHeader, f.version))
}

func (f *fakeDaemon) Kill(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.Progress]) error {
	_ = stream.SendHeader(metadata.Pairs(versionHeader, f.version))
	_ = stream.Send(&pb.Progress{})
	<-stream.Context().Done()
	return nil
}

func listen(t *testing.T) (home.Dir, *net.UnixListener) {
	t.Helper()
	path, err := os.MkdirTemp("", "client")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(path) })
	dir := home.Dir(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir.Socket()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return dir, listener
}

func dialFake(t *testing.T, version string) (*fakeDaemon, *Client, *bytes.Buffer) {
	t.Helper()
	dir, listener := listen(t)
	f := &fakeDaemon{version: version, server: grpc.NewServer()}
	pb.RegisterDaemonServer(f.server, f)
	go func() {
		// An earlier daemon dies with the first connection in hand.
		if conn, err := listener.Accept(); err == nil {
			conn.Close()
		}
		_ = f.server.Serve(listener)
	}()
	t.Cleanup(f.server.Stop)
	c, err := Dial(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	warnings := new(bytes.Buffer)
	c.Warnings = warnings
	return f, c, warnings
}

func TestAnotherVersionIsMentionedOnce(t *testing.T) {
	for theirs, want := range map[string]int{version.String(): 0, "0.0.1": 1} {
		_, c, warnings := dialFake(t, theirs)
		for range 2 {
			if _, err := c.Ping(t.Context(), &pb.Empty{}); err != nil {
				t.Fatal(err)
			}
		}
		if got := strings.Count(warnings.String(), "pmgo update"); got != want {
			t.Errorf("daemon %s: %q", theirs, warnings)
		}
	}
}

func TestErrorsAreReworded(t *testing.T) {
	f, c, warnings := dialFake(t, "0.0.1")
	if _, err := c.List(t.Context(), &pb.ListRequest{}); Lost(err) || !strings.Contains(err.Error(), "pmgo update") {
		t.Errorf("a call it lacks: %v", err)
	}
	stream, err := c.Kill(t.Context(), &pb.Empty{})
	if err == nil {
		_, err = stream.Recv()
	}
	if err != nil || !strings.Contains(warnings.String(), "0.0.1") {
		t.Fatalf("%v, with the warnings %q", err, warnings)
	}
	f.server.Stop()
	if _, err := stream.Recv(); !Lost(err) {
		t.Errorf("after its end: %v", err)
	}
}

func TestNoDaemon(t *testing.T) {
	dir, listener := listen(t)
	listener.SetUnlinkOnClose(false)
	listener.Close()
	for _, dir := range []home.Dir{dir, dir + "/missing"} {
		if _, err := Dial(t.Context(), dir); !errors.Is(err, ErrNoDaemon) {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestSilenceIsNotAbsence(t *testing.T) {
	dir, _ := listen(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, dir); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
