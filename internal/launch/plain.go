package launch

import "strings"

// plainCommand is a line to which a shell would do nothing but split it.
type plainCommand struct {
	assignments []string
	words       []string
}

func parsePlain(line string) (plain plainCommand, ok bool) {
	line = strings.TrimSpace(line)
	if strings.ContainsAny(line, "|&;<>()$`\\*?[]{}~#!\n") {
		return plain, false
	}
	for line != "" {
		assigns := len(plain.words) == 0 && isAssignment(line)
		var word string
		if word, line, ok = cutWord(line); !ok {
			return plain, false
		}
		if assigns {
			plain.assignments = append(plain.assignments, word)
		} else {
			plain.words = append(plain.words, word)
		}
	}
	if len(plain.words) > 1 && plain.words[0] == "exec" && !strings.HasPrefix(plain.words[1], "-") {
		plain.words = plain.words[1:]
	}
	return plain, len(plain.words) > 0 && !isShellWord(plain.words[0])
}

// cutWord takes the first word off line, and its quotes off the word.
func cutWord(line string) (word, rest string, ok bool) {
	var text strings.Builder
	for {
		i := strings.IndexAny(line, " \t'\"")
		if i < 0 {
			return text.String() + line, "", true
		}
		text.WriteString(line[:i])
		if line[i] == ' ' || line[i] == '\t' {
			return text.String(), strings.TrimLeft(line[i:], " \t"), true
		}
		var quoted string
		if quoted, line, ok = strings.Cut(line[i+1:], line[i:i+1]); !ok {
			return "", "", false
		}
		text.WriteString(quoted)
	}
}

func isAssignment(line string) bool {
	rest := strings.TrimLeftFunc(line, func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	})
	return rest != line && line[0] > '9' && strings.HasPrefix(rest, "=")
}

// isShellWord knows the commands that exist only inside a shell.
func isShellWord(word string) bool {
	switch word {
	case ".", ":", "builtin", "cd", "command", "eval", "exec", "exit", "export", "read", "set", "source", "time", "trap", "ulimit", "umask", "wait":
		return true
	}
	return false
}
