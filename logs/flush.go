package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Flush empties a log, and removes the files that were rotated out of it.
func (c *Collector) Flush(ctx context.Context, paths ...string) error {
	var problems []error
	var folders listings
	for _, path := range paths {
		if nowhere(path) || ownDescriptor(path) != 0 {
			continue
		}
		err := c.withFile(ctx, path, func(*file) error { return c.empty(path, &folders) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotAFile) {
			problems = append(problems, fmt.Errorf("cannot empty the log %q: %w", path, cause(err)))
		}
	}
	return errors.Join(problems...)
}

func (c *Collector) empty(path string, folders *listings) error {
	p, err := locate(path, false)
	if err != nil {
		return err
	}
	defer p.close()
	archives, err := folders.archives(p, c.rotations.Load())
	for _, a := range archives {
		err = errors.Join(err, a.remove(p))
	}
	if err != nil {
		return err
	}
	out, _, err := p.openRegular(unix.O_WRONLY | unix.O_TRUNC)
	if err != nil {
		return err
	}
	return out.Close()
}
