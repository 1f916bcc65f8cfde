package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pmgo/pmgo/ecosystem"
)

// impliedVerb lets a link to pmgo stand in for PM2's container commands.
func impliedVerb(args []string) []string {
	switch filepath.Base(os.Args[0]) {
	case "pm2-runtime", "pm2-docker", "pmgo-runtime":
		return append([]string{"runtime"}, args...)
	}
	return args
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

// hide keeps flags out of the help.
func hide(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}
