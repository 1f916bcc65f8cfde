package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

// runPM2 runs the real PM2. It and its daemon get a network namespace with no
// way out, because PM2 looks for updates.
func runPM2(h *Host, args ...string) Result {
	h.T.Helper()
	cmd := h.Command("pm2", args...)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	return h.Spawn(cmd).Wait()
}

func needPM2(h *Host) {
	h.T.Helper()
	if testing.Short() {
		h.T.Skip("PM2 is slow")
	}
	testenv.NeedRoot(h.T)
	h.NeedPackages("pm2")
	h.T.Cleanup(func() {
		if len(h.Processes()) > 0 {
			runPM2(h, "kill")
		}
	})
}

// A contestant is PM2 or pmgo, on a host of its own.
type contestant struct {
	*Host
	run func(h *Host, args ...string) Result
}

// contestants returns the two, with the same files. Each app that stays up
// leaves its environment in PID.env.
func contestants(t *testing.T, files map[string]string) (pm2, pmgo contestant) {
	pm2, pmgo = contestant{NewHost(t), runPM2}, contestant{NewHost(t), (*Host).Run}
	needPM2(pm2.Host)
	pm2.Setenv("PM2_HOME", string(pm2.Home))
	for _, c := range []contestant{pm2, pmgo} {
		c.Setenv("PATH", pm2.Getenv("PATH"))
		c.Write("package.json", `{"version": "1.2.3"}`)
		c.Write("job.sh", "trap 'exit 0' INT TERM; env -0 > $$.tmp; mv $$.tmp $$.env; read -r line")
		c.Write("web.js", `const fs = require('fs'), { env, pid } = process;
fs.writeFileSync(pid + '.tmp', Object.keys(env).map((name) => name + '=' + env[name]).join('\0'));
fs.renameSync(pid + '.tmp', pid + '.env');
process.on('SIGINT', () => process.exit(0));
require('net').createServer().listen(0, '127.0.0.1');`)
		for name, text := range files {
			c.Write(name, text)
		}
	}
	return pm2, pmgo
}

// An outcome is what a script can see after a command. Its keys are "exit",
// "ids", "log files", "ID FIELD" for jlist and "ID $NAME" for the child's
// environment.
type outcome map[string]string

// do runs a command line, which may start with NAME=value words.
func (c contestant) do(line string) Result {
	c.T.Helper()
	h, words := c.Host, strings.Fields(line)
	for ; strings.Contains(words[0], "="); words = words[1:] {
		h = h.With(words[0])
	}
	return c.run(h, words...)
}

// outcomeOf runs command lines that "; " separates.
func (c contestant) outcomeOf(lines string) outcome {
	c.T.Helper()
	var result Result
	for line := range strings.SplitSeq(lines, "; ") {
		result = c.do(line)
	}
	seen := outcome{"exit": fmt.Sprint(result.Code), "ids": ""}
	if strings.HasPrefix(lines, "id ") {
		seen["stdout"] = result.Stdout
	}
	var list []Instance
	decoder := json.NewDecoder(strings.NewReader(c.do("jlist").Stdout))
	decoder.UseNumber()
	c.Check(decoder.Decode(&list))
	for _, in := range list {
		seen["ids"] += fmt.Sprint(in.ID, ":", in.Name, " ")
		c.look(in, seen)
	}
	logs, _ := os.ReadDir(c.Home.Logs())
	for _, entry := range logs {
		seen["log files"] += entry.Name() + " "
	}
	for key, value := range seen {
		seen[key] = strings.TrimSpace(strings.ReplaceAll(value, c.root, ""))
	}
	return seen
}

func (c contestant) look(in Instance, seen outcome) {
	set := func(key string, value any) { seen[fmt.Sprint(in.ID, " ", key)] = fmt.Sprint(value) }
	set("has a pid", in.Pid > 0)
	for name, value := range in.PM2Env {
		set(name, value)
	}
	env, _ := in.PM2Env["env"].(map[string]any)
	for name, value := range env {
		set("env."+name, value)
	}
	if in.Status() != "online" {
		return
	}
	for entry := range strings.SplitSeq(c.AwaitText(fmt.Sprint(in.Pid, ".env"), "="), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			set("$"+name, value)
		}
	}
}

var (
	// varying names need only be there. PM2 counts even a restart by hand as
	// unstable if it comes within a second.
	varying = strings.Fields("created_at pm_uptime unstable_restarts unique_id env axm_monitor axm_actions axm_options")
	// empty values say nothing. PM2 gives one to a variable that has the app's name.
	empty = []string{"", "{}", "[]", "map[]", "[object Object]"}
	// incidental names come from the shell or from Node, not from the supervisor.
	incidental = []string{"_", "SHLVL", "NODE_CHANNEL_FD", "NODE_CHANNEL_SERIALIZATION_MODE", home.Var}
)

// differences lists what PM2 shows and pmgo does not. More is no difference.
// The names in omitted may be missing, but not wrong.
func differences(pm2, pmgo outcome, omitted []string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(pm2)) {
		_, name, _ := strings.Cut(key, " ")
		name = strings.TrimPrefix(strings.TrimPrefix(name, "$"), "env.")
		want := pm2[key]
		got, present := pmgo[key]
		switch {
		case present && (got == want || slices.Contains(varying, name)), slices.Contains(incidental, name):
		case !present && (slices.Contains(omitted, name) || slices.Contains(omitted, "$"+name) && strings.Contains(key, "$")):
		case !present && slices.Contains(empty, want):
		case !present:
			lines = append(lines, fmt.Sprintf("%s: %q under PM2, absent here", key, want))
		default:
			lines = append(lines, fmt.Sprintf("%s: %q under PM2, %q here", key, want, got))
		}
	}
	return lines
}

func migrationGuide(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(Repo("docs"), "migrating-from-pm2.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
