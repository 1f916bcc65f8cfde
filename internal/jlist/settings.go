package jlist

import "encoding/json"

// settings is an app's spec, left as JSON: its keys and units are already PM2's.
type settings struct {
	members  []member
	declared map[string]string
}

type member struct {
	key   string
	value raw
}

// read replaces the settings with those of a spec from the daemon.
func (s *settings) read(spec string) {
	s.members, s.declared = s.members[:0], nil
	for t := tokens(spec); len(t) > len("{}"); {
		t.next() // the brace, or a comma
		key := t.next()
		t.next() // the colon
		m := member{key[1 : len(key)-1], raw(t.value())}
		if m.key == "env" {
			_ = json.Unmarshal([]byte(m.value), &s.declared) // what it misses is masked
		}
		if m.key != "shell_env" {
			s.members = append(s.members, m)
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
