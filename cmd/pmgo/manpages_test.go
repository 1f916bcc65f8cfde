package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var manualDir = flag.String("manual", "", "write man pages and completions under this absolute `path`")

// TestManual is also how packaging/build makes these files.
func TestManual(t *testing.T) {
	dir := cmp.Or(*manualDir, t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := documentedRoot()
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	check(os.MkdirAll(man, 0o755))
	check(os.MkdirAll(completions, 0o755))
	check(root.GenBashCompletionFileV2(filepath.Join(completions, "pmgo.bash"), true))
	check(root.GenZshCompletionFile(filepath.Join(completions, "_pmgo")))
	check(root.GenFishCompletionFile(filepath.Join(completions, "pmgo.fish"), true))
	for _, group := range root.Groups() {
		for _, verb := range verbsOf(root, group) {
			check(os.WriteFile(filepath.Join(man, pageName(verb)+".1"), manPage(verb), 0o644))
		}
	}
	check(os.WriteFile(filepath.Join(man, "pmgo.1"), manPage(root), 0o644))

	for name, want := range map[string]string{"pmgo.1": ".BR pmgo\\-list (1)", "pmgo-list.1": `\-\-sort`} {
		page, err := os.ReadFile(filepath.Join(man, name))
		check(err)
		if !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %s:\n%s", name, want, page)
		}
	}
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// manPage stands in for cobra's generator, which reads help as Markdown and
// drops the names of the flags' values.
func manPage(cmd *cobra.Command) []byte {
	var page []byte
	add := func(format string, texts ...string) {
		args := make([]any, len(texts))
		for i, text := range texts {
			args[i] = roff(text)
		}
		page = fmt.Appendf(page, format+"\n", args...)
	}
	add(".TH %s 1 \"\" pmgo \"pmgo manual\"\n.nh\n.ad l", strings.ToUpper(pageName(cmd)))
	add(".SH NAME\n%s \\- %s\n.SH SYNOPSIS", pageName(cmd), cmd.Short)
	if cmd.HasParent() {
		add(".B pmgo\n%s", cmd.Use)
	} else {
		add(".B pmgo\nCOMMAND [ARGUMENT...]")
	}
	add(".SH DESCRIPTION\n%s", cmp.Or(cmd.Long, cmd.Short+"."))
	if len(cmd.Aliases) > 0 {
		add(".PP\nAlso called %s.", strings.Join(cmd.Aliases, ", "))
	}
	for _, group := range cmd.Groups() {
		add(".SS %s", group.ID)
		for _, verb := range verbsOf(cmd, group) {
			add(".TP 22\n.BR %s (1)\n%s", pageName(verb), verb.Short)
		}
	}
	if cmd.HasAvailableLocalFlags() {
		add(".SH OPTIONS")
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if name, usage := explainFlag(f); !f.Hidden {
				add(".TP\n.B %s\n%s", name, usage)
			}
		})
	}
	if cmd.Example != "" {
		add(".SH EXAMPLES\n.nf%s\n.fi", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	if cmd.HasParent() {
		add(".SH SEE ALSO\n.BR pmgo (1)")
	} else {
		add(".SH ENVIRONMENT\n.TP\n.B PMGO_HOME\n%s", "The folder of the daemon's socket, list and logs, by default ~/.pmgo.")
		add(".TP\n.B NO_COLOR\nTurns colours off.\n.SH EXIT STATUS\n0 when the command did what it says, and 1 otherwise.")
	}
	return page
}

// roff keeps text from being read as requests, and examples fit to be pasted.
func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, ".", `\&.`).Replace(text)
}
