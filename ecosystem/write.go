package ecosystem

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/pmgo/pmgo/app"
)

// WriteYAML writes a config file that loads as these apps. It leaves out the
// defaults, and the shell's variables.
func WriteYAML(w io.Writer, specs []*app.Spec) error {
	keys := appKeys()
	apps := make([]*yaml.Node, len(specs))
	for i, spec := range specs {
		apps[i] = yamlMap(keys, newEntry(spec))
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(map[string]any{"apps": apps}); err != nil {
		return fmt.Errorf("cannot write the config file: %w", err)
	}
	return encoder.Close()
}

func yamlMap(keys []*key, source any) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, k := range keys {
		field := k.in(source)
		empty := (field.Kind() == reflect.Slice || field.Kind() == reflect.Map) && field.Len() == 0
		if !empty && !reflect.DeepEqual(field.Interface(), k.initial.Interface()) {
			mapping.Content = append(mapping.Content, yamlText(k.name), k.yaml(field.Interface()))
		}
	}
	return mapping
}

func (k *key) yaml(value any) *yaml.Node {
	switch v := value.(type) {
	case *app.HealthCheck:
		return yamlMap(healthKeys(), v)
	case map[string]string:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			mapping.Content = append(mapping.Content, yamlText(name), yamlText(v[name]))
		}
		return mapping
	case []string:
		if k.form == "watch" && slices.Equal(v, []string{"."}) {
			return k.yaml(true)
		}
	case fmt.Stringer, app.Instances:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	switch field := reflect.Indirect(reflect.ValueOf(value)); field.Kind() {
	case reflect.String:
		return yamlText(field.String())
	case reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range field.Seq2() {
			list.Content = append(list.Content, k.yaml(item.Interface()))
		}
		return list
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(field)}
	}
}

// yamlText avoids block scalars, which do not keep every text's leading space,
// and quotes what would read as a merge.
func yamlText(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
