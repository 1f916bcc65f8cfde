package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pmgo/pmgo/ecosystem"
)

func newInit(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Aliases: []string{"ecosystem"},
		Short:   "Write a first config file; it never overwrites one",
		Long: `Write a first config file, by default ecosystem.config.js; it never overwrites one.

The app's name and script come from package.json, if there is one.`,
		Example: "  pmgo init\n  pmgo init ecosystem.yaml",
		Args:    takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			name := "ecosystem.config.js"
			if len(args) > 0 && args[0] != "simple" { // PM2's word for what this writes anyway.
				name = args[0]
			}
			text, err := ecosystem.Starter(filepath.Dir(name), name)
			if err != nil {
				return err
			}
			if err := writeNew(name, text); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("cannot write %q: it already exists; edit it, or give another name", name)
			} else if err != nil {
				return fmt.Errorf("cannot write %q: %w", name, err)
			}
			c.done("wrote %s; run it with `pmgo start %[1]s`", name)
			return nil
		},
	}
}

func writeNew(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(name)
	}
	return err
}
