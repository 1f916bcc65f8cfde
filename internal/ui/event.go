package ui

import (
	"strconv"
	"time"

	pb "github.com/pmgo/pmgo/proto"
)

// Event is one line: when, which instance, what happened and why.
// In a reload two processes have one id, and only the pid tells them apart.
func Event(term Terminal, event *pb.Event, timeLayout string) string {
	who := Clean(event.App)
	if event.Id >= 0 {
		who += ":" + strconv.Itoa(int(event.Id))
	}
	line := term.Paint(Faint, time.UnixMilli(event.Time).Format(timeLayout)) + "  " +
		term.Paint(eventStyle(event), Fit(event.Kind, len("errored"))) + "  " +
		term.Paint(Bold, who) + "  " + Clean(event.Text)
	if event.Reason != "" {
		line += term.Paint(Faint, " ["+event.Reason+"]")
	}
	if event.Pid > 0 {
		line += term.Paint(Faint, " pid "+strconv.Itoa(int(event.Pid)))
	}
	return line
}

func eventStyle(event *pb.Event) Style {
	switch event.Kind {
	case "online":
		return Green
	case "errored":
		return Alarm
	case "notice":
		return Yellow
	case "exit":
		if Failure(event.Exit) {
			return Red
		}
	}
	return Plain
}

// Failure reports whether a process crashed, or had to be replaced or killed.
func Failure(exit *pb.Exit) bool {
	switch exit.GetReason() {
	case "signal", "memory", "health", "blocked":
		return true
	case "exit":
		return exit.Code != 0
	}
	return exit.GetForced()
}

// Exit says how a process ended.
func Exit(exit *pb.Exit) string {
	text := "code " + strconv.Itoa(int(exit.Code))
	if exit.Signal != "" {
		text = exit.Signal
	} else if exit.Code < 0 {
		text = "status unknown"
	}
	if exit.Forced {
		text += " after kill_timeout"
	}
	return text
}

// Metric is a custom metric's value with its unit.
func Metric(metric *pb.Metric) string {
	value := metric.Value
	if text, err := strconv.Unquote(value); err == nil {
		value = text
	}
	if metric.Unit != "" {
		value += " " + metric.Unit
	}
	return Clean(value)
}
