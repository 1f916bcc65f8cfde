package logs

import (
	"context"
	"errors"
	"io/fs"
	"maps"

	"golang.org/x/sys/unix"
)

// tidySoon has the archives of a log pruned and compressed, in the background
// and one log at a time. The caller holds c.mu.
func (c *Collector) tidySoon(path string, r Rotation) {
	c.save(tidyPrefix+path, r)
	c.untidy[path] = r
	if !c.tidying && !c.closed {
		c.tidying = true
		c.jobs.Go(c.tidyAll)
	}
}

func (c *Collector) tidyAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.untidy) > 0 && !c.closed {
		for path, r := range maps.Clone(c.untidy) {
			delete(c.untidy, path)
			c.mu.Unlock()
			more, err := c.tidy(path, r)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && c.background.Err() == nil {
				c.report("cannot compress the old logs of %q: %v; the next rotation tries again", path, cause(err))
			}
			c.mu.Lock()
			if _, again := c.untidy[path]; more && !again {
				c.untidy[path] = r
			} else if !again && !c.closed {
				c.vault.Delete(tidyPrefix + path)
			}
		}
	}
	c.tidying = false
}

// tidy removes the surplus archives and compresses the others. It stops early
// after a rotation, so that a flood cannot outrun the pruning.
func (c *Collector) tidy(path string, r Rotation) (more bool, err error) {
	p, err := locate(path, false)
	if err != nil {
		return false, err
	}
	defer p.close()
	rotations := c.rotations.Load()
	archives, err := new(listings).archives(p, rotations)
	surplus := max(len(archives)-max(r.MaxFiles, 0), 0)
	for _, a := range archives[:surplus] {
		err = errors.Join(err, a.remove(p))
	}
	if err != nil {
		return false, err
	}
	for _, a := range archives[surplus:] {
		err := compress(c.background, p.sibling(a.name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotAFile) {
			continue
		}
		if err != nil || c.rotations.Load() != rotations {
			return err == nil, err
		}
	}
	return false, nil
}

// compress replaces a file by its packed form. The original goes last, so a
// crash only means doing it again.
func compress(ctx context.Context, plain place) error {
	in, st, err := plain.openRegular(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer in.Close()
	part, packed := plain.sibling(plain.name+partSuffix), plain.sibling(plain.name+packedSuffix)
	_ = part.remove()
	out, err := part.create(&st)
	if err != nil {
		return err
	}
	if err = errors.Join(pack(ctx, out, in, st.Size), out.Sync(), out.Close()); err == nil {
		err = part.rename(packed.name)
	}
	if err != nil {
		_ = part.remove()
		return err
	}
	if err = plain.remove(); errors.Is(err, fs.ErrNotExist) {
		// The log was flushed meanwhile.
		return packed.remove()
	}
	return err
}
