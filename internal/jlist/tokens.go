package jlist

import "strings"

// tokens is the rest of a text of valid, compact JSON, as pmgo itself writes
// it. Walking that is several times quicker than decoding it.
type tokens string

// next takes a mark, a string with its quotes, or another literal.
func (t *tokens) next() string {
	rest, n := string(*t), 1
	switch rest[0] {
	case '{', '}', '[', ']', ',', ':':
	case '"':
		for ; rest[n] != '"'; n++ {
			if rest[n] == '\\' {
				n++
			}
		}
		n++
	default:
		n = strings.IndexAny(rest, ",]}")
	}
	*t = (*t)[n:]
	return rest[:n]
}

// nesting is by how much a token changes the depth.
func nesting(token string) int {
	switch token {
	case "{", "[":
		return 1
	case "}", "]":
		return -1
	}
	return 0
}

// value takes a whole value.
func (t *tokens) value() string {
	from := *t
	for depth := nesting(t.next()); depth > 0; {
		depth += nesting(t.next())
	}
	return string(from[:len(from)-len(*t)])
}

// closesWithin reports whether the open object or array closes within a width.
func (t tokens) closesWithin(width int) bool {
	for depth := 1; depth > 0 && width >= 0; {
		token := t.next()
		width, depth = width-len(token), depth+nesting(token)
	}
	return width >= 0
}
