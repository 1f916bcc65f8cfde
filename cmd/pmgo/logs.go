package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/logs"
	pb "github.com/pmgo/pmgo/proto"
)

const (
	defaultLogLines = 15
	defaultLogStamp = "YYYY-MM-DD-HH:mm:ss"
)

type logOptions struct {
	lines                         uint32
	out, err, noStream            bool
	raw, json, keyValue           bool
	grep, since, stamp, highlight string
}

func newLogs(c *cli) *cobra.Command {
	var o logOptions
	cmd := &cobra.Command{
		Use:     "logs [TARGET...]",
		Aliases: []string{"log"},
		Short:   "Show the last lines of logs, then follow them",
		Long: `Show the last lines of each log file, then follow the output, also across a
restart of the daemon. With no target, show every app and pmgo's own log, which
the target "pmgo" names alone. With no daemon, as after "pmgo kill", show the
last lines and end.

--json and --format show past lines only with --lines, --since or --nostream.`,
		Example: `  pmgo logs api --lines 100
  pmgo logs api --err --since 2h --nostream
  pmgo logs --grep 'timeout|refused'`,
		ValidArgsFunction: c.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := o.request(cmd.Flags(), o.takeStamp(c.args, args))
			if err != nil {
				return err
			}
			return c.ifRunning(
				func(ctx context.Context, daemon *client.Client, _ []string) error {
					return c.showLogs(ctx, daemon, request, o)
				},
				func(ctx context.Context, _ []string) error { return c.showLeftLogs(ctx, request, o) },
			)(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.Uint32VarP(&o.lines, "lines", "n", defaultLogLines, "show the last `N` lines of each file")
	flags.BoolVar(&o.noStream, "nostream", false, "do not follow")
	flags.BoolVar(&o.out, "out", false, "show only standard output")
	flags.BoolVar(&o.err, "err", false, "show only standard error")
	flags.StringVar(&o.grep, "grep", "", "show only lines that match a regular `EXPRESSION`")
	flags.StringVar(&o.since, "since", "", "show timestamped lines from `WHEN` on: 10m, 14:30, 2027-01-02 or a full time")
	flags.BoolVar(&o.raw, "raw", false, "print the bytes as they are, and error lines on standard error")
	flags.BoolVar(&o.json, "json", false, "print one JSON object a line")
	flags.BoolVar(&o.keyValue, "format", false, "print key=value pairs")
	flags.StringVar(&o.stamp, "timestamp", "", "put the time before live lines, in a `FORMAT`")
	flags.Lookup("timestamp").NoOptDefVal = defaultLogStamp
	flags.StringVar(&o.highlight, "highlight", "", "mark `TEXT` wherever it appears")
	flags.BoolP("follow", "f", true, "")
	hide(flags, "follow")
	return cmd
}

// takeStamp reads PM2's `--timestamp FORMAT`, where the flag parser has taken
// the format for a target, and returns the other targets.
func (o *logOptions) takeStamp(line, targets []string) []string {
	i := slices.Index(line, "--timestamp")
	if i < 0 || i+1 == len(line) || !regexp.MustCompile(`YY|MM|DD|HH|:mm|:ss`).MatchString(line[i+1]) {
		return targets
	}
	if at := slices.Index(targets, line[i+1]); at >= 0 {
		o.stamp, targets = line[i+1], slices.Delete(targets, at, at+1)
	}
	return targets
}

func (o *logOptions) request(flags *pflag.FlagSet, targets []string) (*pb.LogsRequest, error) {
	if o.raw && o.json || o.raw && o.keyValue || o.json && o.keyValue {
		return nil, errors.New("cannot print logs in two forms; choose one of --raw, --json and --format")
	}
	follow, _ := flags.GetBool("follow")
	request := &pb.LogsRequest{
		Targets: withoutAll(targets), Lines: o.lines, Follow: follow && !o.noStream,
		OnlyOut: o.out, OnlyErr: o.err, Grep: o.grep,
	}
	if flags.Changed("since") {
		since, err := parseSince(o.since, time.Now())
		if err != nil {
			return nil, err
		}
		request.Since = max(since.UnixMilli(), 1)
	}
	switch {
	case flags.Changed("lines"):
	case request.Since != 0:
		request.Lines = logs.AllLines
	case request.Follow && (o.json || o.keyValue):
		request.Lines = 0
	}
	return request, nil
}

// parseSince reads a span back from now, a date, or the latest time of day that
// has passed. A bare number could be any of them.
func parseSince(text string, now time.Time) (time.Time, error) {
	_, notNumber := strconv.ParseFloat(text, 64)
	if span, err := app.ParseDuration(strings.TrimSuffix(text, " ago")); err == nil && notNumber != nil {
		return now.Add(-span.Std()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, time.TimeOnly, "15:04"} {
		t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location())
		if err != nil {
			continue
		}
		if t.Year() == 0 {
			t = time.Date(now.Year(), now.Month(), now.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), now.Location())
			if t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
		}
		return t, nil
	}
	return time.Time{}, fmt.Errorf("cannot read --since %q; write a span such as 10m or 2h, or a time such as 14:30, 2027-01-02 or \"2027-01-02 14:30:05\"", text)
}

func (o *logOptions) style() logs.Style {
	switch {
	case o.raw:
		return logs.Plain
	case o.json:
		return logs.JSON
	case o.keyValue:
		return logs.KeyValue
	}
	return logs.Labelled
}

func (c *cli) showLogs(ctx context.Context, daemon *client.Client, request *pb.LogsRequest, o logOptions) error {
	return c.printLogs(request, o, func(printer *logPrinter) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if o.json && request.Follow && o.grep == "" {
			// Whatever is wrong with the targets, reading the logs reports it.
			go func() {
				_ = c.readEvents(ctx, daemon, &pb.EventsRequest{Targets: request.Targets, Follow: true}, printer.printEvent)
			}()
		}
		return c.readLogs(ctx, daemon, request, printer.print)
	})
}

func (c *cli) showLeftLogs(ctx context.Context, request *pb.LogsRequest, o logOptions) error {
	remains, err := c.remains()
	if err != nil {
		return err
	}
	// With nothing to follow, --json and --format show past lines as under --nostream.
	request.Lines = cmp.Or(request.Lines, o.lines)
	return c.printLogs(request, o, func(printer *logPrinter) error { return remains.Logs(ctx, request, printer.print) })
}

// printLogs fails if read does, or has had to leave a file out.
func (c *cli) printLogs(request *pb.LogsRequest, o logOptions, read func(*logPrinter) error) error {
	printer := c.newLogPrinter(o.style())
	printer.highlight, printer.console.Stamp = o.highlight, logs.ParseLayout(o.stamp)
	if !o.json && !o.keyValue {
		printer.heading = logHeading(request)
	}
	if !o.raw {
		defer printer.console.EndLine()
	}
	if err := read(printer); err != nil || len(printer.warned) == 0 {
		return err
	}
	return exitStatus(1)
}

// logHeading is what follows a file's path above its past lines.
func logHeading(request *pb.LogsRequest) string {
	if request.Lines == logs.AllLines {
		return " since " + time.UnixMilli(request.Since).Format(time.DateTime) + ":"
	}
	return fmt.Sprintf(" last %d lines:", request.Lines)
}
