package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// Stdin is the name of the config file on standard input.
const Stdin = "-"

type format int

const (
	unknownFormat format = iota
	yamlFormat
	jsonFormat
	scriptFormat
)

// formatOf goes by the last extension that it knows, so app.json.prod is JSON.
func formatOf(name string) format {
	for _, extension := range slices.Backward(strings.Split(strings.ToLower(filepath.Base(name)), ".")[1:]) {
		switch extension {
		case "yaml", "yml":
			return yamlFormat
		case "json", "json5", "jsonc":
			return jsonFormat
		case "js", "cjs", "mjs", "ts", "cts", "mts":
			return scriptFormat
		case "py", "sh", "rb", "php", "pl":
			return unknownFormat
		}
	}
	return unknownFormat
}

// IsConfig tells a config file from a script, a command line or an app's name.
func (l *Loader) IsConfig(target string) bool {
	format := formatOf(target)
	switch {
	case target == Stdin:
		return true
	case format == unknownFormat, format == scriptFormat && !strings.Contains(filepath.Base(target), ".config."):
		return false
	}
	// "json-server db.json" is a command line, and /a.json/ a pattern.
	return files.IsFile(join(l.Dir, target)) || !strings.Contains(target, " ") && !strings.HasSuffix(target, "/")
}

// Find returns the name of the usual config file in the command's directory.
func (l *Loader) Find() (string, error) {
	for _, stem := range []string{"ecosystem.config", "ecosystem", "pmgo", "pm2.config", "pm2", "process", "processes"} {
		for _, extension := range []string{".js", ".cjs", ".mjs", ".ts", ".yaml", ".yml", ".json"} {
			if name := stem + extension; l.IsConfig(name) && files.IsFile(join(l.Dir, name)) {
				return name, nil
			}
		}
	}
	return "", fmt.Errorf("cannot find ecosystem.config.js, ecosystem.yaml or the like in %q; name a script or a config file, or write one with `pmgo init`", l.Dir)
}

// source is a config file that has been parsed.
type source struct {
	// name is for messages.
	name string
	dir  string
	root *node
	// added holds the variables that the file's code set. It is nil unless
	// Node ran the file.
	added *node
}

func (l *Loader) read(ctx context.Context, name string) (*source, error) {
	s := &source{name: name, dir: filepath.Dir(l.path(l.Dir, name))}
	if name == Stdin {
		s.name = "stdin"
	}
	text, err := l.text(name)
	if err == nil {
		err = l.parse(ctx, s, name, text)
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %q: %w", s.name, err)
	}
	return s, nil
}

func (l *Loader) text(name string) (string, error) {
	if name == Stdin {
		return app.ReadText(l.Stdin)
	}
	file, err := os.Open(l.path(l.Dir, name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return app.ReadText(file)
}

func (l *Loader) parse(ctx context.Context, s *source, name, text string) (err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return errors.New("it starts with a Markdown fence; remove the ``` lines")
	}
	format := formatOf(name)
	if format != yamlFormat {
		if s.root, err = parseLiteral(text); err == nil {
			return nil
		}
	}
	bracketed := strings.IndexAny(strings.TrimSpace(text), "{[/") == 0
	switch {
	case format == scriptFormat:
		s.root, s.added, err = l.evaluate(ctx, l.path(l.Dir, name), "")
	case format == yamlFormat, format == unknownFormat && !bracketed:
		s.root, err = parseYAML(text)
	default:
		// PM2 takes JSON for a JavaScript expression, process.env.X and all. If
		// it is not one either, the first error is the one that has a line.
		if root, _, failure := l.evaluate(ctx, "", text); failure == nil {
			s.root, err = root, nil
		}
	}
	return err
}

// at names a place in the file.
func (s *source) at(line int) string {
	if line == 0 {
		return s.name
	}
	return fmt.Sprintf("%s:%d", s.name, line)
}
