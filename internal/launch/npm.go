package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// maxScriptDepth ends a chain of package scripts that name one another.
const maxScriptDepth = 4

func isPackageManager(name string) bool { return name == "npm" || name == "yarn" || name == "pnpm" }

// packageFile is what pmgo needs of a package.json.
type packageFile struct {
	Name    string         `json:"name"`
	Version string         `json:"version"`
	Scripts map[string]any `json:"scripts"`
	Config  any            `json:"config"`
	Engines any            `json:"engines"`
	Bin     any            `json:"bin"`
	dir     string
}

func nearestPackage(from string) (*packageFile, error) {
	for dir := range upwards(from) {
		text, err := app.ReadFile(filepath.Join(dir, "package.json"))
		if err == nil {
			pkg := &packageFile{dir: dir}
			return pkg, json.Unmarshal([]byte(text), pkg)
		}
	}
	return nil, os.ErrNotExist
}

func (p *packageFile) script(name string) string {
	line, _ := p.Scripts[name].(string)
	return line
}

// runPackageScript runs "npm start" and its like without the package manager,
// which would stay behind as a large idle process for each instance. It
// reports false when only the manager itself can do the job.
func (r *resolver) runPackageScript(manager string, args []string) (done bool, err error) {
	name := filepath.Base(manager)
	call, ok := parseScriptCall(name, args)
	if !ok || r.depth == maxScriptDepth {
		return false, nil
	}
	pkg, err := nearestPackage(r.Dir)
	if os.IsNotExist(err) {
		return false, fmt.Errorf("%s needs a package.json, and there is none in or above %q; check cwd", name, r.Dir)
	}
	if err != nil || r.managerIsConfigured(pkg.dir) {
		return false, nil // the manager explains a broken file best
	}
	line := pkg.script(call.script)
	if line == "" && call.script == "start" && files.IsFile(filepath.Join(pkg.dir, "server.js")) {
		line = "node server.js"
	}
	if line == "" && name == "npm" {
		return false, fmt.Errorf("%q has no script %q; \"npm run\" lists those it has", filepath.Join(pkg.dir, "package.json"), call.script)
	}
	plain, ok := parsePlain(line)
	if !ok || pkg.script("pre"+call.script) != "" || pkg.script("post"+call.script) != "" {
		return false, nil
	}
	r.setPackageEnv(manager, pkg, call, line)
	r.Dir = pkg.dir
	r.depth++
	return true, r.runPlain(plain, call.args)
}

// scriptCall is a package manager's command line that only runs a script.
type scriptCall struct {
	command, script string
	args            []string
}

func parseScriptCall(manager string, args []string) (call scriptCall, ok bool) {
	// The managers disagree on whether "--" itself reaches the script.
	if i := slices.Index(args, "--"); i >= 0 && manager == "npm" {
		args, call.args = args[:i], args[i+1:]
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return manager == "npm" && (arg == "-s" || arg == "--silent")
	})
	switch {
	case len(args) == 2 && (args[0] == "run" || args[0] == "run-script"):
		call.command, call.script = "run", args[1]
	case len(args) == 1 && args[0] == "start":
		call.command, call.script = "start", "start"
	case len(args) == 1 && manager != "npm" && (args[0] == "dev" || args[0] == "serve" || strings.Contains(args[0], ":")):
		// Any other bare word could be one of the manager's own commands.
		call.command, call.script = "run", args[0]
	}
	return call, call.script != "" && !strings.HasPrefix(call.script, "-")
}

// managerIsConfigured reports whether some setting changes how scripts run.
func (r *resolver) managerIsConfigured(packageDir string) bool {
	var settings strings.Builder
	for name := range r.env {
		if name := strings.ToLower(name); strings.HasPrefix(name, "npm_config_") {
			settings.WriteString(strings.ReplaceAll(name, "_", "-") + "\n")
		}
	}
	for _, dir := range slices.AppendSeq([]string{r.env["HOME"]}, upwards(packageDir)) {
		if files.Exists(filepath.Join(dir, ".pnp.cjs")) || files.Exists(filepath.Join(dir, ".pnp.js")) {
			return true
		}
		for _, name := range []string{".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"} {
			text, _ := app.ReadFile(filepath.Join(dir, name))
			settings.WriteString(text)
		}
	}
	return slices.ContainsFunc([]string{
		"node-options", "script-shell", "use-node-version", "config-workspace",
		"nodeOptions", "scriptShell", "useNodeVersion", "injectEnvironmentFiles",
	}, func(key string) bool { return strings.Contains(settings.String(), key) })
}

func (r *resolver) setPackageEnv(manager string, pkg *packageFile, call scriptCall, line string) {
	set := r.setCommandEnv
	if node := r.lookPath("node"); node != "" {
		set("NODE", files.RealPath(node))
		set("npm_node_execpath", files.RealPath(node))
	}
	var path []string
	for dir := range upwards(pkg.dir) {
		path = append(path, filepath.Join(dir, "node_modules", ".bin"))
	}
	set("PATH", strings.Join(append(path, r.searchPath()), ":"))
	set("PWD", pkg.dir)
	set("INIT_CWD", r.Dir)
	set("npm_command", call.command)
	set("npm_lifecycle_event", call.script)
	set("npm_lifecycle_script", line)
	set("npm_execpath", files.RealPath(manager))
	set("npm_config_local_prefix", pkg.dir)
	if own, err := nearestPackage(filepath.Dir(files.RealPath(manager))); err == nil && own.Name == filepath.Base(manager) {
		set("npm_config_user_agent", own.Name+"/"+own.Version)
	}
	set("npm_package_json", filepath.Join(pkg.dir, "package.json"))
	for key, value := range map[string]any{"name": pkg.Name, "version": pkg.Version, "config": pkg.Config, "engines": pkg.Engines, "bin": pkg.Bin} {
		if value != nil && value != "" {
			flatten("npm_package_"+key, value, set)
		}
	}
}

// flatten spells a JSON value as variables, the way npm does.
func flatten(name string, value any, set func(name, value string)) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			flatten(name+"_"+key, item, set)
		}
	case []any:
		for i, item := range value {
			flatten(name+"_"+strconv.Itoa(i), item, set)
		}
	case float64:
		set(name, strconv.FormatFloat(value, 'f', -1, 64))
	default:
		if value == nil || value == false {
			value = ""
		}
		set(name, fmt.Sprint(value))
	}
}
