package main

import (
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/ui"
)

func mask(name, value string) string {
	if app.Secret(name, value) {
		return ui.Mask
	}
	return value
}

// maskWords hides the secrets of a command line: in `--token=X`,
// `--token X`, `TOKEN=X` or a URL.
func maskWords(words []string) []string {
	masked := make([]string, len(words))
	for i, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case assigns && !strings.Contains(name, "/"):
			masked[i] = name + "=" + mask(name, value)
		case i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.Contains(words[i-1], "=") && !strings.HasPrefix(word, "-"):
			masked[i] = mask(words[i-1], word)
		default:
			masked[i] = mask("", word)
		}
	}
	return masked
}

// shellLine joins words so that a shell would read the same ones.
func shellLine(words []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:=/@"
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// maskLine is maskWords for a line that is not yet split.
func maskLine(line string) string { return strings.Join(maskWords(strings.Fields(line)), " ") }
