package agent

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// Permit returns node's argv with the right to read the agent's files, if it
// runs script under Node's permission model. The agent also needs the network,
// for its socket, and that right is too wide to grant unasked.
func Permit(argv, env []string, script, entry string) ([]string, error) {
	options := slices.Concat(argv[:max(slices.Index(argv, script), 0)], strings.Fields(getenv(env, "NODE_OPTIONS")))
	switch {
	case !slices.Contains(options, "--permission"):
		return argv, nil
	case !slices.Contains(options, "--allow-net"):
		return argv, errors.New("under --permission the agent needs --allow-net")
	}
	return slices.Insert(slices.Clone(argv), 1, "--allow-fs-read="+filepath.Dir(entry)), nil
}
