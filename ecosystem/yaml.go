package ecosystem

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxAliasBytes bounds what a file's aliases add when they are written out.
const maxAliasBytes = 32 << 20

func parseYAML(text string) (*node, error) {
	root := &node{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, explainYAML(err, text)
		}
		converter := yamlConverter{anchors: map[*yaml.Node]measured{}}
		value, err := converter.convert(document.Content[0])
		switch {
		case err != nil:
			return nil, err
		case value.kind == nullKind:
		case root.kind != nullKind:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; put all apps under one apps key", document.Line)
		default:
			root = value.node
		}
	}
}

func explainYAML(err error, text string) error {
	next := "check the indentation (spaces, not tabs), and quote a value that starts with * @ or %"
	if before, _, found := strings.Cut(text, "\u00a0"); found {
		next = fmt.Sprintf("line %d has a no-break space, as text copied from a web page does; type a plain one", 1+strings.Count(before, "\n"))
	}
	if at, ok := errors.AsType[*yaml.LoadError](err); ok && at.Mark.Line > 0 {
		cause := at.Message
		// An open quote or bracket is noticed only where the file ends.
		if began := at.ContextMark.Line; began > 0 && began != at.Mark.Line {
			cause += fmt.Sprintf(" %s from line %d", at.ContextMsg, began)
		}
		return fmt.Errorf("line %d: %s; %s", at.Mark.Line, cause, next)
	}
	return fmt.Errorf("%w; %s", err, next)
}

// yamlConverter shares an anchor's node among its aliases and only counts what
// they would expand to, so an alias bomb costs no more than its text.
type yamlConverter struct {
	anchors map[*yaml.Node]measured
	aliased int
}

type measured struct {
	*node
	bytes, depth int
}

func (c *yamlConverter) convert(from *yaml.Node) (measured, error) {
	if from.Kind == yaml.AliasNode {
		return c.alias(from)
	}
	const overhead = 16
	to := measured{node: &node{}, bytes: overhead + len(from.Value)}
	children := make([]*node, len(from.Content))
	for i, content := range from.Content {
		child, err := c.convert(content)
		if err != nil {
			return to, err
		}
		children[i], to.bytes, to.depth = child.node, to.bytes+child.bytes, max(to.depth, child.depth+1)
	}
	var err error
	switch {
	case to.depth > maxDepth:
		err = fmt.Errorf("line %d: values nest more than %d deep", from.Line, maxDepth)
	case from.Kind == yaml.SequenceNode:
		to.kind, to.items = listKind, children
	case from.Kind == yaml.MappingNode:
		to.kind = mapKind
		to.fields, err = yamlFields(from, children)
	default:
		to.node, err = yamlScalar(from)
	}
	if from.Anchor != "" {
		c.anchors[from] = to
	}
	return to, err
}

func (c *yamlConverter) alias(from *yaml.Node) (measured, error) {
	target, complete := c.anchors[from.Alias]
	if !complete {
		return target, fmt.Errorf("line %d: alias *%s is inside its own anchor", from.Line, from.Value)
	}
	if c.aliased += target.bytes; c.aliased > maxAliasBytes {
		return target, fmt.Errorf("line %d: its aliases expand past the limit of 32 MB; nest fewer of them", from.Line)
	}
	return target, nil
}

// yamlScalar keeps numbers as written: a version 1.10 or a code 007 in env
// must reach the app unchanged.
func yamlScalar(from *yaml.Node) (*node, error) {
	switch tag := from.ShortTag(); {
	case tag == "!!null" && from.Value == "":
		return &node{}, nil
	case tag == "!!null":
		return &node{text: "null"}, nil
	case tag == "!!bool":
		return &node{kind: boolKind, text: strings.ToLower(from.Value)}, nil
	case tag == "!!int" || tag == "!!float":
		return &node{kind: numberKind, text: from.Value}, nil
	case !strings.HasPrefix(tag, "!!"):
		return nil, fmt.Errorf("line %d: YAML reads a leading ! as a tag; put the value in quotes", from.Line)
	}
	return textNode(from.Value), nil
}

// yamlFields pairs names with values, and lets "<<" add those that are absent.
func yamlFields(from *yaml.Node, children []*node) ([]field, error) {
	var fields, inherited []field
	present := map[string]bool{}
	for i := 0; i < len(children); i += 2 {
		name, value, line := children[i], children[i+1], from.Content[i].Line
		switch {
		case from.Content[i].ShortTag() == "!!merge":
			for _, source := range value.list() {
				if source.kind != mapKind {
					return nil, fmt.Errorf("line %d: << merges only maps", line)
				}
				inherited = append(inherited, source.fields...)
			}
		case !name.scalar():
			return nil, fmt.Errorf("line %d: a key is not text; put a value that starts with { in quotes", line)
		default:
			present[name.text] = true
			fields = append(fields, field{name: name.text, value: value, line: line, anchor: from.Content[i+1].Anchor != ""})
		}
	}
	var merged []field
	for _, f := range inherited {
		if !present[f.name] {
			present[f.name] = true
			merged = append(merged, f)
		}
	}
	return append(merged, fields...), nil
}
