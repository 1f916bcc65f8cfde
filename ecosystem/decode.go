package ecosystem

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/pmgo/pmgo/app"
)

// maxShort bounds, in bytes, a value such as a number or a schedule.
const maxShort = 1024

// set stores a value in the key's field of target. As under PM2, null, "" and
// (for a key that is not a switch) false bring back the default.
func (k *key) set(target any, n *node) (err error) {
	field := k.in(target)
	if n.off() && (n.kind != boolKind || !k.isSwitch() && k.name != "log_max_size") {
		field.Set(k.initial)
		return nil
	}
	switch into := field.Addr().Interface().(type) {
	case *string:
		*into, err = k.text(n)
	case *[]string:
		*into, err = k.texts(n)
	case *bool:
		*into, err = boolean(n)
	case **bool:
		*into = new(bool)
		**into, err = boolean(n)
	case *int:
		*into, err = parse(n, integer)
	case **int:
		*into = new(int)
		**into, err = parse(n, integer)
	case *[]int:
		*into, err = integers(n)
	case *map[string]string:
		*into, err = variables(n)
	case *app.Duration:
		// No wait at all would fail every start and every graceful stop.
		if *into, err = parse(n, app.ParseDuration); *into == 0 && strings.HasSuffix(k.name, "_timeout") {
			field.Set(k.initial)
		}
	case *app.Bytes:
		if *into = 0; !n.off() {
			*into, err = parse(n, app.ParseBytes)
		}
	case *app.Signal:
		*into, err = parse(n, app.ParseSignal)
	case *app.Instances:
		*into, err = parse(n, app.ParseInstances)
	case *app.Cron:
		*into, err = parse(n, schedule)
	case *app.EnvFilter:
		*into, err = k.filter(n)
	case **app.HealthCheck:
		*into, err = healthCheck(n)
	default:
		panic("no reader for the type of " + k.name)
	}
	return err
}

func (k *key) isSwitch() bool {
	t := k.initial.Type()
	return t == reflect.TypeFor[bool]() || t == reflect.TypeFor[*bool]()
}

func parse[T any](n *node, read func(string) (T, error)) (T, error) {
	if !n.scalar() || len(n.text) > maxShort {
		return *new(T), n.unexpected("one short value")
	}
	return read(n.text)
}

func (k *key) text(n *node) (string, error) {
	switch {
	case k.form == "switch" && n.text == "false":
		return "", nil
	case !n.scalar(), n.kind == boolKind && k.form != "switch":
		return "", n.unexpected("text")
	case k.form == "mode":
		return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(n.text)), "_mode"), nil
	case k.name == "log_date_format":
		return n.text, nil
	}
	return strings.TrimSpace(n.text), nil
}

func (k *key) texts(n *node) ([]string, error) {
	// Each watched folder repeats the extensions.
	if k.name == "ext" && len(n.String()) > maxShort {
		return nil, errors.New("it is over the limit of 1 KB; leave it out to watch every file")
	}
	if n.scalar() {
		switch on, err := boolean(n); {
		case k.form == "watch" && err == nil && on:
			return []string{"."}, nil
		case k.form == "watch" && err == nil:
			return nil, nil
		case n.kind == boolKind:
			return nil, n.unexpected("text or a list")
		case k.form == "words":
			return words(n.text), nil
		case k.form == "commas":
			return commas(n.text), nil
		}
	}
	var texts []string
	for _, item := range n.list() {
		if !item.scalar() {
			return nil, item.unexpected("text, or a list of texts")
		}
		// An empty argument is an argument; an empty path is a slip.
		if item.kind != nullKind && (item.text != "" || strings.HasSuffix(k.name, "args")) {
			texts = append(texts, item.text)
		}
	}
	return texts, nil
}

// words splits at spaces as PM2 does: quotes hold a word together, and go away
// only when they enclose all of it.
func words(text string) []string {
	var list []string
	for text = strings.TrimSpace(text); text != ""; {
		end := 0
		for ; end < len(text) && strings.IndexByte(" \t\r\n", text[end]) < 0; end++ {
			// The apostrophe in it's opens nothing.
			if c := text[end]; (c == '"' || c == '\'') && (end == 0 || !unicode.IsLetter(rune(text[end-1]))) {
				end += strings.IndexByte(text[end+1:], c) + 1
			}
		}
		word := text[:end]
		if c := word[0]; (c == '"' || c == '\'') && len(word) > 1 && strings.IndexByte(word[1:], c) == len(word)-2 {
			word = word[1 : len(word)-1]
		}
		list, text = append(list, word), strings.TrimSpace(text[end:])
	}
	return list
}

func commas(text string) []string {
	var list []string
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part != "" {
			list = append(list, part)
		}
	}
	return list
}

func boolean(n *node) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(n.text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, n.unexpected("true or false")
}

func integer(text string) (int, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		return 0, fmt.Errorf("%.80q is not a whole number", text)
	}
	return int(number), nil
}

func integers(n *node) ([]int, error) {
	var numbers []int
	for _, item := range n.list() {
		if !item.scalar() {
			return nil, item.unexpected("a number, or a list of numbers")
		}
		for text := range strings.FieldsSeq(strings.ReplaceAll(item.text, ",", " ")) {
			number, err := integer(text)
			if err != nil {
				return nil, err
			}
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// schedule reads 0 as none, as in "restart NAME --cron-restart 0".
func schedule(text string) (app.Cron, error) {
	if text = strings.TrimSpace(text); text == "0" || text == "false" {
		return "", nil
	}
	return app.Cron(text), nil
}

// variables reads a map, or a list of NAME=value as in a Compose file.
func variables(n *node) (map[string]string, error) {
	env := map[string]string{}
	for _, item := range n.list() {
		if name, value, ok := strings.Cut(item.text, "="); ok && n.kind == listKind {
			env[name] = value
		} else if item.kind != mapKind && !item.off() {
			return nil, errors.New("it is not a map; write it like { NODE_ENV: \"production\" }")
		}
		for _, f := range item.fields {
			env[f.name] = f.value.String()
		}
	}
	return env, nil
}

func (k *key) filter(n *node) (app.EnvFilter, error) {
	switch {
	case !n.scalar():
		return k.texts(n)
	case n.text == "true":
		return app.EnvFilter{app.FilterAll}, nil
	case n.text == "false":
		return nil, nil
	}
	return app.EnvFilter{"=" + n.text}, nil
}

// healthCheck refuses an unknown key, since a misspelt one could condemn a
// healthy app.
func healthCheck(n *node) (*app.HealthCheck, error) {
	check := app.NewHealthCheck()
	if n.kind == textKind {
		check.HTTP = n.text
		return check, nil
	}
	if n.kind != mapKind {
		return nil, n.unexpected("a path such as /health, or a map with http, tcp or command")
	}
	index := newKeyIndex(healthKeys())
	for _, f := range n.fields {
		k, known := index.find(f.name)
		if !known {
			return nil, fmt.Errorf("it has no key %.80q%s", f.name, didYouMean(f.name, index.names))
		}
		if err := k.set(check, f.value); err != nil {
			return nil, fmt.Errorf("%s: %w", k.name, err)
		}
	}
	return check, nil
}
