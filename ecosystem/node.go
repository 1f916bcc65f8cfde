package ecosystem

import (
	"encoding/json"
	"fmt"
	"strings"
)

// maxDepth bounds nesting, and with it the recursion of all that walks a node.
const maxDepth = 100

type kind uint8

const (
	nullKind kind = iota
	boolKind
	numberKind
	textKind
	listKind
	mapKind
)

// node is a value from any source: YAML, JSON, JavaScript or a flag. A scalar
// keeps its text, and the key that it lands in decides what that means.
type node struct {
	kind   kind
	text   string
	items  []*node
	fields []field
}

type field struct {
	name  string
	value *node
	// line is zero where it is unknown.
	line int
	// anchor marks a YAML value that may exist only to be referred to.
	anchor bool
}

func textNode(text string) *node { return &node{kind: textKind, text: text} }

func (n *node) scalar() bool { return n.kind < listKind }

// off reports whether the value is a way to say "none".
func (n *node) off() bool {
	return n.kind == nullKind || n.kind == boolKind && n.text == "false" || n.kind == textKind && n.text == ""
}

// get returns the last value of that name in a map, or else a null.
func (n *node) get(name string) *node {
	found := &node{}
	for _, f := range n.fields {
		if f.name == name {
			found = f.value
		}
	}
	return found
}

// list treats a lone value as a list of one.
func (n *node) list() []*node {
	if n.kind == listKind {
		return n.items
	}
	return []*node{n}
}

// unexpected says what belongs in the value's place.
func (n *node) unexpected(want string) error {
	switch n.kind {
	case listKind:
		return fmt.Errorf("it is a list; write %s", want)
	case mapKind:
		return fmt.Errorf("it is a map; write %s", want)
	}
	return fmt.Errorf("it is %.80q; write %s", n.text, want)
}

// String gives a scalar's text, and a list or a map as JSON.
func (n *node) String() string {
	if n.scalar() {
		return n.text
	}
	var out strings.Builder
	n.writeJSON(&out)
	return out.String()
}

func (n *node) writeJSON(out *strings.Builder) {
	switch {
	case n.kind == listKind:
		out.WriteByte('[')
		for i, item := range n.items {
			out.WriteString(","[:min(i, 1)])
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case n.kind == mapKind:
		out.WriteByte('{')
		for i, f := range n.fields {
			out.WriteString(","[:min(i, 1)] + quote(f.name) + ":")
			f.value.writeJSON(out)
		}
		out.WriteByte('}')
	case n.kind == nullKind:
		out.WriteString("null")
	case n.kind != textKind && json.Valid([]byte(n.text)):
		out.WriteString(n.text)
	default:
		out.WriteString(quote(n.text))
	}
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string encodes.
	return strings.TrimSuffix(out.String(), "\n")
}
