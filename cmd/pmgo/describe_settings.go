package main

import (
	"encoding/json"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/ui"
)

// otherSettings yields the keys that differ from their defaults, except those
// that describe has rows of its own for.
func otherSettings(spec *app.Spec) iter.Seq2[string, string] {
	shown := strings.Fields(`name namespace script args exec_interpreter node_args cwd instances exec_mode
		env shell_env out_file error_file log_file pid_file`)
	return func(yield func(key, value string) bool) {
		defaults := reflect.ValueOf(app.New()).Elem()
		for field, value := range reflect.ValueOf(spec).Elem().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains(shown, key) || reflect.DeepEqual(value.Interface(), defaults.FieldByIndex(field.Index).Interface()) {
				continue
			}
			if !yield(key, spell(value.Interface())) {
				return
			}
		}
	}
}

func spell(value any) string {
	switch v := value.(type) {
	case app.Duration:
		return v.Std().String()
	case app.Bytes:
		return ui.Bytes(uint64(v))
	case []string:
		return strings.Join(v, ", ")
	case string:
		return v
	}
	text, _ := json.Marshal(value) // the spec has just been read from JSON
	return strings.Trim(string(text), `"`)
}
