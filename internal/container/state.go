// Package container answers what a container's runtime asks of `pmgo runtime`:
// is it alive, is it ready, and has it finished, with which code.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	pb "github.com/pmgo/pmgo/proto"
)

const firstLook, lastLook = 5 * time.Millisecond, 30 * time.Second

// commandGrace lets a command that has stopped the last app finish, and a
// script follow it with a start.
const commandGrace = 2 * time.Second

// AwaitEnd returns the exit code once every app has ended, or zero when ctx does.
func AwaitEnd(ctx context.Context, daemon *client.Client) int {
	changed := daemon.Changes(ctx)
	var idleSince time.Time
	// An event may come a moment before the state that it leads to, and a reset
	// or a delete may have none: look again, less and less often.
	for pause := firstLook; ; pause = min(4*pause, lastLook) {
		if snapshot, err := daemon.List(ctx, &pb.ListRequest{Details: true}); err == nil {
			switch code, ended := finished(snapshot); {
			case !ended:
				idleSince = time.Time{}
			case !byCommand(snapshot):
				return code
			case idleSince.IsZero():
				idleSince, pause = time.Now(), commandGrace
			case time.Since(idleSince) >= commandGrace:
				return code
			default:
				pause = commandGrace - time.Since(idleSince)
			}
		}
		select {
		case <-changed:
			pause = firstLook
		case <-time.After(pause):
		case <-ctx.Done():
			return 0
		}
	}
}

// finished reports whether no app runs or is due to run again. The code is
// that of the last app to fail, as a shell would give it, or zero. The snapshot
// must have details.
func finished(snapshot *pb.Snapshot) (code int, ended bool) {
	for _, a := range snapshot.Apps {
		if spec, err := app.Parse([]byte(a.Spec)); err == nil && (spec.CronRestart != "" || len(spec.Watch) > 0) {
			return 0, false
		}
	}
	var latest int64
	ran := len(snapshot.Instances) == 0
	for _, in := range snapshot.Instances {
		if in.Status != "stopped" && in.Status != "errored" {
			return 0, false
		}
		ran = ran || in.LastExit != nil || in.Status == "errored"
		if own := exitCode(in); own != 0 && in.LastExit.GetTime() >= latest {
			code, latest = own, in.LastExit.GetTime()
		}
	}
	// Apps with autostart off wait for someone to start them.
	return code, ran
}

// byCommand reports whether the last app to end was stopped or deleted.
func byCommand(snapshot *pb.Snapshot) bool {
	return len(snapshot.Instances) == 0 || slices.MaxFunc(snapshot.Instances, func(a, b *pb.Instance) int {
		return cmp.Compare(a.LastExit.GetTime(), b.LastExit.GetTime())
	}).LastExit.GetReason() == "user"
}

func exitCode(in *pb.Instance) int {
	code := int(in.LastExit.GetCode())
	switch signal := unix.SignalNum(in.LastExit.GetSignal()); {
	case in.LastExit.GetReason() == "user":
		code = 0
	case signal != 0:
		code = 128 + int(signal)
	case code < 0:
		code = 1
	}
	if in.Status == "errored" {
		return cmp.Or(code, 1)
	}
	return code
}

// unhealthy names an app that pmgo has given up on.
func unhealthy(snapshot *pb.Snapshot) error {
	return firstApp(snapshot, "pmgo has given up on", func(instances []*pb.Instance) bool {
		return all(instances, func(in *pb.Instance) bool { return in.Status == "errored" })
	})
}

// unready names an app that should serve but has no instance that does.
func unready(snapshot *pb.Snapshot) error {
	stopped := func(in *pb.Instance) bool { return in.Status == "stopped" }
	if all(snapshot.Instances, stopped) {
		return errors.New("no app runs")
	}
	return firstApp(snapshot, "no instance is ready in", func(instances []*pb.Instance) bool {
		return !all(instances, stopped) &&
			all(instances, func(in *pb.Instance) bool { return in.Status != "online" || in.Health == "failing" })
	})
}

func firstApp(snapshot *pb.Snapshot, complaint string, guilty func([]*pb.Instance) bool) error {
	apps := map[uint32][]*pb.Instance{}
	for _, in := range snapshot.Instances {
		apps[in.AppId] = append(apps[in.AppId], in)
	}
	for _, id := range slices.Sorted(maps.Keys(apps)) {
		if guilty(apps[id]) {
			return fmt.Errorf("%s %q", complaint, apps[id][0].Name)
		}
	}
	return nil
}

func all(instances []*pb.Instance, holds func(*pb.Instance) bool) bool {
	return !slices.ContainsFunc(instances, func(in *pb.Instance) bool { return !holds(in) })
}
