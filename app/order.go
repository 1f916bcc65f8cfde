package app

import (
	"fmt"
	"slices"
	"strings"
)

// Order puts each app after those that it depends on, and otherwise keeps the
// given order. It skips dependencies that are not among specs.
func Order(specs []*Spec) ([]*Spec, error) {
	named := make(map[string][]*Spec, len(specs))
	for _, s := range specs {
		named[s.Name] = append(named[s.Name], s)
	}
	ordered := make([]*Spec, 0, len(specs))
	placed := make(map[*Spec]bool, len(specs)) // False while its dependencies are being placed.
	var path []string
	var place func(*Spec) error
	place = func(s *Spec) error {
		if done, seen := placed[s]; done {
			return nil
		} else if seen {
			cycle := strings.Join(append(path[slices.Index(path, s.Name):], s.Name), " → ")
			return &KeyError{App: s.Name, Key: "depends_on", Err: fmt.Errorf("%s is a cycle; remove one of these dependencies", cycle)}
		}
		placed[s], path = false, append(path, s.Name)
		for _, name := range s.DependsOn {
			for _, dependency := range named[name] {
				if err := place(dependency); err != nil {
					return err
				}
			}
		}
		placed[s], path = true, path[:len(path)-1]
		ordered = append(ordered, s)
		return nil
	}
	for _, s := range specs {
		if err := place(s); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}
