package ecosystem

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

const scriptStarter = `%s {
  apps: [
    {
      name: %s,
      script: %s,
      // instances: "max", // one for each core, on the same port
      // max_memory_restart: "1G",
      // health_check: "/health",
      env: { NODE_ENV: "development" },
      env_production: { NODE_ENV: "production" }, // with --env production
    },
  ],
};
`

const yamlStarter = `apps:
  - name: %s
    script: %s
    # instances: max # one for each core, on the same port
    # max_memory_restart: 1G
    # health_check: /health
    env:
      NODE_ENV: development
    env_production: # with --env production
      NODE_ENV: production
`

// Starter returns a first config file for the project in dir, as YAML or as
// JavaScript, whichever its name says.
func Starter(dir, name string) (string, error) {
	var project struct {
		Name, Main, Type string
		Scripts          struct{ Start string }
	}
	if text, err := app.ReadFile(filepath.Join(dir, "package.json")); err == nil {
		_ = json.Unmarshal([]byte(text), &project) // It only improves the guesses.
	}
	script := "app.js"
	for _, candidate := range []string{"index.js", "app.js", "server.js", project.Main} {
		if files.IsFile(filepath.Join(dir, candidate)) {
			script = candidate
		}
	}
	if project.Scripts.Start != "" {
		script = "npm start"
	}
	appName := quote(cmp.Or(project.Name, "app"))
	switch extension := filepath.Ext(name); {
	case formatOf(name) == yamlFormat:
		return fmt.Sprintf(yamlStarter, appName, quote(script)), nil
	case extension == ".mjs", extension == ".js" && project.Type == "module":
		return fmt.Sprintf(scriptStarter, "export default", appName, quote(script)), nil
	case extension == ".js", extension == ".cjs":
		return fmt.Sprintf(scriptStarter, "module.exports =", appName, quote(script)), nil
	}
	return "", fmt.Errorf("cannot write %q: give a name that ends in .config.js, .config.cjs, .config.mjs or .yaml", name)
}
