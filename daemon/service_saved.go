package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/pmgo/pmgo/internal/store"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/supervisor"
)

func (s *service) records() (records []any) {
	for _, record := range s.supervisor.Records() {
		records = append(records, record)
	}
	return records
}

func (s *service) Save(_ context.Context, request *pb.SaveRequest) (reply *pb.SaveReply, err error) {
	records := s.records()
	switch {
	case request.Clear:
		records, err = nil, s.store.ForgetSaved()
	case len(records) > 0 || request.Force:
		err = s.store.SaveList(records)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save: %w", err)
	}
	return &pb.SaveReply{Apps: uint32(len(records))}, nil
}

func (s *service) Kill(_ *pb.Empty, stream progressStream) error {
	err := s.supervisor.Shutdown(func() error { return s.store.SetAside(s.records()) }, reporter(stream))
	if err != nil {
		return fmt.Errorf("cannot kill: %w; SIGTERM to the daemon stops the apps with no write", err)
	}
	s.end()
	return nil
}

func (s *service) Resurrect(request *pb.ResurrectRequest, stream progressStream) error {
	report := reporter(stream)
	list, err := s.chooseList(request.Last, report)
	if err != nil {
		return fmt.Errorf("cannot resurrect: %w", err)
	}
	records, err := parseRecords(list.Apps)
	if err != nil {
		return store.Damaged(s.storePath(), err)
	}
	revival := supervisor.Request{Verb: supervisor.Resurrect}
	for _, record := range records {
		revival.Apps = append(revival.Apps, supervisor.Wanted{Spec: record.Spec, Slots: record.Slots})
	}
	return s.supervisor.Do(stream.Context(), revival, report)
}

func (s *service) chooseList(last bool, report func(supervisor.Step)) (store.List, error) {
	saved, savedErr := s.store.List(store.Saved)
	aside, asideErr := s.store.List(store.Aside)
	hasSaved, hasAside := !saved.Time.IsZero(), !aside.Time.IsZero()
	warn := func(text string) { report(supervisor.Step{Kind: supervisor.Warning, Text: text}) }
	switch err := errors.Join(savedErr, asideErr); {
	case err != nil:
		return saved, err
	case hasAside && (last || !hasSaved):
		if saved.Time.After(aside.Time) {
			warn("the saved list is newer than this one; `pmgo resurrect` brings that back")
		}
		return aside, nil
	case last:
		return aside, errors.New("`pmgo kill` has set no list aside; leave out --last for the saved one")
	case !hasSaved && len(s.supervisor.Records()) == 0:
		return saved, errors.New("no list has been saved or set aside; start apps with `pmgo start`")
	case aside.Time.After(saved.Time) && !sameApps(saved, aside):
		warn("the list that `pmgo kill` set aside is newer than the saved one; `pmgo resurrect --last` brings that back")
	}
	return saved, nil
}

// sameApps spares the habit of save, kill and resurrect a warning.
func sameApps(a, b store.List) bool {
	settings := func(list store.List) string {
		records, _ := parseRecords(list.Apps)
		var text []byte
		for _, record := range records {
			text = append(text, record.Spec.JSON()...)
		}
		return string(text)
	}
	return settings(a) == settings(b)
}
