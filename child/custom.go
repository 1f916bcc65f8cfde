package child

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/pmgo/pmgo/internal/wire"
)

type metric struct {
	unit string
	read func() any
}

// Metric shows a value of the app's own in pmgo describe, monit and metrics.
// The unit may be empty. Read returns a number, a string or a boolean. It is
// called twice a second, on the loop if the app has one, so keep it quick.
func (a *App) Metric(name, unit string, read func() any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.metrics[name] = metric{unit, read}
}

func (a *App) reportMetrics() {
	a.mu.Lock()
	metrics := maps.Clone(a.metrics)
	a.mu.Unlock()
	values := map[string]wire.Metric{}
	for name, m := range metrics {
		// A value that JSON cannot hold, such as the NaN of an empty average, is no reading.
		if value, err := json.Marshal(m.read()); err == nil {
			values[name] = wire.Metric{Value: value, Unit: m.unit}
		}
	}
	if len(values) > 0 {
		a.link.declare("", wire.Message{Type: wire.Metrics, Metrics: values})
	}
}

// An Action answers "pmgo trigger APP NAME [PARAM]" with a value that can be
// JSON, or with an error.
type Action func(ctx context.Context, param string) (any, error)

// Action lets pmgo trigger run fn. It runs on a goroutine of its own, so it
// works while the loop is stuck; Loop.Call reaches the loop's state. A
// panic in it is reported as its error.
func (a *App) Action(name string, fn Action) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.actions[name] = fn
	a.link.declare(name, wire.Message{Type: wire.Action, Name: name})
}

func (a *App) trigger(m wire.Message) {
	reply := wire.Message{Type: wire.Reply, ID: m.ID, Name: m.Name}
	var err error
	if reply.Value, err = a.perform(m.Name, m.Param); err != nil {
		reply.Error = err.Error()
	}
	a.link.send(reply)
}

func (a *App) perform(name, param string) (result json.RawMessage, err error) {
	a.mu.Lock()
	fn := a.actions[name]
	a.mu.Unlock()
	if fn == nil {
		return nil, fmt.Errorf("cannot run %q: the app has no such action", name)
	}
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	value, err := fn(a.ctx, param)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
