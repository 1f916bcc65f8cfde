package container

import (
	"testing"

	pb "github.com/pmgo/pmgo/proto"
)

func instance(app uint32, status string, exit *pb.Exit) *pb.Instance {
	return &pb.Instance{AppId: app, Name: "app", Status: status, LastExit: exit}
}

func list(instances ...*pb.Instance) *pb.Snapshot { return &pb.Snapshot{Instances: instances} }

func TestFinished(t *testing.T) {
	const running = -1
	scheduled := list(instance(1, "stopped", &pb.Exit{}))
	scheduled.Apps = []*pb.App{{Spec: `{"script": "/job.sh", "cwd": "/", "cron_restart": "0 * * * *"}`}}
	for name, c := range map[string]struct {
		snapshot *pb.Snapshot
		want     int
	}{
		"all deleted":      {list(), 0},
		"own code":         {list(instance(1, "stopped", &pb.Exit{Code: 7})), 7},
		"signal":           {list(instance(1, "stopped", &pb.Exit{Code: -1, Signal: "SIGKILL"})), 137},
		"stopped by hand":  {list(instance(1, "stopped", &pb.Exit{Code: -1, Signal: "SIGTERM", Reason: "user"})), 0},
		"never could run":  {list(instance(1, "errored", nil)), 1},
		"last failure":     {list(instance(1, "stopped", &pb.Exit{Code: 3, Time: 2}), instance(2, "errored", &pb.Exit{Code: 4, Time: 1}), instance(3, "stopped", &pb.Exit{Time: 3})), 3},
		"one still runs":   {list(instance(1, "stopped", &pb.Exit{Code: 7}), instance(2, "online", nil)), running},
		"backing off":      {list(instance(1, "waiting restart", &pb.Exit{Code: 7})), running},
		"no autostart":     {list(instance(1, "stopped", nil)), running},
		"due to run again": {scheduled, running},
	} {
		got, ended := finished(c.snapshot)
		if !ended {
			got = running
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestProbes(t *testing.T) {
	failing := instance(1, "online", nil)
	failing.Health = "failing"
	for name, c := range map[string]struct {
		snapshot       *pb.Snapshot
		healthy, ready bool
	}{
		"empty":            {list(), true, false},
		"one of two up":    {list(instance(1, "online", nil), instance(1, "errored", nil)), true, true},
		"beside a job":     {list(instance(1, "online", nil), instance(2, "stopped", nil)), true, true},
		"another app down": {list(instance(1, "online", nil), instance(2, "waiting restart", nil)), true, false},
		"another given up": {list(instance(1, "online", nil), instance(2, "errored", nil)), false, false},
		"draining":         {list(instance(1, "stopping", nil)), true, false},
		"failing":          {list(failing), true, false},
	} {
		if healthy, ready := unhealthy(c.snapshot), unready(c.snapshot); (healthy == nil) != c.healthy || (ready == nil) != c.ready {
			t.Errorf("%s: healthz says %v, readyz says %v", name, healthy, ready)
		}
	}
}
