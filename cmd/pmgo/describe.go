package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// describeLast is how many events and lines of stderr describe shows.
const describeLast = 8

func newDescribe(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "describe TARGET...",
		Aliases: []string{"desc", "info", "show"},
		Short:   "Show an app's settings, state, latest events and errors",
		Long: `Show an app's settings, the state of each instance, its latest events, and
its last lines of stderr. Settings that look secret are masked.`,
		Args:              takes(1, -1),
		ValidArgsFunction: c.completeTargets,
		RunE: withDaemon(c.dial, func(ctx context.Context, daemon *client.Client, targets []string) error {
			snapshot, err := daemon.List(ctx, &pb.ListRequest{Targets: targets, Details: true})
			if err != nil {
				return err
			}
			d := &description{term: c.terminal(c.stdout), now: snapshot.Time}
			instances := map[uint32][]*pb.Instance{}
			for _, in := range snapshot.Instances {
				instances[in.AppId] = append(instances[in.AppId], in)
			}
			for _, a := range snapshot.Apps {
				if err := d.app(a); err != nil {
					return err
				}
				for _, in := range instances[a.Id] {
					d.instance(in)
				}
			}
			if err := d.history(ctx, daemon, targets); err != nil {
				return err
			}
			if !c.silent {
				_, err = io.WriteString(c.stdout, d.out.String())
			}
			return err
		}),
	}
}

type description struct {
	out  strings.Builder
	term ui.Terminal
	now  int64
}

func (d *description) heading(format string, args ...any) {
	if d.out.Len() > 0 {
		d.out.WriteByte('\n')
	}
	fmt.Fprintln(&d.out, d.term.Paint(ui.Bold, ui.Clean(fmt.Sprintf(format, args...))))
}

// row leaves out an empty value.
func (d *description) row(label, value string) { d.cell(label, ui.Cell{Text: ui.Clean(value)}) }

func (d *description) cell(label string, value ui.Cell) {
	if value.Text != "" {
		label = fmt.Sprintf("%-20s", ui.Clean(label))
		fmt.Fprintf(&d.out, "  %s %s\n", d.term.Paint(ui.Faint, label), d.term.Paint(value.Style, value.Text))
	}
}

func (d *description) app(a *pb.App) error {
	spec, err := app.Parse([]byte(a.Spec))
	if err != nil {
		return err
	}
	d.heading("App %s", spec.Name)
	d.row("namespace", spec.Namespace)
	d.row("version", a.Version)
	d.row("script path", maskLine(a.Script))
	d.row("script args", shellLine(maskWords(spec.Args)))
	d.row("interpreter", a.Interpreter)
	d.row("interpreter args", shellLine(maskWords(spec.InterpreterArgs)))
	d.row("exec cwd", spec.Cwd)
	d.row("instances", strconv.Itoa(int(a.Instances)))
	for key, value := range otherSettings(spec) {
		d.row(key, maskLine(value))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		d.row("env", name+"="+mask(name, spec.Env[name]))
	}
	return nil
}

func (d *description) instance(in *pb.Instance) {
	d.heading("Instance %d of %s", in.Id, in.Name)
	status := ui.Status(in)
	status.Text = in.Status
	d.cell("status", status)
	d.row("health", in.Health)
	d.row("exec mode", ui.Mode(in)+"_mode")
	if in.Pid != 0 {
		d.row("pid", strconv.Itoa(int(in.Pid)))
		d.row("uptime", ui.Uptime(in, d.now).Text+", since "+time.UnixMilli(in.StartedAt).Format(time.DateTime))
		d.row("user", in.User)
		d.row("runtime", strings.TrimSpace(in.Runtime+" "+in.RuntimeVersion))
		d.row("listening", strings.Join(in.Addresses, ", "))
		d.row("cpu", ui.Percent(in.CpuPercent))
		d.row("memory", ui.Bytes(in.MemoryBytes))
	}
	if loop := in.Loop; loop != nil {
		d.row("heap", ui.Bytes(in.HeapBytes))
		d.row("connections", strconv.Itoa(int(in.Connections)))
		d.row("loop delay", fmt.Sprintf("p50 %s, p99 %s, max %s", ui.Millis(loop.P50Ms), ui.Millis(loop.P99Ms), ui.Millis(loop.MaxMs)))
		d.row("loop utilization", ui.Percent(100*loop.Utilization))
		if loop.BlockedMs > 0 {
			d.cell("loop", ui.Loop(loop))
		}
	}
	d.cell("restarts", ui.Restarts(in))
	d.row("unstable restarts", strconv.Itoa(int(in.UnstableRestarts)))
	if exit := in.LastExit; exit != nil {
		d.row("last exit", fmt.Sprintf("%s at %s [%s]", ui.Exit(exit), time.UnixMilli(exit.Time).Format(time.DateTime), exit.Reason))
	}
	d.row("out log path", in.OutLog)
	d.row("error log path", in.ErrorLog)
	d.row("entire log path", in.CombinedLog)
	if in.DroppedLogLines > 0 {
		d.row("dropped log lines", strconv.FormatUint(in.DroppedLogLines, 10))
	}
	d.row("pid path", in.PidFile)
	for _, metric := range in.Metrics {
		d.row("metric", metric.Name+": "+ui.Metric(metric))
	}
	d.row("actions", strings.Join(in.Actions, ", "))
}

// history adds the latest events, and stderr: from before the latest crash
// among them, or else from the logs.
func (d *description) history(ctx context.Context, daemon pb.DaemonClient, targets []string) error {
	events, err := daemon.Events(ctx, &pb.EventsRequest{Targets: targets, Last: describeLast})
	if err != nil {
		return err
	}
	d.heading("Latest events")
	var crash *pb.Event
	err = client.Each(events, func(event *pb.Event) error {
		if len(event.Output) > 0 {
			crash = event
		}
		fmt.Fprintln(&d.out, " ", ui.Event(d.term, event, time.DateTime))
		return nil
	})
	if err != nil {
		return err
	}
	if crash != nil {
		d.heading("Stderr before the crash at %s", time.UnixMilli(crash.Time).Format(time.DateTime))
		d.out.WriteString(ui.Quote(d.term, crash.Output))
		return nil
	}
	logs, err := daemon.Logs(ctx, &pb.LogsRequest{Targets: targets, Lines: describeLast, OnlyErr: true})
	if err != nil {
		return err
	}
	return client.Each(logs, func(batch *pb.LogBatch) error {
		if len(batch.Text) > 0 {
			d.heading("Last lines of %s", batch.Path)
			d.out.WriteString(ui.Quote(d.term, slices.Collect(bytes.Lines(batch.Text))))
		}
		return nil
	})
}
