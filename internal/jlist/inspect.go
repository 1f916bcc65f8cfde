package jlist

import (
	"bufio"
	"bytes"
	"io"
	"strings"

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
		p := printer{out: bytes.NewBuffer(out.AvailableBuffer()), tokens: tokens(element)}
		p.print(margin, 0)
		_, _ = out.Write(p.out.Bytes())
	})
}

// printer respells valid, compact JSON in one pass.
type printer struct {
	out *bytes.Buffer
	tokens
}

// print writes the next value, whose line starts with margin and a key.
func (p *printer) print(margin string, keyWidth int) {
	token := p.next()
	if token[0] == '"' {
		p.quoted(token)
		return
	}
	p.out.WriteString(token)
	if token != "{" && token != "[" {
		return
	}
	inner, outer := margin+"  ", margin
	if p.closesWithin(breakAt - len(margin) - keyWidth) {
		inner, outer = " ", " "
	}
	if p.tokens[0] == '}' || p.tokens[0] == ']' {
		p.out.WriteString(p.next())
		return
	}
	for {
		p.out.WriteString(inner)
		width := 0
		if token == "{" {
			width = p.key()
		}
		p.print(inner, width)
		end := p.next()
		if end != "," {
			p.out.WriteString(outer)
			p.out.WriteString(end)
			return
		}
		p.out.WriteByte(',')
	}
}

func (p *printer) key() int {
	token := p.next()
	p.next() // the colon
	if name := token[1 : len(token)-1]; identifier(name) {
		p.out.WriteString(name)
	} else {
		p.quoted(token)
	}
	p.out.WriteString(": ")
	return len(token)
}

// quoted swaps double quotes for single ones. JSON's escapes are JavaScript's too.
func (p *printer) quoted(token string) {
	text := token[1 : len(token)-1]
	if strings.Contains(text, "'") {
		p.out.WriteString(token)
		return
	}
	p.out.WriteByte('\'')
	p.out.WriteString(strings.ReplaceAll(text, `\"`, `"`))
	p.out.WriteByte('\'')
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
