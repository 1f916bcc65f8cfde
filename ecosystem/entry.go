package ecosystem

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/pmgo/pmgo/app"
)

// entry is an app as it is written: a Spec, and the keys that are only
// shorthand for parts of one. app.Spec explains the tags.
type entry struct {
	app.Spec
	Port         int      `json:"port" flag:"port" doc:"Sets the variable PORT."`
	AppendEnv    bool     `json:"append_env_to_name" doc:"Under --env NAME, add -NAME to the app's name."`
	Extensions   []string `json:"ext" flag:"ext" form:"commas" doc:"Watch only files with these extensions."`
	ForceFork    bool     `json:"execute_command" flag:"execute-command,x" doc:"Run in fork mode."`
	NoSourceMaps bool     `json:"disable_source_map_support" doc:"The opposite of source_map_support."`
	Automation   bool     `json:"automation" flag:"no-automation" doc:"False turns pmx off."`
}

func newEntry(spec *app.Spec) *entry { return &entry{Spec: *spec, Automation: true} }

// fold moves the shorthand into the Spec.
func (e *entry) fold() {
	if e.Port != 0 {
		e.setEnv(map[string]string{"PORT": fmt.Sprint(e.Port)})
	}
	if len(e.Extensions) > 0 {
		e.Watch = withExtensions(e.Watch, e.Extensions)
	}
	if e.ForceFork {
		e.ExecMode = app.Fork
	}
	e.SourceMaps = e.SourceMaps && !e.NoSourceMaps
	e.Agent = e.Agent && e.Automation
	e.Port, e.Extensions, e.ForceFork, e.NoSourceMaps, e.Automation = 0, nil, false, false, true
}

// withExtensions returns a glob for such files in each folder.
func withExtensions(folders, extensions []string) (globs []string) {
	ending := strings.ReplaceAll(strings.TrimPrefix(strings.Join(extensions, ","), "."), ",.", ",")
	if len(extensions) > 1 {
		ending = "{" + ending + "}"
	}
	if len(folders) == 0 {
		folders = []string{"."}
	}
	for _, folder := range folders {
		folder, _, _ = strings.Cut(folder, "**")
		globs = append(globs, path.Join(folder, "**", "*."+ending))
	}
	return globs
}

func (e *entry) setEnv(env map[string]string) {
	if e.Env == nil && len(env) > 0 {
		e.Env = map[string]string{}
	}
	maps.Copy(e.Env, env)
}
