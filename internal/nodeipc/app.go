package nodeipc

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/pmgo/pmgo/internal/wire"
)

// These keep a channel's record within what the vault takes.
const (
	maxActions    = 64
	maxActionName = 128
)

// action is the data of axm:action and axm:reply, as @pm2/io and tx2 send it.
type action struct {
	Name   string          `json:"action_name"`
	Return json.RawMessage `json:"return"`
}

// Trigger runs an action that the app has announced. Its Reply has no ID.
func (c *Channel) Trigger(name, param string) error {
	if param == "" {
		return c.Send(name)
	}
	return c.Send(map[string]string{"msg": name, "opts": param})
}

// fromApp translates what the app gave to process.send.
func (c *Channel) fromApp(line []byte) {
	var text string
	if json.Unmarshal(line, &text) == nil && text == "ready" {
		c.config.Receive(wire.Message{Type: wire.Ready})
		return
	}
	var m struct {
		Type string          `json:"type"`
		Data json.RawMessage `json:"data"`
	}
	if json.Unmarshal(line, &m) != nil {
		return
	}
	var a action
	switch m.Type {
	case "axm:monitor":
		var metrics map[string]wire.Metric
		// One odd metric must not hide the others, which are read all the same.
		_ = json.Unmarshal(m.Data, &metrics)
		maps.DeleteFunc(metrics, func(_ string, m wire.Metric) bool { return m.Value == nil })
		if len(metrics) > 0 {
			c.config.Receive(wire.Message{Type: wire.Metrics, Metrics: metrics})
		}
	case "axm:action":
		if json.Unmarshal(m.Data, &a) == nil {
			c.addAction(a.Name)
		}
	case "axm:reply":
		if json.Unmarshal(m.Data, &a) == nil {
			c.config.Receive(wire.Message{Type: wire.Reply, Name: a.Name, Value: a.Return})
		}
	}
}

func (c *Channel) addAction(name string) {
	if name == "" || len(name) > maxActionName || len(c.record.Actions) == maxActions || slices.Contains(c.record.Actions, name) {
		return
	}
	c.record.Actions = append(c.record.Actions, name)
	c.save()
	c.config.Receive(wire.Message{Type: wire.Action, Name: name})
}

func (c *Channel) replayActions() {
	for _, name := range c.record.Actions {
		c.config.Receive(wire.Message{Type: wire.Action, Name: name})
	}
}
