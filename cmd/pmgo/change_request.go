package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/pmgo/pmgo/app"
	pb "github.com/pmgo/pmgo/proto"
)

// relaunch restarts or reloads the files' apps and the targets.
func (ch *change) relaunch(ctx context.Context, call changeCall) error {
	request, err := ch.launchRequest(ctx)
	if err != nil {
		return err
	}
	return ch.send(ctx, call, request)
}

func (ch *change) launchRequest(ctx context.Context) (*pb.Change, error) {
	if err := ch.reach(ctx); err != nil {
		return nil, err
	}
	apps, err := ch.fileApps(ctx)
	if err != nil || !ch.flags.Changes() && !ch.updateEnv {
		return &pb.Change{Apps: apps, Targets: ch.targets}, err
	}
	known, err := ch.stored(ctx, ch.targets)
	if err != nil {
		return nil, err
	}
	if len(known) > 1 && ch.flags.Sets("name") {
		return nil, fmt.Errorf("cannot use --name: the targets are %d apps; rename one at a time", len(known))
	}
	for _, old := range known {
		spec, err := ch.loader.Update(old.Spec, ch.updateEnv)
		if err != nil {
			return nil, err
		}
		apps = append(apps, &pb.App{Id: old.id, Spec: string(spec.JSON())})
	}
	return &pb.Change{Apps: apps, Targets: ch.targets}, nil
}

// fileApps pairs the files' apps with those that the daemon has, so that each
// keeps the variables of the shell that started it.
func (ch *change) fileApps(ctx context.Context) ([]*pb.App, error) {
	names, _, err := ch.listed(ctx)
	if err != nil {
		return nil, err
	}
	known, err := ch.stored(ctx, names)
	if err != nil {
		return nil, err
	}
	named := map[string][]storedApp{}
	for _, old := range known {
		named[old.Name] = append(named[old.Name], old)
	}
	apps := make([]*pb.App, len(ch.specs))
	for i, spec := range ch.specs {
		if same := named[spec.Name]; len(same) > 0 {
			ch.loader.Inherit(spec, same[0].Spec, ch.updateEnv)
			named[spec.Name] = same[1:]
		}
		apps[i] = appOf(spec)
	}
	return apps, nil
}

// listed divides the names of the files' apps by whether the daemon has them.
func (ch *change) listed(ctx context.Context) (present, absent []string, err error) {
	if len(ch.specs) == 0 {
		return nil, nil, nil
	}
	snapshot, err := ch.daemon.List(ctx, &pb.ListRequest{})
	if err != nil {
		return nil, nil, err
	}
	has := map[string]bool{}
	for _, in := range snapshot.Instances {
		has[in.Name] = true
	}
	for _, spec := range ch.specs {
		if has[spec.Name] {
			present = append(present, spec.Name)
		} else {
			absent = append(absent, spec.Name)
		}
	}
	return slices.Compact(present), slices.Compact(absent), nil
}

type storedApp struct {
	*app.Spec
	id uint32
}

// stored fetches the targets' settings.
func (ch *change) stored(ctx context.Context, targets []string) ([]storedApp, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	snapshot, err := ch.daemon.List(ctx, &pb.ListRequest{Targets: targets, Details: true})
	if err != nil {
		return nil, err
	}
	apps := make([]storedApp, len(snapshot.Apps))
	for i, stored := range snapshot.Apps {
		spec, err := app.Parse([]byte(stored.Spec))
		if err != nil {
			return nil, err
		}
		apps[i] = storedApp{spec, stored.Id}
	}
	return apps, nil
}

// appOf is a spec as the daemon takes it.
func appOf(spec *app.Spec) *pb.App { return &pb.App{Spec: string(spec.JSON())} }
