package app

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// EnvFilter names shell variables that an app does not inherit. An entry drops
// each variable whose name contains it, "=NAME" drops that one alone, and
// FilterAll drops all but PATH.
type EnvFilter []string

// FilterAll is the entry that "filter_env: true" stands for.
const FilterAll = "*"

// Apply returns the KEY=value pairs that pass the filter.
func (f EnvFilter) Apply(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return f.Drops(name)
	})
}

// Drops reports whether the filter holds the variable back.
func (f EnvFilter) Drops(name string) bool {
	return slices.ContainsFunc(f, func(entry string) bool {
		return entry == FilterAll && name != "PATH" || entry == "="+name || strings.Contains(name, entry)
	})
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if err := checkVariable(name); err != nil {
			return err
		}
		if err := checkText(name + "=" + value); err != nil {
			return fmt.Errorf("variable %.80q: %w", name, err)
		}
	}
	return nil
}

func checkVariable(name string) error {
	if name == "" || strings.ContainsAny(name, "=\x00") {
		name, _, _ = strings.Cut(name, "=")
		return fmt.Errorf("variable %.80q needs a name with no = or NUL in it", name)
	}
	return nil
}

func (s *Spec) checkIncrement() error {
	if s.IncrementVar == "" {
		return nil
	}
	if first, ok := s.Env[s.IncrementVar]; ok {
		if _, err := strconv.Atoi(first); err != nil {
			return fmt.Errorf("variable %q is not a whole number, so it cannot grow; set it to the first instance's value", s.IncrementVar)
		}
	}
	return checkVariable(s.IncrementVar)
}
