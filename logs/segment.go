package logs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// readSize is how much of a past log is read, or handed on, at a time.
const readSize = 64 << 10

// pieceSize is how much of a line is looked at for a pattern or a stamp.
const pieceSize = 256 << 10

// A segment is one file of a log: an archive, or the current one.
type segment struct {
	io.ReaderAt
	file *os.File
	size int64
}

func openArchive(p place) (*segment, error) {
	file, st, err := p.openRegular(unix.O_RDONLY)
	if err == nil {
		return &segment{file, file, st.Size}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		file, st, err = p.sibling(p.name + packedSuffix).openRegular(unix.O_RDONLY)
	}
	if err != nil {
		return nil, err
	}
	u, err := unpack(io.NewSectionReader(file, 0, st.Size))
	if err != nil {
		file.Close()
		return nil, err
	}
	return &segment{u, file, u.size}, nil
}

// A piece is a line, or part of one that is longer than pieceSize.
type piece struct {
	text  []byte
	at    int64
	first bool
}

// A scanner reads lines in bounded memory.
type scanner struct{ in *bufio.Reader }

// scan visits the lines that start in [from, to), until visit returns false.
func (sc scanner) scan(ctx context.Context, s *segment, from, to int64, visit func(piece) bool) error {
	// The byte before from tells whether a line starts there.
	p := piece{at: max(from-1, 0), first: from == 0}
	sc.in.Reset(interruptible{ctx, io.NewSectionReader(s, p.at, s.size-p.at)})
	for started := false; p.at < to || started && !p.first; {
		var err error
		p.text, err = sc.in.ReadSlice('\n')
		started = started || p.first
		if started && len(p.text) > 0 && !visit(p) || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		p.at, p.first = p.at+int64(len(p.text)), err == nil
	}
	return nil
}

type interruptible struct {
	ctx context.Context
	in  io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.in.Read(p[:min(len(p), readSize)])
}

// last finds where the last n lines that match begin, looking no further back
// than floor. It returns how many it found, and floor if they are too few.
func (sc scanner) last(ctx context.Context, s *segment, floor, n int64, match func([]byte) bool) (start, found int64, err error) {
	var starts []int64
	for to, step := s.size, int64(4<<10); to > floor; to, step = to-step, min(2*step, pieceSize) {
		starts = starts[:0]
		err := sc.scan(ctx, s, max(to-step, floor), to, func(p piece) bool {
			if p.first && match(p.text) {
				starts = append(starts, p.at)
			}
			return true
		})
		if err != nil {
			return 0, 0, err
		}
		if found += int64(len(starts)); found >= n {
			return starts[found-n], n, nil
		}
	}
	return floor, found, nil
}

// since bisects for the first line whose stamp is not before t.
func (sc scanner) since(ctx context.Context, s *segment, t time.Time, stamp func([]byte) (time.Time, bool)) (int64, error) {
	start := s.size
	for low, high := int64(0), s.size; low < high; {
		middle := low + (high-low)/2
		from, to := middle, high
		high = middle
		err := sc.scan(ctx, s, from, to, func(p piece) bool {
			written, ok := stamp(p.text)
			switch {
			case !ok || !p.first:
				return true
			case written.Before(t):
				low, high = p.at+1, to
			default:
				start = p.at
			}
			return false
		})
		if err != nil {
			return 0, err
		}
	}
	return start, nil
}
