package logs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A view is a log as it stood at one instant.
type view struct {
	*Reader
	log      Log
	place    place
	end      Cursor
	current  *segment
	archives []archive
	// floors holds, by segment, where the lines since the query's time begin.
	floors map[int]int64
}

// A position counts segments from the oldest archive.
type position struct {
	segment int
	offset  int64
}

// History emits a log's lines: those that the query selects, or those after a
// cursor that is not nil. Emit must not keep the text. The cursor returned is
// where the live lines begin.
func (r *Reader) History(ctx context.Context, log Log, after *Cursor, emit func(Chunk) error) (Cursor, error) {
	if r.scanner.in == nil {
		r.scanner.in = bufio.NewReaderSize(nil, pieceSize)
	}
	v := &view{Reader: r, log: log, place: place{dir: -1}, current: &segment{}, floors: map[int]int64{}}
	defer v.close()
	err := v.open(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotAFile) {
		return v.end, nil
	}
	var start position
	if err == nil && after != nil {
		start = v.find(*after)
	} else if err == nil && !r.query.Since.IsZero() && !log.Format.Dated() {
		return v.end, v.undated()
	} else if err == nil {
		start, err = v.search(ctx)
	}
	for ; err == nil && start.segment <= len(v.archives); start = (position{segment: start.segment + 1}) {
		err = v.with(start.segment, func(s *segment) error { return v.emit(ctx, s, start, emit) })
	}
	if err != nil {
		err = fmt.Errorf("cannot read the log %q: %w", log.Path, cause(err))
	}
	return v.end, err
}

// undated explains why Since cannot be answered, unless there is nothing to miss.
func (v *view) undated() error {
	if v.current.size == 0 && len(v.archives) == 0 {
		return nil
	}
	return fmt.Errorf("cannot tell when %q wrote its lines: they have no date; set time: true, or start it with --time", v.log.Name)
}

func (v *view) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, closePatience, errors.New("writing to it hangs"))
	defer cancel()
	return v.collector.withFile(ctx, v.log.Path, func(f *file) error {
		defer func() { v.end.Path, v.end.Time = v.log.Path, f.now() }()
		p, err := locate(v.log.Path, false)
		if err != nil {
			return err
		}
		v.place = p
		file, st, err := p.openRegular(unix.O_RDONLY)
		if err == nil {
			v.current, v.end.Offset = &segment{file, file, st.Size}, st.Size
			if v.follower != nil {
				v.follower.skip(v.log.Path)
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		v.archives, err = v.folders.archives(p, v.collector.rotations.Load())
		f.date(v.archives)
		return err
	})
}

// endedBy counts the archives that were rotated no later than t.
func endedBy(archives []archive, t time.Time) int {
	if i := slices.IndexFunc(archives, func(a archive) bool { return a.ended.After(t) }); i >= 0 {
		return i
	}
	return len(archives)
}

func (v *view) close() {
	v.place.close()
	v.current.file.Close()
}

// with calls do for segment i, unless that has been pruned meanwhile.
func (v *view) with(i int, do func(*segment) error) error {
	if i == len(v.archives) {
		return do(v.current)
	}
	s, err := openArchive(v.place.sibling(v.archives[i].name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		defer s.file.Close()
		err = do(s)
	}
	if err != nil {
		return fmt.Errorf("in %s: %w", v.archives[i].name, cause(err))
	}
	return nil
}

func (v *view) find(c Cursor) position {
	start := position{segment: endedBy(v.archives, c.Time)}
	_ = v.with(start.segment, func(s *segment) error {
		if c.Offset <= s.size {
			start.offset = max(c.Offset, 0)
		}
		return nil
	})
	return start
}

// search finds the first line that the query selects.
func (v *view) search(ctx context.Context) (start position, err error) {
	if v.query.Lines == 0 {
		return position{len(v.archives), v.current.size}, nil
	}
	first := 0
	if since := v.query.Since; !since.IsZero() {
		first = endedBy(v.archives, since.Add(-1))
		err = v.findFloors(ctx, first)
	}
	if start.segment = first; v.query.Lines == AllLines {
		return start, err
	}
	for i, wanted := len(v.archives), int64(v.query.Lines); err == nil && wanted > 0 && i >= first; i-- {
		start = position{segment: i}
		err = v.with(i, func(s *segment) (err error) {
			var found int64
			start.offset, found, err = v.scanner.last(ctx, s, v.floors[i], wanted, v.match)
			wanted -= found
			return err
		})
	}
	return start, err
}

// findFloors searches the first segment for Since. It also searches each that
// follows a name in the future, as that says nothing of when it began.
func (v *view) findFloors(ctx context.Context, first int) (err error) {
	for i := first; err == nil && i <= len(v.archives); i++ {
		if i == first || v.archives[i-1].ended.After(time.Now()) {
			err = v.with(i, func(s *segment) (err error) {
				v.floors[i], err = v.scanner.since(ctx, s, v.query.Since, v.log.Format.stampReader())
				return err
			})
		}
	}
	return err
}

func (v *view) emit(ctx context.Context, s *segment, start position, emit func(Chunk) error) (err error) {
	from := max(start.offset, v.floors[start.segment])
	if from >= s.size {
		return nil
	}
	chunk := Chunk{Origin: v.log.Origin, Records: v.log.Format.JSON, Cursor: v.end}
	if start.segment < len(v.archives) {
		chunk.Cursor.Time = v.archives[start.segment].ended.Add(-1)
	}
	flush := func() {
		if len(chunk.Text) > 0 && err == nil {
			err = emit(chunk)
		}
		chunk.Text = chunk.Text[:0]
	}
	// A cursor may stand in mid-line, so the text is scanned as if it began there.
	rest := &segment{ReaderAt: io.NewSectionReader(s, from, s.size-from), size: s.size - from}
	matched := false
	scanErr := v.scanner.scan(ctx, rest, 0, rest.size, func(p piece) bool {
		if p.first {
			matched = v.match(p.text)
		}
		if matched {
			chunk.Text = append(chunk.Text, p.text...)
		}
		chunk.Cursor.Offset = from + p.at + int64(len(p.text))
		if len(chunk.Text) >= readSize {
			flush()
		}
		return err == nil
	})
	flush()
	return cmp.Or(err, scanErr)
}
