package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

const sortFields = "id, name, namespace, pid, status, uptime, restarts, cpu, memory, loop"

type order = func(a, b *pb.Instance) int

func newList(c *cli) *cobra.Command {
	var sort string
	var watch bool
	cmd := &cobra.Command{
		Use:     "list [TARGET...]",
		Aliases: []string{"ls", "l", "ps", "status"},
		Short:   "Show each instance's status, CPU, memory and loop delay",
		Long: `Show each instance's status, uptime, restarts (↺), CPU, memory and loop delay.

CPU and memory cover the whole process tree, and 100% is one core. The loop
column is the p99 of the event loop's delay, "blocked 3s" while the loop is
stuck, "max 3.2s" for some ten seconds afterwards, and a dash for a program
that does not report. A wider terminal gets more columns.`,
		Example:           "  pmgo list --sort memory:desc",
		ValidArgsFunction: c.completeTargets,
		RunE: func(cmd *cobra.Command, targets []string) error {
			by, err := parseOrder(sort)
			if err != nil {
				return err
			}
			request := &pb.ListRequest{Targets: withoutAll(targets)}
			if watch {
				return c.watchList(cmd.Context(), request, by)
			}
			snapshot, err := c.snapshot(cmd.Context(), request)
			if err != nil {
				return err
			}
			return c.showList(snapshot, by)
		},
	}
	cmd.Flags().StringVar(&sort, "sort", "name", "order by `FIELD[:desc]`: "+sortFields)
	_ = cmd.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(strings.Split(sortFields, ", "), cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().BoolVar(&watch, "watch", false, "keep the list up to date until interrupted")
	return cmd
}

// withoutAll lets a command that only reads take "all" on an empty list.
func withoutAll(targets []string) []string {
	if len(targets) == 1 && targets[0] == "all" {
		return nil
	}
	return targets
}

func parseOrder(sort string) (order, error) {
	field, direction, _ := strings.Cut(strings.ToLower(sort), ":")
	by := ui.Order(field)
	switch {
	case by != nil && direction == "desc":
		return func(a, b *pb.Instance) int { return by(b, a) }, nil
	case by != nil && (direction == "" || direction == "asc"):
		return by, nil
	}
	return nil, fmt.Errorf("cannot sort by %q; use one of %s, and :desc for the largest first", sort, sortFields)
}

// printList ends a change with the table of all apps.
func (c *cli) printList(ctx context.Context, daemon pb.DaemonClient) error {
	if c.silent {
		return nil
	}
	snapshot, err := daemon.List(ctx, &pb.ListRequest{})
	if err != nil {
		return err
	}
	return c.showList(snapshot, ui.Order("name"))
}

func (c *cli) showList(snapshot *pb.Snapshot, by order) error {
	if c.silent {
		return nil
	}
	if snapshot.Time == 0 {
		c.note("No daemon is running. Start an app with `pmgo start SCRIPT`, or the last ones with `pmgo resurrect`.")
		return nil
	}
	if len(snapshot.Instances) == 0 {
		c.note("No apps. Add one with `pmgo start SCRIPT`, or bring back the last list with `pmgo resurrect`.")
		return nil
	}
	_, err := io.WriteString(c.stdout, c.renderList(c.terminal(c.stdout), snapshot, by))
	return err
}

func (c *cli) renderList(term ui.Terminal, snapshot *pb.Snapshot, by order) string {
	slices.SortStableFunc(snapshot.Instances, by)
	table := ui.List(snapshot.Instances, snapshot.Time)
	if !c.mini {
		return table.Render(term)
	}
	var out strings.Builder
	for i, row := range table.Rows {
		fmt.Fprintf(&out, "+--- %s\n", ui.Clean(snapshot.Instances[i].Name))
		for j, cell := range row {
			if cell.Text != "" {
				fmt.Fprintf(&out, "%s : %s\n", strings.Replace(table.Columns[j].Title, "↺", "restarted", 1), cell.Text)
			}
		}
	}
	return out.String()
}

func (c *cli) watchList(ctx context.Context, request *pb.ListRequest, by order) error {
	daemon, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer daemon.Close()
	draw := func(frame string) error {
		if term := c.terminal(c.stdout); term.Live {
			frame = ui.Redraw(term, frame)
		}
		_, err := io.WriteString(c.stdout, frame)
		return err
	}
	return c.keepFollowing(ctx, daemon, func(daemon *client.Client) error {
		stream, err := daemon.Watch(ctx, request)
		if err == nil {
			err = client.Each(stream, func(snapshot *pb.Snapshot) error {
				return draw(c.renderList(c.terminal(c.stdout), snapshot, by) + "\n")
			})
		}
		if err == nil || client.Lost(err) {
			return draw("The daemon has ended; waiting for the next.\n\n")
		}
		return err
	})
}
