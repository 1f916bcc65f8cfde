package ecosystem

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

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

// someOf lists the first few names.
func someOf(names []string) string {
	const few = 10
	quoted := make([]string, min(len(names), few))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%.80q", names[i])
	}
	if len(names) > few {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
