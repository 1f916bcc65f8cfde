package daemon

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
)

// logService answers the calls about logs.
type logService struct {
	collector *logs.Collector
	home      home.Dir
	// sources lists the instances that the targets name, or all for none. It
	// returns a gRPC NOT_FOUND error for a target that matches nothing.
	sources func(targets []string) ([]logs.Source, error)
	// matcher returns a cheap, non-blocking test of whether the targets name
	// the instance with this id right now (all, for none).
	matcher func(targets []string) func(id int) bool
}

type logStream = grpc.ServerStreamingServer[pb.LogBatch]

func (s *logService) Logs(request *pb.LogsRequest, stream logStream) error {
	query, err := s.logQuery(request)
	if err != nil {
		return err
	}
	// Following begins first, so an instance that starts now is not missed.
	reader := s.collector.Read(query)
	defer reader.Close()
	files, err := s.logFiles(request)
	if err != nil {
		return err
	}
	for _, log := range files {
		if err := sendLogHistory(stream, reader, log, request); err != nil {
			return err
		}
	}
	if !request.Follow {
		return nil
	}
	// The empty batch tells even a caller with no files that it is following.
	for chunks := []logs.Chunk{{}}; ; {
		for _, chunk := range chunks {
			if err := stream.Send(logBatch(chunk, request)); err != nil {
				return err
			}
		}
		if chunks, err = reader.Next(stream.Context()); err != nil {
			return status.FromContextError(err).Err()
		}
	}
}

func (s *logService) logQuery(request *pb.LogsRequest) (query logs.Query, err error) {
	query.Lines = request.Lines
	if request.Since != 0 {
		query.Since = time.UnixMilli(request.Since)
	}
	if request.Grep != "" {
		if query.Grep, err = regexp.Compile(request.Grep); err != nil {
			return query, status.Errorf(codes.InvalidArgument, "cannot search for %q: %v; put \\ before a character that stands for itself", request.Grep, err)
		}
	}
	if request.Follow {
		own, named := wantsOwnLog(request.Targets), s.matcher(request.Targets)
		query.Follow = func(o logs.Origin) bool {
			return wantsStream(request, o.Stderr) && (o.ID < 0 && own || o.ID >= 0 && named(o.ID))
		}
	}
	return query, nil
}

func namesOwnLog(target string) bool { return target == logs.OwnName || target == "PM2" }

func wantsOwnLog(targets []string) bool {
	return len(targets) == 0 || slices.ContainsFunc(targets, namesOwnLog)
}

func wantsStream(request *pb.LogsRequest, stderr bool) bool {
	return request.OnlyOut == request.OnlyErr || request.OnlyErr == stderr
}

// logSources is sources, but pmgo's own log is a target too, and with lenient
// no target need match.
func (s *logService) logSources(targets []string, lenient bool) (all []logs.Source, err error) {
	if len(targets) == 0 {
		return s.sources(nil)
	}
	for _, target := range targets {
		found, err := s.sources([]string{target})
		if excused := lenient || namesOwnLog(target); err != nil && (!excused || status.Code(err) != codes.NotFound) {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (s *logService) logFiles(request *pb.LogsRequest) ([]logs.Log, error) {
	sources, err := s.logSources(request.Targets, len(request.Resume) > 0)
	var files []logs.Log
	if wantsOwnLog(request.Targets) {
		files = append(files, logs.Own(s.home.Log()))
	}
	for _, source := range sources {
		files = append(files, source.Log(false), source.Log(true))
	}
	return logs.Arrange(slices.DeleteFunc(files, func(log logs.Log) bool { return !wantsStream(request, log.Stderr) })), err
}

// sendLogHistory ends with a batch that has no text, for the cursor and for any
// warning: one unreadable file must not hide the others.
func sendLogHistory(stream logStream, reader *logs.Reader, log logs.Log, request *pb.LogsRequest) error {
	var after *logs.Cursor
	if i := slices.IndexFunc(request.Resume, func(c *pb.LogCursor) bool { return c.Path == log.Path }); i >= 0 {
		after = &logs.Cursor{Path: log.Path, Time: time.Unix(0, request.Resume[i].TimeNs), Offset: request.Resume[i].Offset}
	}
	end, err := reader.History(stream.Context(), log, after, func(chunk logs.Chunk) error {
		batch := logBatch(chunk, request)
		batch.Path, batch.Text = log.Path, bytes.Clone(chunk.Text)
		return stream.Send(batch)
	})
	last := logBatch(logs.Chunk{Origin: log.Origin, Cursor: end}, request)
	if last.Path = log.Path; err != nil {
		last.Warning = err.Error()
	}
	return stream.Send(last)
}

func logBatch(chunk logs.Chunk, request *pb.LogsRequest) *pb.LogBatch {
	batch := &pb.LogBatch{
		Id: int32(chunk.ID), Name: chunk.Name, Stderr: chunk.Stderr,
		Text: chunk.Text, Records: chunk.Records, Missed: chunk.Missed,
	}
	if !chunk.Time.IsZero() {
		batch.Time = chunk.Time.UnixMilli()
	}
	if c := chunk.Cursor; request.Follow && c.Path != "" {
		batch.Cursor = &pb.LogCursor{Path: c.Path, TimeNs: c.Time.UnixNano(), Offset: c.Offset}
	}
	return batch
}

func (s *logService) Flush(ctx context.Context, request *pb.Targets) (*pb.Empty, error) {
	sources, err := s.logSources(request.Targets, false)
	if err != nil {
		return nil, err
	}
	var paths []string
	if wantsOwnLog(request.Targets) {
		paths = append(paths, s.home.Log())
	}
	for _, source := range sources {
		paths = append(paths, source.Paths.Out, source.Paths.Err, source.Paths.Combined)
	}
	slices.Sort(paths)
	if err := s.collector.Flush(ctx, slices.Compact(paths)...); err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &pb.Empty{}, nil
}

func (s *logService) ReopenLogs(context.Context, *pb.Empty) (*pb.Empty, error) {
	s.collector.Reopen()
	return &pb.Empty{}, nil
}
