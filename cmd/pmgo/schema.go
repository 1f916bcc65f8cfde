package main

import (
	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/ecosystem"
)

func newSchema(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of config files, for an editor",
		Example: "  pmgo schema > ecosystem.schema.json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := c.stdout.Write(ecosystem.Schema())
			return err
		},
	}
}
