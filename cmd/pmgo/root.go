package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/internal/version"
)

func newRoot(c *cli) *cobra.Command {
	root := &cobra.Command{
		Use:   "pmgo",
		Short: "Keep programs running, on every core, through reloads that lose no request",
		Long: `pmgo keeps programs running, on every core, through reloads that lose no request.
It takes PM2's commands and ecosystem files.

A TARGET is a name, an id, a namespace, a /regex/ or "all".`,
		Example: `  pmgo start app.js -i max
  pmgo list
  pmgo reload app`,
		Args:          unknownVerb,
		RunE:          c.withoutVerb,
		SilenceErrors: true,
		SilenceUsage:  true,
		// A mistyped verb matters more than the flags that came with it.
		FParseErrWhitelist:         cobra.FParseErrWhitelist{UnknownFlags: true},
		SuggestionsMinimumDistance: 2,
	}
	root.SetIn(c.stdin)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetFlagErrorFunc(usageError)
	root.SetHelpFunc(c.help)

	flags := root.PersistentFlags()
	flags.BoolVarP(&c.silent, "silent", "s", false, "print no progress and no table, only errors")
	flags.BoolVarP(&c.mini, "mini-list", "m", false, "print the list as plain blocks")
	flags.BoolVar(&c.noColor, "no-color", false, "print no colours")
	root.Flags().BoolP("version", "v", false, "print the version (also -V)")
	root.Flags().BoolP("Version", "V", false, "")
	hide(root.Flags(), "Version")

	// Help lists the verbs as they stand here, the everyday ones first.
	cobra.EnableCommandSorting = false
	group := func(title string, verbs ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, verb := range verbs {
			verb.GroupID = title
			if verb.Use == verb.Name() {
				verb.ValidArgsFunction = cobra.NoFileCompletions
			}
		}
		root.AddCommand(verbs...)
	}
	group("Run apps",
		newStart(c),
		newStop(c),
		newRestart(c),
		newReload(c),
		newDelete(c),
		newScale(c),
		newReset(c),
		newServe(c),
	)
	group("Look at apps",
		newList(c),
		newDescribe(c),
		newMonit(c),
		newEvents(c),
		newMetrics(c),
		newJlist(c),
		newPrettylist(c),
		newPid(c),
		newID(c),
		newEnv(c),
	)
	group("Logs",
		newLogs(c),
		newFlush(c),
		newReloadLogs(c),
		newAttach(c),
	)
	group("Talk to apps",
		newSendSignal(c),
		newSend(c),
		newTrigger(c),
	)
	group("Config files",
		newApply(c),
		newValidate(c),
		newInit(c),
		newSchema(c),
		newImport(c),
		newExport(c),
	)
	group("The daemon and the host",
		newSave(c),
		newResurrect(c),
		newCleardump(c),
		newPing(c),
		newKill(c),
		newUpdate(c),
		newStartup(c),
		newUnstartup(c),
		newDoctor(c),
		newDaemon(c),
		newRuntime(c),
	)
	return root
}

// run executes one command line, and returns the exit status.
func (c *cli) run(ctx context.Context, args []string) int {
	args = impliedVerb(args)
	c.args = args
	root := newRoot(c)
	root.SetArgs(verbFirst(root, args))
	return c.report(root.ExecuteContext(ctx))
}

// help wraps the flags to the terminal. Cobra's own way to that is a template,
// which would keep the linker from dropping any unused method.
func (c *cli) help(cmd *cobra.Command, _ []string) {
	usage := cmd.UsageString()
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		usage = strings.Replace(usage, flags.FlagUsages(), flags.FlagUsagesWrapped(c.terminal(c.stdout).Width), 1)
	}
	fmt.Fprintf(c.stdout, "%s\n\n%s", strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)), usage)
}

func (c *cli) withoutVerb(root *cobra.Command, _ []string) error {
	if root.Flags().Changed("version") || root.Flags().Changed("Version") {
		fmt.Fprintln(c.stdout, version.String())
		return nil
	}
	fmt.Fprint(c.stderr, root.UsageString())
	return exitStatus(1)
}
