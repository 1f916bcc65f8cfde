package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/internal/files"
)

// isNode also knows the names that distributions give it, such as node-22.
func isNode(name string) bool {
	name = strings.TrimRight(name, "-0123456789")
	return name == "node" || name == "nodejs"
}

// isLauncher knows the Node programs whose job is to start another.
func isLauncher(name string) bool {
	switch name {
	case "npx", "pnpx", "corepack", "tsx", "ts-node", "ts-node-dev", "babel-node", "nest", "nodemon",
		"cross-env", "dotenv", "dotenvx", "env-cmd", "concurrently", "coffee", "lsc":
		return true
	}
	return isPackageManager(name)
}

// launches reports whether a Node script may start the real server as its
// child, and so would swallow the role of cluster worker. Any installed tool
// might; only an app that asks for what needs that role is given the benefit
// of the doubt.
func (r *resolver) launches(f file) bool {
	if isLauncher(filepath.Base(f.path)) {
		return true
	}
	return r.spec.Balance == "" && (!f.own || installed(f.pinned))
}

// runNodeCommand treats "node app.js" as the script app.js.
func (r *resolver) runNodeCommand(node string, args []string) error {
	r.Path, r.Interpreter = calledAs(node), "node"
	r.Script = r.Path
	r.classify(node)
	args = slices.Concat(r.spec.InterpreterArgs, args)
	i := scriptIndex(args)
	if i < len(args) {
		script := ownFile(r.local(args[i]))
		if files.Exists(script.path) {
			r.Script, args[i] = script.pinned, script.pinned
		} else if i == 0 && slices.Contains(interpretersFor(script.path), "node") {
			return r.missing(script.path)
		}
		if r.launches(script) {
			r.Kind = Wrapper
		}
	}
	if nodeLaunches(args[:i]) {
		r.Kind = Wrapper
	}
	r.Args = append([]string{r.Path}, args...)
	return nil
}

// findNvmNode picks the newest Node under nvm that matches a version such as 26.1.
func (r *resolver) findNvmNode(version string) (string, error) {
	dir := filepath.Join(cmp.Or(r.env["NVM_DIR"], filepath.Join(r.env["HOME"], ".nvm")), "versions", "node")
	entries, _ := os.ReadDir(dir)
	var best string
	for _, entry := range entries {
		matches := strings.HasPrefix(entry.Name()+".", "v"+strings.TrimPrefix(version, "v")+".")
		if matches && slices.Compare(versionNumbers(entry.Name()), versionNumbers(best)) > 0 {
			best = entry.Name()
		}
	}
	if path := filepath.Join(dir, best, "bin", "node"); best != "" && files.IsExecutable(path) {
		return path, nil
	}
	return "", fmt.Errorf("interpreter not found: Node %s is not in %q; run nvm install %[1]s", version, dir)
}

func versionNumbers(version string) (numbers []int) {
	for part := range strings.SplitSeq(strings.TrimPrefix(version, "v"), ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}
