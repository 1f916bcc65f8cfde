package jlist

import (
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
	return render(out, snapshot, open, ","+margin, end, func(text *bytes.Buffer, element []byte) {
		p := printer{out: text, rest: string(element)}
		p.value(margin, 0)
	})
}

// printer respells valid, compact JSON in one pass.
type printer struct {
	out  *bytes.Buffer
	rest string
}

// value prints the next value, whose line starts with margin and a key.
func (p *printer) value(margin string, keyWidth int) {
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
	if p.endsWithin(breakAt - len(margin) - keyWidth) {
		inner, outer = " ", " "
	}
	if p.rest[0] == '}' || p.rest[0] == ']' {
		p.out.WriteString(p.next())
		return
	}
	for {
		p.out.WriteString(inner)
		width := 0
		if token == "{" {
			width = p.key()
		}
		p.value(inner, width)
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

// endsWithin reports whether the open object or array closes within a width.
func (p printer) endsWithin(width int) bool {
	for depth := 1; depth > 0 && width >= 0; {
		token := p.next()
		width -= len(token)
		switch token {
		case "{", "[":
			depth++
		case "}", "]":
			depth--
		}
	}
	return width >= 0
}

func (p *printer) next() string {
	n := 1
	switch p.rest[0] {
	case '{', '}', '[', ']', ',', ':':
	case '"':
		for ; p.rest[n] != '"'; n++ {
			if p.rest[n] == '\\' {
				n++
			}
		}
		n++
	default:
		n = strings.IndexAny(p.rest, ",]}")
	}
	token := p.rest[:n]
	p.rest = p.rest[n:]
	return token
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
