package agent

import (
	"fmt"
	"slices"
	"strings"
)

// optionsVar switches the agent on. It removes the variable to keep the app's
// children from reporting.
const optionsVar = "PMGO_AGENT"

// Options says how an app gets the agent.
type Options struct {
	// Entry comes from Install.
	Entry string
	// Wrapper means that the command is not node, but may start it.
	Wrapper    bool
	SourceMaps bool
	// WaitReady gives an app behind a wrapper a process.send.
	WaitReady bool
	// Job lets a cluster worker exit when its work is done.
	Job bool
	// StickyIP passes every connection to the worker that owns its client.
	StickyIP bool
}

// Inject returns a command's argv and environment with the agent added.
func Inject(argv, env []string, o Options) (newArgv, newEnv []string) {
	env = setenv(env, optionsVar, fmt.Sprintf(
		`{"wrapper":%t,"sourceMaps":%t,"waitReady":%t,"job":%t,"sticky":%t}`,
		o.Wrapper, o.SourceMaps, o.WaitReady, o.Job, o.StickyIP))
	if !o.Wrapper {
		return slices.Insert(slices.Clone(argv), 1, "--require", o.Entry), env
	}
	options := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(o.Entry) + `"`
	if own := getenv(env, "NODE_OPTIONS"); own != "" {
		options += " " + own
	}
	return argv, setenv(env, "NODE_OPTIONS", options)
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func setenv(env []string, name, value string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(others, name+"="+value)
}
