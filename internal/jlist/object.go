package jlist

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// raw is JSON already.
type raw string

// object builds JSON a field at a time, as PM2's has keys of the app's choosing
// among the fixed ones.
type object struct {
	bytes.Buffer
	err error
	// taken holds the keys since the last open. The first to use one wins.
	taken map[string]bool
}

func (o *object) open() {
	clear(o.taken)
	o.WriteByte('{')
}

func (o *object) comma() {
	if o.Bytes()[o.Len()-1] != '{' {
		o.WriteByte(',')
	}
}

func (o *object) key(name string) {
	o.taken[name] = true
	o.comma()
	o.text(name)
	o.WriteByte(':')
}

func (o *object) field(name string, value any) {
	if o.taken[name] {
		return
	}
	o.key(name)
	switch v := value.(type) {
	case raw:
		o.WriteString(string(v))
	case string:
		o.text(v)
	case uint32:
		o.Write(strconv.AppendUint(o.AvailableBuffer(), uint64(v), 10))
	default:
		o.encode(value)
	}
}

func (o *object) text(text string) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			o.encode(text)
			return
		}
	}
	o.WriteByte('"')
	o.WriteString(text)
	o.WriteByte('"')
}

func (o *object) encode(value any) {
	encoder := json.NewEncoder(&o.Buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		o.err = err
		return
	}
	o.Truncate(o.Len() - 1) // Encode's newline
}
