package ui

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	pb "github.com/pmgo/pmgo/proto"
)

const (
	// slowLoopMs is the p99 from which it is drawn as a warning.
	slowLoopMs = 50
	// stallMs is the length from which one stall matters, though a p99 hides it.
	stallMs = 250
)

// Status is an instance's state, with a failing health check taking the place
// of "online".
func Status(in *pb.Instance) Cell {
	switch {
	case in.Status == "online" && in.Health == "failing":
		return Cell{"unhealthy", Alarm}
	case in.Status == "online":
		return Cell{in.Status, Green}
	case in.Status == "errored":
		return Cell{in.Status, Alarm}
	case in.Status == "stopped":
		return Cell{in.Status, Faint}
	}
	return Cell{in.Status, Yellow}
}

// Loop is how long the loop has been stuck, or else the length of a recent
// stall, or else the p99 of its delay.
func Loop(loop *pb.Loop) Cell {
	switch {
	case loop == nil:
		return Cell{None, Faint}
	case loop.BlockedMs >= 1000:
		return Cell{"blocked " + Span(time.Duration(loop.BlockedMs)*time.Millisecond), Alarm}
	case loop.BlockedMs > 0:
		return Cell{"blocked <1s", Alarm}
	case loop.MaxMs >= stallMs:
		return Cell{"max " + Millis(loop.MaxMs), Red}
	case loop.P99Ms >= slowLoopMs:
		return Cell{Millis(loop.P99Ms), Yellow}
	}
	return Cell{Text: Millis(loop.P99Ms)}
}

// Restarts stands out while an instance keeps crashing.
func Restarts(in *pb.Instance) Cell {
	cell := Cell{Text: strconv.Itoa(int(in.Restarts))}
	if in.UnstableRestarts > 0 {
		cell.Style = Yellow
	}
	return cell
}

// Mode is PM2's name for how an instance runs.
func Mode(in *pb.Instance) string {
	if in.Cluster {
		return "cluster"
	}
	return "fork"
}

// Uptime is how long the process has run at the time now, in Unix milliseconds.
func Uptime(in *pb.Instance, now int64) Cell {
	return WhileRunning(in, Span(time.Duration(now-in.StartedAt)*time.Millisecond))
}

// WhileRunning shows a figure that means nothing without a process.
func WhileRunning(in *pb.Instance, text string) Cell {
	if in.Pid == 0 {
		return Cell{None, Faint}
	}
	return Cell{Text: text}
}

// List is the table of `pmgo list`.
func List(instances []*pb.Instance, now int64) *Table {
	table := &Table{Rows: make([][]Cell, len(instances)), Columns: []Column{
		{Title: "id", Right: true},
		{Title: "name", Min: 8},
		{Title: "namespace", Spare: 4},
		{Title: "mode", Spare: 3},
		{Title: "pid", Right: true, Spare: 1},
		{Title: "status", Min: 7},
		{Title: "uptime", Right: true},
		{Title: "↺", Right: true},
		{Title: "cpu", Right: true},
		{Title: "memory", Right: true},
		{Title: "loop", Right: true},
		{Title: "listening", Spare: 2},
		{Title: "watch", Spare: 5},
	}}
	for i, in := range instances {
		var namespace, watch string
		if in.Namespace != "default" {
			namespace = Clean(in.Namespace)
		}
		if in.Watching {
			watch = "on"
		}
		table.Rows[i] = []Cell{
			{strconv.Itoa(int(in.Id)), Cyan},
			{Clean(in.Name), Bold},
			{Text: namespace},
			{Text: Mode(in)},
			WhileRunning(in, strconv.Itoa(int(in.Pid))),
			Status(in),
			Uptime(in, now),
			Restarts(in),
			WhileRunning(in, Percent(in.CpuPercent)),
			WhileRunning(in, Bytes(in.MemoryBytes)),
			Loop(in.Loop),
			{Text: Truncate(Clean(strings.Join(in.Addresses, " ")), 32)},
			{Text: watch},
		}
	}
	return table
}

// Order compares instances by a field, under its name in `pmgo list` or in
// PM2. It returns nil for an unknown field.
func Order(field string) func(a, b *pb.Instance) int {
	switch field {
	case "id", "pm_id":
		return by((*pb.Instance).GetId)
	case "name":
		return by((*pb.Instance).GetName)
	case "namespace":
		return by((*pb.Instance).GetNamespace)
	case "pid":
		return by((*pb.Instance).GetPid)
	case "status":
		return by((*pb.Instance).GetStatus)
	case "restarts":
		return by((*pb.Instance).GetRestarts)
	case "cpu":
		return by((*pb.Instance).GetCpuPercent)
	case "memory", "mem":
		return by((*pb.Instance).GetMemoryBytes)
	case "loop":
		return by(LoopMs)
	case "uptime":
		return by(func(in *pb.Instance) int64 {
			if in.Pid == 0 {
				return -1 << 63
			}
			return -in.StartedAt
		})
	}
	return nil
}

func by[T cmp.Ordered](key func(*pb.Instance) T) func(a, b *pb.Instance) int {
	return func(a, b *pb.Instance) int { return cmp.Compare(key(a), key(b)) }
}

// LoopMs is the figure behind Loop, and negative when there is no report.
func LoopMs(in *pb.Instance) float64 {
	switch {
	case in.Loop == nil:
		return -1
	case in.Loop.BlockedMs > 0:
		return in.Loop.BlockedMs
	case in.Loop.MaxMs >= stallMs:
		return in.Loop.MaxMs
	}
	return in.Loop.P99Ms
}
