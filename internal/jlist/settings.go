package jlist

import "github.com/tidwall/gjson"

// settings is an app's spec, left as JSON: its keys and units are already PM2's.
type settings struct {
	members  []member
	declared map[string]gjson.Result
}

type member struct {
	key   string
	value raw
}

// read replaces the settings with those of a spec from the daemon.
func (s *settings) read(spec string) {
	s.members, s.declared = s.members[:0], nil
	// Walking it is several times quicker than decoding it.
	for key, value := range gjson.Parse(spec).ForEach {
		if key.Str == "env" {
			s.declared = value.Map()
		}
		if key.Str != "shell_env" {
			s.members = append(s.members, member{key.Str, raw(value.Raw)})
		}
	}
}

func (s *settings) get(key string, otherwise raw) raw {
	for _, m := range s.members {
		if m.key == key {
			return m.value
		}
	}
	return otherwise
}
