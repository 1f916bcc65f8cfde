package worker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pmgo/pmgo/internal/wire"
)

// A call is an action that is being waited for.
type call struct {
	id     uint64
	action string
	reply  *wire.Message
}

// ErrNoAction means that the worker does not offer the action.
var ErrNoAction = errors.New("it has no such action")

// Trigger runs a custom action, and returns its JSON reply.
func (w *Worker) Trigger(ctx context.Context, action, param string) (json.RawMessage, error) {
	w.mu.Lock()
	l, offered := w.actions[action]
	w.lastCall++
	c := &call{id: w.lastCall, action: action}
	w.calls = append(w.calls, c)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.calls = slices.DeleteFunc(w.calls, func(other *call) bool { return other == c })
	}()

	err := ErrNoAction
	if l != nil {
		err = l.send(wire.Message{Type: wire.Trigger, ID: c.id, Name: action, Param: param})
	} else if offered {
		err = w.channel.Trigger(action, param)
	}
	if err == nil {
		err = w.until(ctx, func() bool { return c.reply != nil })
	}
	if err != nil {
		return nil, err
	}
	if c.reply.Error != "" {
		return nil, errors.New(c.reply.Error)
	}
	return c.reply.Value, nil
}

// hearReply gives a reply without an id to the oldest call of that action.
func (w *Worker) hearReply(m wire.Message) {
	for _, c := range w.calls {
		if c.reply == nil && (m.ID == c.id || m.ID == 0 && m.Name == c.action) {
			c.reply = &m
			return
		}
	}
}
