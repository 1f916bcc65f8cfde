package jlist

import (
	"bufio"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	pb "github.com/pmgo/pmgo/proto"
)

// Node breaks a line at about this width.
const breakAt = 76

// Inspect writes what Write does, as Node's util.inspect would show it.
func Inspect(out io.Writer, snapshot *pb.Snapshot) error {
	const margin = "\n  "
	open, end := "["+margin, "\n]\n"
	if len(snapshot.Instances) == 0 {
		open, end = "[", "]\n"
	}
	return render(out, snapshot, open, ","+margin, end, func(out *bufio.Writer, element []byte) {
		printer{out}.print(gjson.ParseBytes(element), margin, 0)
	})
}

// printer respells compact JSON.
type printer struct{ out *bufio.Writer }

// print writes a value, whose line starts with margin and a key.
func (p printer) print(value gjson.Result, margin string, keyWidth int) {
	text := value.Raw
	switch {
	case value.Type == gjson.String:
		p.quoted(text)
		return
	case value.Type != gjson.JSON, text == "{}", text == "[]":
		p.write(text)
		return
	}
	inner, outer := margin+"  ", margin
	if len(margin)+keyWidth+len(text)-1 <= breakAt {
		inner, outer = " ", " "
	}
	mark := text[:1]
	for key, member := range value.ForEach {
		p.write(mark, inner)
		if text[0] == '{' {
			p.key(key)
		}
		p.print(member, inner, len(key.Raw))
		mark = ","
	}
	p.write(outer, text[len(text)-1:])
}

func (p printer) key(key gjson.Result) {
	if identifier(key.Str) {
		p.write(key.Str)
	} else {
		p.quoted(key.Raw)
	}
	p.write(": ")
}

// write leaves any error to the final Flush.
func (p printer) write(texts ...string) {
	for _, text := range texts {
		_, _ = p.out.WriteString(text)
	}
}

// quoted swaps double quotes for single ones. JSON's escapes are JavaScript's too.
func (p printer) quoted(token string) {
	text := token[1 : len(token)-1]
	if strings.Contains(text, "'") {
		p.write(token)
		return
	}
	p.write("'", strings.ReplaceAll(text, `\"`, `"`), "'")
}

func identifier(name string) bool {
	for i, r := range name {
		letter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != ""
}
