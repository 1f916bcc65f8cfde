package ecosystem

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// parseLiteral reads JSON as people write it, which is a JavaScript literal:
// with comments, trailing commas, bare keys and any quotes. It may stand after
// "module.exports =" or "export default". Most config files are no more than
// that, and so load without the cost of starting Node.
func parseLiteral(text string) (*node, error) {
	p := &literalParser{rest: text, line: 1}
	_ = p.take("'use strict'") || p.take(`"use strict"`)
	p.take(";")
	if p.take("module.exports") && !p.take("=") || p.take("export ") && !p.take("default") {
		return nil, p.expected("an export")
	}
	if p.skip(); p.rest == "" {
		return &node{}, nil
	}
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.take(";")
	if p.skip(); p.rest != "" {
		return nil, p.expected("the end of the file")
	}
	return root, nil
}

type literalParser struct {
	rest string
	// line is zero when lines would mean nothing to the user.
	line int
}

func (p *literalParser) advance(n int) {
	if p.line > 0 {
		p.line += strings.Count(p.rest[:n], "\n")
	}
	p.rest = p.rest[n:]
}

// skip passes over space and comments.
func (p *literalParser) skip() {
	for {
		p.advance(len(p.rest) - len(strings.TrimLeftFunc(p.rest, unicode.IsSpace)))
		switch {
		case strings.HasPrefix(p.rest, "//"):
			p.advance(p.span(func(r rune) bool { return !strings.ContainsRune("\n\r\u2028\u2029", r) }))
		case strings.HasPrefix(p.rest, "/*") && strings.Contains(p.rest[2:], "*/"):
			p.advance(strings.Index(p.rest[2:], "*/") + 4)
		default:
			return
		}
	}
}

// span measures the run of such characters that comes next.
func (p *literalParser) span(in func(rune) bool) int {
	return len(p.rest) - len(strings.TrimLeftFunc(p.rest, in))
}

func (p *literalParser) take(token string) bool {
	p.skip()
	var found bool
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// expected quotes a single character, since what follows may be a secret.
func (p *literalParser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("line %d: expected %s, but the file ends", p.line, what)
	}
	return fmt.Errorf("line %d: expected %s, found %.1q", p.line, what, p.rest)
}

func (p *literalParser) value(depth int) (*node, error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("line %d: values nest more than %d deep", p.line, maxDepth)
	case p.take("["):
		n := &node{kind: listKind}
		return n, p.members("]", func() error {
			item, err := p.value(depth + 1)
			n.items = append(n.items, item)
			return err
		})
	case p.take("{"):
		n := &node{kind: mapKind}
		return n, p.members("}", func() error {
			f, err := p.field(depth + 1)
			n.fields = append(n.fields, f)
			return err
		})
	case p.atQuote():
		text, err := p.quoted()
		return textNode(text), err
	}
	word := p.rest[:p.span(func(r rune) bool { return wordCharacter(r) || strings.ContainsRune("+-.", r) })]
	n := wordNode(word)
	if n == nil {
		return nil, p.expected("a value (text needs quotes)")
	}
	p.advance(len(word))
	return n, nil
}

func (p *literalParser) members(end string, member func() error) error {
	for !p.take(end) {
		if err := member(); err != nil {
			return err
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, end) {
			return p.expected(`"," or "` + end + `"`)
		}
	}
	return nil
}

func (p *literalParser) field(depth int) (f field, err error) {
	f.line = p.line
	if p.atQuote() {
		f.name, err = p.quoted()
	} else if f.name = p.rest[:p.span(wordCharacter)]; f.name == "" {
		err = p.expected("a key")
	} else {
		p.advance(len(f.name))
	}
	if err != nil {
		return f, err
	}
	if !p.take(":") {
		return f, p.expected(`":"`)
	}
	f.value, err = p.value(depth)
	return f, err
}

func wordCharacter(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$'
}

// wordNode reads a keyword or a decimal number, and gives nil for anything else.
func wordNode(word string) *node {
	switch word {
	case "null":
		return &node{text: word}
	case "true", "false":
		return &node{kind: boolKind, text: word}
	}
	digits := strings.TrimPrefix(word, "-")
	number, err := strconv.ParseFloat(word, 64)
	octal := len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
	if err != nil || octal || strings.Trim(digits, "0123456789_.eE+-") != "" {
		return nil
	}
	// A plain integer keeps its digits, which a long id would lose as a float.
	if strings.Trim(digits, "0123456789") != "" {
		word = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return &node{kind: numberKind, text: word}
}

func (p *literalParser) atQuote() bool {
	return p.rest != "" && strings.IndexByte("\"'`", p.rest[0]) >= 0
}

func (p *literalParser) quoted() (string, error) {
	mark := p.rest[:1]
	p.advance(1)
	var text strings.Builder
	for {
		plain := strings.IndexAny(p.rest, "\"'`$\\\r\n")
		if plain < 0 {
			plain = len(p.rest)
		}
		text.WriteString(p.rest[:plain])
		p.advance(plain)
		switch {
		case p.rest == "", p.rest[0] == '\r', p.rest[0] == '\n', mark == "`" && strings.HasPrefix(p.rest, "${"):
			return "", p.expected("a closing " + mark)
		case p.rest[:1] == mark:
			p.advance(1)
			return text.String(), nil
		case p.rest[0] == '\\':
			if !p.escape(&text) {
				return "", fmt.Errorf(`line %d: unknown escape; write a backslash as \\`, p.line)
			}
		default:
			text.WriteByte(p.rest[0])
			p.advance(1)
		}
	}
}

// escape reads the escapes that JSON and Go share with JavaScript.
func (p *literalParser) escape(text *strings.Builder) bool {
	if len(p.rest) < 2 {
		return false
	}
	switch c := p.rest[1]; {
	case strings.IndexByte("\"'`/$", c) >= 0:
		text.WriteByte(c)
		p.advance(2)
	case c == 'u':
		var units []uint16
		for len(p.rest) >= 6 && strings.HasPrefix(p.rest, `\u`) {
			unit, err := strconv.ParseUint(p.rest[2:6], 16, 16)
			if err != nil {
				return false
			}
			units = append(units, uint16(unit))
			p.advance(6)
		}
		text.WriteString(string(utf16.Decode(units)))
		return len(units) > 0
	default:
		r, _, rest, err := strconv.UnquoteChar(p.rest, 0)
		if err != nil || strings.IndexByte(`\bfnrtvx`, c) < 0 {
			return false
		}
		text.WriteRune(r)
		p.rest = rest
	}
	return true
}
