package ecosystem

import (
	"reflect"
	"strings"

	"github.com/pmgo/pmgo/app"
)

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
