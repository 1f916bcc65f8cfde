// Package agent holds the JavaScript that pmgo preloads into Node apps, puts
// it on disk, and adds it to a command.
//
// The agent reports loop delay and drains servers over the socket of package
// wire. In a cluster worker it also passes surplus connections to package
// nodeipc.
package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
)

// Install writes the agent below dir, unless it is there, and returns the file
// to preload. Each version gets a folder of its own, because running apps load
// parts of theirs long after an upgrade.
func Install(dir string) (entry string, err error) {
	files := bundle()
	sum := sha256.Sum256(files[entryName])
	entry = filepath.Join(dir, "agent-"+hex.EncodeToString(sum[:6]), entryName)
	for name, content := range files {
		if err := place(filepath.Join(filepath.Dir(entry), name), content); err != nil {
			return "", fmt.Errorf("cannot install the Node agent in %q: %w", dir, err)
		}
	}
	return entry, nil
}

// place writes a file that apps of any user can read. The size tells a whole
// file from one that a full disk or a power cut left short.
func place(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(content)) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Chmod(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
