package app

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const hidden = "(hidden)"

// Diff says, a line for each setting, what would change if next replaced old.
// It shows no value that looks secret, and ignores ShellEnv.
func Diff(old, next *Spec) []string {
	var lines []string
	before, after := reflect.ValueOf(old).Elem(), reflect.ValueOf(next).Elem()
	for i := range before.NumField() {
		from, to := before.Field(i), after.Field(i)
		if empty(from) && empty(to) || reflect.DeepEqual(from.Interface(), to.Interface()) {
			continue
		}
		switch key, _, _ := strings.Cut(before.Type().Field(i).Tag.Get("json"), ","); key {
		case "shell_env":
		case "env":
			lines = append(lines, diffEnv(old.Env, next.Env)...)
		case "env_file_sum":
			if slices.Equal(old.EnvFile, next.EnvFile) {
				lines = append(lines, "env_file: its variables changed")
			}
		default:
			lines = append(lines, fmt.Sprintf("%s: %s → %s", key, show(from), show(to)))
		}
	}
	return lines
}

func empty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func show(v reflect.Value) string {
	if empty(v) && v.Kind() != reflect.Bool {
		return "(none)"
	}
	if value, ok := v.Interface().(fmt.Stringer); ok {
		return value.String()
	}
	text := string(marshal(v.Interface()))
	if secretSetting(text) {
		return hidden
	}
	return text
}

func diffEnv(old, next map[string]string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(names)
	var lines []string
	for _, name := range slices.Compact(names) {
		from, was := old[name]
		to, is := next[name]
		if was == is && from == to {
			continue
		}
		secret := Secret(name, from) || Secret(name, to)
		show := func(value string, set bool) string {
			switch {
			case !set:
				return "(none)"
			case secret:
				return hidden
			}
			return fmt.Sprintf("%q", value)
		}
		quoted := fmt.Sprintf("%q", name)
		lines = append(lines, fmt.Sprintf("env.%s: %s → %s", quoted[1:len(quoted)-1], show(from, was), show(to, is)))
	}
	return lines
}
