// Package wire holds the messages between an app and the daemon: one JSON
// object a line, on the Unix socket that SocketVar names.
package wire

import (
	"encoding/json"
	"time"
)

// Environment variables that the daemon sets for an app.
const (
	SocketVar = "PMGO_AGENT_SOCKET"
	// TraceVar is "1" when the app should write the stack of a blocked loop
	// to its stderr.
	TraceVar = "PMGO_TRACE_BLOCKED"
	// HoldVar is a JSON list of addresses on which the app should accept
	// nothing until Admit, or until it loses the daemon.
	HoldVar = "PMGO_HOLD"
)

// BeatInterval is how often a turning loop reports. Apps beat on multiples of
// it by the wall clock, so that the daemon wakes once for all of them.
const BeatInterval = 500 * time.Millisecond

// Type says what a Message means. Both sides skip types they do not know.
type Type string

// From the app. After a reconnect it repeats Hello, Listening, Ready, Action
// and StopSignal, so each of them can safely come twice.
const (
	Hello      Type = "hello"       // Runtime, Version, and SaysReady if Ready will follow; always first
	Listen     Type = "listen"      // ID, Network, Address; answered by Socket
	Listening  Type = "listening"   // Address, and Drains if it obeys Drain
	Ready      Type = "ready"       // what wait_ready waits for
	Beat       Type = "beat"        // Loop, HeapBytes, Connections; sent by the loop itself
	StopSignal Type = "stop_signal" // Name of the signal that the app handles
	Metrics    Type = "metrics"     // Metrics, merged into those sent before
	Action     Type = "action"      // Name of an action that Trigger can run
	Reply      Type = "reply"       // ID, Name, and Value or Error
	Drained    Type = "drained"     // the drain has ended
)

// From the daemon.
const (
	// Socket carries the ID of its Listen and a descriptor, or Error and
	// Errno. With neither, the app is not sharing and listens by itself.
	Socket  Type = "socket"
	Drain   Type = "drain"   // TimeoutMS, IdleMS; answered by Drained each time
	Trigger Type = "trigger" // ID, Name, Param; answered by Reply
	Admit   Type = "admit"   // ends the hold of HoldVar
)

// Message is one line. The Type constants say which fields count.
type Message struct {
	Type Type   `json:"type"`
	ID   uint64 `json:"id,omitempty"`
	Name string `json:"name,omitempty"`

	Runtime   string `json:"runtime,omitempty"`
	Version   string `json:"version,omitempty"`
	SaysReady bool   `json:"says_ready,omitempty"`

	// Network and Address are spelt as for net.Listen.
	Network string `json:"network,omitempty"`
	Address string `json:"address,omitempty"`
	Drains  bool   `json:"drains,omitempty"`

	// TimeoutMS bounds a drain. IdleMS is how long a connection may stay
	// quiet during one before it is closed.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
	IdleMS    int64 `json:"idle_ms,omitempty"`

	Loop        *Loop             `json:"loop,omitempty"`
	HeapBytes   uint64            `json:"heap_bytes,omitempty"`
	Connections int               `json:"connections,omitempty"`
	Metrics     map[string]Metric `json:"metrics,omitempty"`

	Param string          `json:"param,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Error string          `json:"error,omitempty"`
	Errno int             `json:"errno,omitempty"`
}

// Loop sums up an event loop's delay over the last ten seconds or so.
type Loop struct {
	P50 float64 `json:"p50_ms"`
	P99 float64 `json:"p99_ms"`
	Max float64 `json:"max_ms"`
	// Utilization is the busy share of the time, from 0 to 1.
	Utilization float64 `json:"utilization"`
}

// Metric is a custom value: a number, a string or a boolean.
type Metric struct {
	Value json.RawMessage `json:"value"`
	Unit  string          `json:"unit,omitempty"`
}
