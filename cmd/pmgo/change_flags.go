package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/ecosystem"
)

// newLaunch returns the change of a verb that launches apps, and adds its flags.
func newLaunch(c *cli, cmd *cobra.Command) *change {
	set := cmd.Flags()
	ch := &change{cli: c, flags: c.appFlags(cmd)}
	set.BoolVar(&ch.noWait, "no-wait", false, "return once the processes exist, ready or not")
	set.Func("wait", "fail unless the instances stay up for this `duration` once ready", func(text string) (err error) {
		ch.wait, err = app.ParseDuration(text)
		return err
	})
	set.BoolVarP(&ch.updateEnv, "update-env", "a", false, "give running apps this shell's variables")
	acceptAndIgnore(cmd)
	return ch
}

// appFlags adds the keys' flags to a verb. They would add a tenth to the time of
// an everyday command, so a verb that the command line does not name goes without.
func (c *cli) appFlags(cmd *cobra.Command) *ecosystem.Flags {
	if c.args != nil && !slices.Contains(c.args, cmd.Name()) && !slices.ContainsFunc(c.args, cmd.HasAlias) {
		return nil
	}
	return ecosystem.AllFlags(cmd.Flags())
}

// acceptAndIgnore adds PM2's flags that ask for what pmgo does anyway.
func acceptAndIgnore(cmd *cobra.Command) {
	cmd.Flags().Int("parallel", 0, "")
	hide(cmd.Flags(), "parallel")
	for _, name := range []string{"force", "watch"} {
		if cmd.Flags().Lookup(name) == nil {
			cmd.Flags().Bool(name, false, "")
			hide(cmd.Flags(), name)
		}
	}
}
