// Package home names the files under PMGO_HOME.
package home

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Var is the environment variable that moves the home.
const Var = "PMGO_HOME"

// maxSocketPath is what fits a sockaddr_un.
const maxSocketPath = 107

// Dir is the absolute path of a home.
type Dir string

// Find returns the home that the environment selects. It need not exist.
func Find() (Dir, error) {
	path := os.Getenv(Var)
	if path == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot find pmgo's home: %w; set %s", err, Var)
		}
		path = string(Default(user))
	}
	return At(path)
}

// Default is the home of a user whose own home folder is userHome.
func Default(userHome string) Dir { return Dir(filepath.Join(userHome, ".pmgo")) }

// At returns the home at path. It need not exist.
func At(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("cannot find pmgo's home: %w", err)
	}
	d := Dir(path)
	if n := len(d.Socket()); n > maxSocketPath {
		return "", fmt.Errorf("cannot use %s %q: it is too long, as the socket in it would take %d bytes and Linux allows %d; choose a shorter path", Var, path, n, maxSocketPath)
	}
	return d, nil
}

// Create makes the home if need be, and closes it to other users.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot create pmgo's home: %w; set %s to a folder you can write", err, Var)
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return fmt.Errorf("cannot use pmgo's home: %w", err)
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("cannot start a daemon in %q: it belongs to user %d; run pmgo as that user, or set %s", d, owner, Var)
	}
	if info.Mode()&os.ModeSticky != 0 {
		return fmt.Errorf("cannot start a daemon in %q: all users share that folder; set %s to one of its own", d, Var)
	}
	if info.Mode().Perm() == 0o700 {
		return nil
	}
	return os.Chmod(string(d), 0o700)
}

func (d Dir) file(name string) string { return filepath.Join(string(d), name) }

// Socket is where the daemon serves gRPC.
func (d Dir) Socket() string { return d.file("pmgo.sock") }

// AgentSocket is where apps report. Its name is no longer than Socket's.
func (d Dir) AgentSocket() string { return d.file("apps.sock") }

// Lock is held while a daemon runs, and never deleted.
func (d Dir) Lock() string { return d.file("pmgo.lock") }

// PidFile holds the daemon's pid.
func (d Dir) PidFile() string { return d.file("pmgo.pid") }

// Store is the bbolt file.
func (d Dir) Store() string { return d.file("pmgo.db") }

// RuntimeStore takes its place for the length of one `pmgo runtime`.
func (d Dir) RuntimeStore() string { return d.file("runtime.db") }

// Log is pmgo's own log.
func (d Dir) Log() string { return d.file("pmgo.log") }

// Logs holds the apps' logs by default.
func (d Dir) Logs() string { return d.file("logs") }

// Pids holds the apps' pid files by default.
func (d Dir) Pids() string { return d.file("pids") }
