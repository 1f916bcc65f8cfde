package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

const isoTime = "2006-01-02T15:04:05.000Z"

func newEvents(c *cli) *cobra.Command {
	request := &pb.EventsRequest{}
	var asJSON bool
	show := func(event *pb.Event) error {
		if asJSON {
			return json.NewEncoder(c.stdout).Encode(recordOf(event))
		}
		term := c.terminal(c.stdout)
		_, err := fmt.Fprint(c.stdout, ui.Event(term, event, time.DateTime), "\n", ui.Quote(term, event.Output))
		return err
	}
	cmd := &cobra.Command{
		Use:   "events [TARGET...]",
		Short: "Show each start, exit and restart with its reason",
		Long: `Show each start, exit and restart with its reason. With no daemon, as after
"pmgo kill", show the stored events and end.`,
		Example:           "  pmgo events api --lines 10\n  pmgo events --follow --json",
		ValidArgsFunction: c.completeTargets,
		PreRun:            func(_ *cobra.Command, targets []string) { request.Targets = withoutAll(targets) },
		RunE: c.ifRunning(func(ctx context.Context, daemon *client.Client, _ []string) error {
			return c.readEvents(ctx, daemon, request, show)
		}, func(ctx context.Context, _ []string) error {
			remains, err := c.remains()
			if err != nil {
				return err
			}
			return remains.Events(ctx, request, show)
		}),
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on to print events as they happen")
	cmd.Flags().Uint32VarP(&request.Last, "lines", "n", 100, "print the last `N` events")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}

// eventRecord is a line of `events --json`.
type eventRecord struct {
	Time     string   `json:"time"`
	App      string   `json:"app"`
	ID       *int32   `json:"id,omitempty"`
	Pid      int32    `json:"pid,omitempty"`
	Kind     string   `json:"kind"`
	Reason   string   `json:"reason,omitempty"`
	Text     string   `json:"text"`
	ExitCode *int32   `json:"exit_code,omitempty"`
	Signal   string   `json:"signal,omitempty"`
	Forced   bool     `json:"forced,omitempty"`
	Stderr   []string `json:"stderr,omitempty"`
}

func recordOf(event *pb.Event) eventRecord {
	record := eventRecord{
		Time: time.UnixMilli(event.Time).UTC().Format(isoTime),
		App:  event.App, Pid: event.Pid, Kind: event.Kind, Reason: event.Reason, Text: event.Text,
		Signal: event.Exit.GetSignal(), Forced: event.Exit.GetForced(),
	}
	if event.Id >= 0 {
		record.ID = &event.Id
	}
	if event.Exit != nil && event.Exit.Code >= 0 {
		record.ExitCode = &event.Exit.Code
	}
	for _, line := range event.Output {
		record.Stderr = append(record.Stderr, string(line))
	}
	return record
}
