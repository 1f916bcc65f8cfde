package ecosystem

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pmgo/pmgo/app"
)

// entry is an app as it is written: a Spec, and the keys that are only
// shorthand for parts of one. app.Spec explains the tags.
type entry struct {
	app.Spec
	Port         int      `json:"port" flag:"port" doc:"Sets the variable PORT."`
	AppendEnv    bool     `json:"append_env_to_name" doc:"Under --env NAME, add -NAME to the app's name."`
	Extensions   []string `json:"ext" flag:"ext" form:"commas" doc:"Watch only files with these extensions."`
	ForceFork    bool     `json:"execute_command" flag:"execute-command,x" doc:"Run in fork mode."`
	NoSourceMaps bool     `json:"disable_source_map_support" doc:"The opposite of source_map_support."`
	Automation   bool     `json:"automation" flag:"no-automation" doc:"False turns pmx off."`
}

func newEntry(spec *app.Spec) *entry { return &entry{Spec: *spec, Automation: true} }

// fold moves the shorthand into the Spec.
func (e *entry) fold() {
	if e.Port != 0 {
		e.setEnv(map[string]string{"PORT": fmt.Sprint(e.Port)})
	}
	if len(e.Extensions) > 0 {
		folders := e.Watch
		if e.Watch = nil; len(folders) == 0 {
			folders = []string{"."}
		}
		for _, folder := range folders {
			for _, extension := range e.Extensions {
				e.Watch = append(e.Watch, path.Join(strings.Split(folder, "**")[0], "**", "*."+strings.TrimPrefix(extension, ".")))
			}
		}
	}
	if e.ForceFork {
		e.ExecMode = app.Fork
	}
	e.SourceMaps = e.SourceMaps && !e.NoSourceMaps
	e.Agent = e.Agent && e.Automation
	e.Port, e.Extensions, e.ForceFork, e.NoSourceMaps, e.Automation = 0, nil, false, false, true
}

// ignoredKeys are PM2's, and have nothing to act on in pmgo.
func ignoredKeys() []string {
	return strings.Fields(`deep_monitoring disable_trace event_loop_inspector force install_url io kill_retry_time
		name_prefix post_update trace username v8 vizion watch_options windowsHide write`)
}

// key is one setting, as the tags of its field define it.
type key struct {
	name    string
	aliases []string
	flags   []string
	form    string
	doc     string
	index   []int
	// initial is the default. Its type is the field's.
	initial reflect.Value
}

// in returns the key's field of the struct that target points to.
func (k *key) in(target any) reflect.Value {
	return reflect.ValueOf(target).Elem().FieldByIndex(k.index)
}

// keysOf lists the keys of the struct that defaults points to.
func keysOf(defaults any) []*key {
	var keys []*key
	for _, f := range reflect.VisibleFields(reflect.TypeOf(defaults).Elem()) {
		k := &key{doc: f.Tag.Get("doc"), form: f.Tag.Get("form"), index: f.Index}
		if k.doc == "" {
			continue
		}
		k.name, _, _ = strings.Cut(f.Tag.Get("json"), ",")
		k.aliases, k.flags, k.initial = commas(f.Tag.Get("alias")), commas(f.Tag.Get("flag")), k.in(defaults)
		keys = append(keys, k)
	}
	return keys
}

func appKeys() []*key    { return keysOf(newEntry(app.New())) }
func healthKeys() []*key { return keysOf(app.NewHealthCheck()) }

// keyIndex finds a key by any of its spellings.
type keyIndex struct {
	// keys has a nil for each ignored key.
	keys  map[string]*key
	names []string
}

func newKeyIndex(keys []*key, ignored ...string) keyIndex {
	index := keyIndex{keys: map[string]*key{}}
	for _, k := range keys {
		for _, name := range append([]string{k.name}, k.aliases...) {
			index.keys[normal(name)] = k
			index.names = append(index.names, name)
		}
	}
	for _, name := range ignored {
		index.keys[normal(name)] = nil
	}
	return index
}

func (x keyIndex) find(name string) (k *key, known bool) {
	k, known = x.keys[normal(name)]
	return k, known
}

// normal makes kill_timeout, killTimeout and kill-timeout the same.
func normal(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(name)))
}

// didYouMean suggests the nearest of names, if one is near.
func didYouMean(name string, names []string) string {
	if best := Nearest(name, names); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// Nearest returns the one of names that a mistyped name stands for, or "".
func Nearest(name string, names []string) string {
	const longest = 64
	if name = normal(name); len(name) > longest {
		return ""
	}
	best, least := "", min(3, len(name)/3)+1
	for _, candidate := range names {
		distance := levenshtein.ComputeDistance(name, normal(candidate))
		if len(name) >= 4 && (strings.Contains(normal(candidate), name) || sorted(name) == sorted(normal(candidate))) {
			distance = min(distance, 1+len(name)/6)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

// sorted lets swapped letters count as one slip.
func sorted(text string) string {
	return string(slices.Sorted(slices.Values([]rune(text))))
}
