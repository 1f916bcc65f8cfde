// Package agent holds the JavaScript that pmgo preloads into Node apps, puts
// it on disk, and adds it to a command.
//
// The agent reports loop delay and drains servers over the socket of package
// wire. In a cluster worker it also passes surplus connections to package
// nodeipc.
package agent

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The package.json keeps a "type": "module" further up from claiming the files.
//
//go:embed js/*.js js/package.json
var sources embed.FS

const entryName = "agent.js"

// Install writes the agent below dir, unless it is there, and returns the file
// to preload. Each version gets a folder of its own, because running apps load
// parts of theirs long after an upgrade.
func Install(dir string) (entry string, err error) {
	files, version, err := read()
	if err != nil {
		return "", err
	}
	entry = filepath.Join(dir, "agent-"+version, entryName)
	for name, content := range files {
		if err := place(filepath.Join(filepath.Dir(entry), name), content); err != nil {
			return "", fmt.Errorf("cannot install the Node agent in %q: %w", dir, err)
		}
	}
	return entry, nil
}

func read() (files map[string][]byte, version string, err error) {
	entries, err := fs.ReadDir(sources, "js")
	if err != nil {
		return nil, "", err
	}
	files = make(map[string][]byte, len(entries))
	sum := sha256.New()
	for _, entry := range entries {
		if files[entry.Name()], err = sources.ReadFile("js/" + entry.Name()); err != nil {
			return nil, "", err
		}
		sum.Write(files[entry.Name()])
	}
	return files, hex.EncodeToString(sum.Sum(nil)[:6]), nil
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
