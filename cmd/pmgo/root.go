package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/ecosystem"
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
	root.Flags().Lookup("Version").Hidden = true

	// Help lists the verbs as they stand here, the everyday ones first.
	cobra.EnableCommandSorting = false
	group := func(title string, verbs ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, verb := range verbs {
			verb.GroupID = title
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

func unknownVerb(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if advice := instead(args[0]); advice != "" {
		return fmt.Errorf("pmgo has no %q command: %s", args[0], advice)
	}
	next := "see `pmgo --help`"
	if len(args[0]) < 4 {
		root.SuggestionsMinimumDistance = 1
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		next = "did you mean `pmgo " + strings.Join(near, "` or `pmgo ") + "`?"
	} else if strings.ContainsAny(args[0], "./") {
		next = "to run it, use `pmgo start " + args[0] + "`"
	}
	return fmt.Errorf("unknown command %q; %s", args[0], next)
}

// verbFirst moves the verb in front of its flags. Cobra would take the verb
// in `pmgo --watch start app.js` for the flag's value.
func verbFirst(root *cobra.Command, args []string) []string {
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return args
	}
	// In `--name log start x` the verb is the one that knows the flag.
	for _, known := range []bool{true, false} {
		for i, arg := range args {
			for _, verb := range root.Commands() {
				if (verb.Name() == arg || verb.HasAlias(arg)) && onlyFlags(verb, args[:i], known) {
					return slices.Concat(args[i:i+1], args[:i], args[i+1:])
				}
			}
		}
	}
	return args
}

// onlyFlags reports whether args are whole flags, with their values. With
// known, the last must be one that the verb has.
func onlyFlags(verb *cobra.Command, args []string, known bool) bool {
	verb.InheritedFlags() // adds them to verb.Flags
	for len(args) > 0 {
		name, ok := strings.CutPrefix(args[0], "-")
		if !ok || name == "-" {
			return false
		}
		flag := verb.Flags().Lookup(strings.TrimPrefix(name, "-"))
		if len(name) == 1 {
			flag = verb.Flags().ShorthandLookup(name)
		}
		args = args[1:]
		if known && flag == nil && len(args) == 0 && !strings.Contains(name, "=") {
			return false
		}
		if flag != nil && flag.NoOptDefVal == "" {
			if len(args) == 0 {
				return false
			}
			args = args[1:]
		}
	}
	return true
}

func usageError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if near := ecosystem.Nearest(unknown.GetSpecifiedName(), names); len(unknown.GetSpecifiedName()) > 1 && near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// takes accepts between least and most arguments, where -1 is any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		var problem error
		switch {
		case len(args) < least:
			problem = errors.New("an argument is missing")
		case most >= 0 && len(args) > most:
			problem = fmt.Errorf("unexpected argument %q", args[most])
		default:
			return nil
		}
		return fmt.Errorf("%w; usage: %s %s", problem, cmd.Root().Name(), cmd.Use)
	}
}
