package ecosystem

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/app"
)

// Flags holds what a command line says about apps.
type Flags struct {
	// Env chooses a file's env_NAME.
	Env string
	// Only narrows a file to the apps of these names.
	Only []string

	set   *pflag.FlagSet
	given []setting
	// inert names the flags given that pmgo has no use for.
	inert []string
}

// setting is one use of a key's flag.
type setting struct {
	*keyFlag
	value string
	// position counts the words that came before it and were not flags.
	position int
}

// bare is the value of a flag that came without its optional one.
const bare = "true"

// SelectionFlags adds --env and --only, which choose from a file, to set.
func SelectionFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set}
	set.StringVar(&f.Env, "env", "", "add the variables of the file's env_`NAME`")
	set.StringSliceVar(&f.Only, "only", nil, "use only the file's apps of these `names`")
	return f
}

// AllFlags adds SelectionFlags and a flag for each key to set. A name or a
// shorthand that set already has stays as it is.
func AllFlags(set *pflag.FlagSet) *Flags {
	f := SelectionFlags(set)
	for _, k := range appKeys() {
		f.addKey(k)
	}
	for name := range strings.FieldsSeq("no-vizion trace disable-trace v8 event-loop-inspector deep-monitoring") {
		set.BoolFunc(name, "", func(string) error {
			if !strings.HasPrefix(name, "no-") && !strings.HasPrefix(name, "disable-") {
				f.inert = append(f.inert, "--"+name)
			}
			return nil
		})
		set.Lookup(name).Hidden = true
	}
	return f
}

func (f *Flags) addKey(k *key) {
	for i, name := range k.flags {
		if len(name) == 1 || f.set.Lookup(name) != nil {
			continue
		}
		flag := &pflag.Flag{Name: name, Usage: k.doc, Value: &keyFlag{f, k, name}, Hidden: i > 0}
		if short := k.flags[len(k.flags)-1]; i == 0 && len(short) == 1 && f.set.ShorthandLookup(short) == nil {
			flag.Shorthand = short
		}
		if k.isSwitch() || k.optional() {
			flag.NoOptDefVal = bare
		}
		if k.negatedBy(name) {
			flag.Usage = "Set " + k.name + " to false."
		}
		f.set.AddFlag(flag)
	}
}

// optional reports whether the key's flag works with or without a value.
func (k *key) optional() bool {
	return k.form == "watch" || k.form == "switch" || k.initial.Type() == reflect.TypeFor[app.EnvFilter]()
}

func (k *key) negatedBy(flag string) bool {
	return strings.HasPrefix(flag, "no-") || strings.HasPrefix(flag, "disable-") && !strings.HasPrefix(k.name, "disable_")
}

// keyFlag is a pflag.Value that only takes notes: there is no app to change yet.
type keyFlag struct {
	flags *Flags
	key   *key
	name  string
}

func (v *keyFlag) String() string { return "" }

func (v *keyFlag) Type() string {
	switch v.key.initial.Interface().(type) {
	case bool, *bool:
		return "bool"
	case int, *int, []int, app.Instances:
		return "n"
	case app.Duration:
		return "duration"
	case app.Bytes:
		return "size"
	}
	return "value"
}

func (v *keyFlag) Set(value string) error {
	v.flags.given = append(v.flags.given, setting{v, value, v.flags.set.NArg()})
	return nil
}

// Targets returns the words before "--" that name what to act on.
func (f *Flags) Targets() []string {
	targets, _ := f.split()
	return targets
}

// split hands words to the flags before them, as PM2 does for "--watch src"
// and "--stop-exit-codes 1 2", but never the only target.
func (f *Flags) split() (targets []string, settings []setting) {
	if f.set == nil {
		return nil, nil
	}
	words := f.set.Args()
	if dash := f.set.ArgsLenAtDash(); dash >= 0 {
		words = words[:dash]
	}
	next := 0
	for i, s := range f.given {
		end := len(words)
		if i+1 < len(f.given) {
			end = f.given[i+1].position
		}
		targets, next = append(targets, words[next:s.position]...), s.position
		for ; next < end && len(targets)+len(words)-next > 1; next++ {
			if _, err := strconv.Atoi(words[next]); err == nil && s.key.initial.Type() == reflect.TypeFor[[]int]() {
				s.value += "," + words[next]
			} else if s.value == bare && s.key.optional() && next == s.position {
				s.value = words[next]
			} else if s.key.isSwitch() && next == s.position && (words[next] == "true" || words[next] == "false") {
				s.value = words[next]
			} else {
				break
			}
		}
		settings = append(settings, s)
	}
	return append(targets, words[next:]...), settings
}

// args returns the words after "--".
func (f *Flags) args() []string {
	if f.set == nil || f.set.ArgsLenAtDash() < 0 {
		return nil
	}
	return f.set.Args()[f.set.ArgsLenAtDash():]
}

// Changes reports whether the command line sets anything in an app.
func (f *Flags) Changes() bool {
	return len(f.given) > 0 || len(f.args()) > 0
}

// Sets reports whether a flag sets the key of that name.
func (f *Flags) Sets(name string) bool {
	return slices.ContainsFunc(f.given, func(s setting) bool { return s.key.name == name })
}

// apply lays the flags over an app. A list's flag may be repeated.
func (f *Flags) apply(e *entry) error {
	_, settings := f.split()
	seen := map[*key]bool{}
	for _, s := range settings {
		field := s.key.in(e)
		earlier := reflect.ValueOf(field.Interface())
		value, err := s.node()
		if err == nil {
			err = s.key.set(e, value)
		}
		if err != nil {
			return fmt.Errorf("cannot use --%s: %w", s.name, err)
		}
		if seen[s.key] && field.Kind() == reflect.Slice {
			field.Set(reflect.AppendSlice(earlier, field))
		}
		seen[s.key] = true
	}
	if args := f.args(); len(args) > 0 {
		e.Args = slices.Clone(args)
	}
	e.fold()
	return nil
}

// node spells the flag's value as a file would.
func (s setting) node() (*node, error) {
	n := textNode(s.value)
	_, notNumber := strconv.ParseFloat(s.value, 64)
	switch {
	case s.value == "null":
		return &node{}, nil
	case s.value == "" && s.key.name == "name":
		return nil, errors.New("it is empty")
	case s.key.negatedBy(s.name):
		on, err := boolean(n)
		return textNode(strconv.FormatBool(!on)), err
	case s.key.name == "watch_delay" && notNumber == nil:
		return textNode(s.value + "s"), nil
	case s.key.name == "filter_env" && s.value != bare:
		return &node{kind: listKind, items: []*node{n}}, nil
	}
	return n, nil
}
