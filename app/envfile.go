package app

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ReadEnvFile reads NAME=value lines as Node's dotenv does: with comments,
// "export" and quotes, which may span lines. It expands no $VARIABLE.
func ReadEnvFile(path string) (map[string]string, error) {
	env, err := readEnvFile(path)
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read env_file %q: %w", path, err)
	}
	return env, nil
}

func readEnvFile(path string) (map[string]string, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseEnv(text)
}

func parseEnv(text string) (map[string]string, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	env := map[string]string{}
	for rest := strings.TrimSpace(text) + "\n"; rest != ""; rest = strings.TrimLeft(rest, " \t\n") {
		if rest[0] == '#' || rest[0] == '\n' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		name, value, after, err := cutAssignment(rest)
		if err != nil {
			before := strings.TrimSuffix(strings.TrimRight(text, " \t\n")+"\n", rest)
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(before, "\n"), err)
		}
		env[name], rest = value, after
	}
	return env, checkEnv(env)
}

// cutAssignment takes one variable off the front of text, which ends in a newline.
func cutAssignment(text string) (name, value, rest string, err error) {
	end := strings.IndexAny(text, "=:\n")
	words := strings.Fields(text[:end])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || text[end] == '\n' || text[end] == ':' && text[end+1] != ' ' {
		return "", "", "", errors.New("write NAME=value, or start a comment with #")
	}
	name, text = words[0], text[end+1:]
	if quoted := strings.TrimLeft(text, " \t"); strings.IndexByte("\"'`", quoted[0]) >= 0 {
		value, rest, err = cutQuoted(quoted)
		return name, value, rest, err
	}
	value, rest, _ = strings.Cut(text, "\n")
	// As in a shell, a # inside a word is no comment: passwords have them.
	value, _, _ = strings.Cut(value, " #")
	value, _, _ = strings.Cut(value, "\t#")
	return name, strings.TrimSpace(value), rest, nil
}

var escapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)

// cutQuoted ends a value at the first quote that only a comment follows, so
// that JSON in double quotes survives.
func cutQuoted(text string) (value, rest string, err error) {
	quote, firstLine := text[0], strings.IndexByte(text, '\n')
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' && quote == '"' {
			i++
			continue
		}
		if text[i] != quote {
			continue
		}
		after := strings.TrimLeft(text[i+1:], " \t")
		if after[0] != '\n' && (after[0] != '#' || text[i+1] == '#') {
			if text[i-1] == '=' && i > firstLine {
				break // This one opens a later variable's value.
			}
			continue
		}
		if value = text[1:i]; quote == '"' {
			value = escapes.Replace(value)
		}
		return value, after, nil
	}
	return "", "", fmt.Errorf("the value does not end with the %c that it starts with; quote all of it", quote)
}

// SumEnvFiles returns the value for Spec.EnvFileSum. A file that cannot be read
// counts as empty here, and fails the app's start.
func SumEnvFiles(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, path := range paths {
		env, _ := readEnvFile(path)
		sum.Write(marshal(env))
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
