package launch

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pmgo/pmgo/internal/files"
)

// readHead returns as much of a file as the kernel reads to execute it.
func readHead(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or else Go sets and clears the flag, in four calls
	if os.IsPermission(err) && files.IsExecutable(path) {
		return "\x7fELF", nil // only a binary can run without being readable
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, 256))
	return string(head), err
}

// parseShebang looks through env, so that pmgo knows the real interpreter.
func parseShebang(head string) (interpreter string, args []string) {
	line, _, _ := strings.Cut(strings.TrimPrefix(head, "\uFEFF"), "\n")
	line, ok := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !ok || len(words) == 0 {
		return "", nil
	}
	interpreter = words[0]
	arg := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), interpreter))
	if filepath.Base(interpreter) == "env" {
		plain, ok := parsePlain(strings.TrimPrefix(arg, "-S"))
		if ok && len(plain.assignments) == 0 && !strings.HasPrefix(plain.words[0], "-") {
			return plain.words[0], plain.words[1:]
		}
	}
	if arg == "" {
		return interpreter, nil
	}
	return interpreter, []string{arg}
}
