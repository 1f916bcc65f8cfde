package daemon

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/pmgo/pmgo/internal/version"
	"github.com/pmgo/pmgo/logs"
	"github.com/pmgo/pmgo/monitor"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
	"github.com/pmgo/pmgo/systemd"
)

func (s *service) Ping(context.Context, *pb.Empty) (*pb.Info, error) {
	// A daemon that cannot look at its apps must not pass for a live one.
	s.supervisor.Ping()
	executable, _ := os.Executable()
	info := &pb.Info{
		Version: version.String(), Pid: int32(os.Getpid()), KeeperPid: int32(s.Link.KeeperPid()),
		Executable: text(executable), StartedAt: s.startedAt.UnixMilli(), UnderSystemd: systemd.Supervised(),
	}
	if err := s.store.Err(); err != nil {
		info.StoreError = text(err.Error())
	}
	return info, nil
}

func (s *service) List(_ context.Context, request *pb.ListRequest) (*pb.Snapshot, error) {
	apps, err := s.supervisor.View(request.Targets)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	snapshot := &pb.Snapshot{Time: now.UnixMilli(), Instances: make([]*pb.Instance, 0, len(apps))}
	s.sampler.each(apps, func(a *supervisor.AppView, in supervisor.InstanceView, g *gauge) {
		if len(request.Targets) > 0 && request.Details && len(apps) == 1 && g.worker != nil {
			g.lookForSockets()
		}
		instance := s.instanceOf(a, in, g, now)
		if request.Details {
			s.addDetails(instance, in)
		}
		if request.Details || request.Custom {
			addCustom(instance, in)
		}
		if request.History {
			instance.History = g.samples()
		}
		snapshot.Instances = append(snapshot.Instances, instance)
	})
	slices.SortFunc(snapshot.Instances, func(a, b *pb.Instance) int { return cmp.Compare(a.Id, b.Id) })
	if request.Details {
		for _, a := range apps {
			snapshot.Apps = append(snapshot.Apps, &pb.App{
				Id: a.ID, Spec: string(a.Spec.JSON()), Instances: uint32(a.Program.Instances),
				Script: text(a.Program.Script), Interpreter: text(a.Program.Interpreter), Version: text(a.Program.Version),
			})
		}
	}
	return snapshot, nil
}

func (s *service) Watch(request *pb.ListRequest, stream grpc.ServerStreamingServer[pb.Snapshot]) error {
	for ; ; request.History = false {
		snapshot, err := s.List(stream.Context(), request)
		if err == nil {
			err = stream.Send(snapshot)
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(time.Until(monitor.NextVerdict(time.Now()))):
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (d *daemon) instanceOf(a *supervisor.AppView, in supervisor.InstanceView, g *gauge, now time.Time) *pb.Instance {
	instance := &pb.Instance{
		Id: uint32(in.ID), AppId: a.ID, Index: uint32(in.Index), Name: a.Spec.Name, Namespace: a.Spec.Namespace,
		Cluster: in.Program.Cluster, Status: in.Status, Health: in.Health, Watching: a.Watching,
		CreatedAt: in.CreatedAt.UnixMilli(), Restarts: uint32(in.Restarts), UnstableRestarts: uint32(in.UnstableRestarts),
		LastExit: exitOf(in.LastExit), CpuPercent: g.usage.CPU, MemoryBytes: g.usage.Memory,
		DroppedLogLines: d.collector.Dropped(in.ID), User: text(in.Program.Username), UniqueId: in.UniqueID,
	}
	if !in.StartedAt.IsZero() {
		instance.StartedAt = in.StartedAt.UnixMilli()
	}
	if g.worker == nil {
		return instance
	}
	report := g.worker.Report(now)
	instance.Pid, instance.Addresses = int32(g.worker.Pid()), texts(g.worker.Addresses())
	instance.HeapBytes, instance.Connections = report.Heap, uint32(report.Connections)
	instance.Runtime, instance.RuntimeVersion = report.Runtime, report.Version
	if loop := report.Loop; loop != nil {
		instance.Loop = &pb.Loop{P50Ms: loop.P50, P99Ms: loop.P99, MaxMs: loop.Max, Utilization: loop.Utilization, BlockedMs: milliseconds(loop.Blocked)}
	}
	return instance
}

func (d *daemon) addDetails(instance *pb.Instance, in supervisor.InstanceView) {
	located := d.workers.Locate(in.Spec, in.Instance)
	instance.OutLog, instance.ErrorLog, instance.CombinedLog = text(located.OutLog), text(located.ErrLog), text(located.CombinedLog)
	instance.PidFile, instance.Env = text(located.PidFile), texts(in.Program.Env(in.Spec, located))
}

func addCustom(instance *pb.Instance, in supervisor.InstanceView) {
	if w := workerOf(in); w != nil {
		metrics, actions := w.Custom()
		for _, name := range slices.Sorted(maps.Keys(metrics)) {
			instance.Metrics = append(instance.Metrics, &pb.Metric{Name: name, Value: text(string(metrics[name].Value)), Unit: metrics[name].Unit})
		}
		instance.Actions = actions
	}
}

func texts(all []string) []string {
	valid := make([]string, len(all))
	for i, s := range all {
		valid[i] = text(s)
	}
	return valid
}

func exitOf(e *supervisor.Exit) *pb.Exit {
	if e == nil {
		return nil
	}
	return &pb.Exit{Time: e.Time.UnixMilli(), Code: int32(e.Code), Signal: e.Signal, Reason: string(e.Reason), Forced: e.Forced}
}

func (d *daemon) logSources(targets []string) (sources []logs.Source, err error) {
	apps, err := d.supervisor.View(targets)
	for _, a := range apps {
		for _, in := range a.Instances {
			sources = append(sources, logs.Source{ID: in.ID, Spec: in.Spec, Paths: logs.PathsFor(in.Spec, d.Home.Logs(), in.ID)})
		}
	}
	return sources, statusOf(err)
}
