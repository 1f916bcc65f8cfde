package logs

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"os"
	"regexp"
	"slices"
	"time"
)

// AllLines, as Query.Lines, sets no limit.
const AllLines = math.MaxUint32

// A Log is a file with the history of an origin.
type Log struct {
	Origin
	Path   string
	Format Format
}

// A Query selects lines.
type Query struct {
	// Lines is how many of the last to read from each log.
	Lines uint32
	// Grep may be nil, and Since zero.
	Grep  *regexp.Regexp
	Since time.Time
	// Follow, if not nil, selects the origins whose live lines are wanted. It is
	// called for each batch, and must not block.
	Follow func(Origin) bool
}

// A Reader reads history and then live lines, with no gap and no repeat.
type Reader struct {
	collector *Collector
	query     Query
	follower  *follower
	folders   listings
	scanner   scanner
	// matching holds the origins in the middle of a line, and whether it matched.
	matching map[Origin]bool
}

// Read starts a query. The caller closes the Reader.
func (c *Collector) Read(q Query) *Reader {
	r := &Reader{collector: c, query: q, matching: map[Origin]bool{}}
	if q.Follow != nil {
		r.follower = c.followers.add(q.Follow)
	}
	return r
}

// Close ends the following.
func (r *Reader) Close() {
	if r.follower != nil {
		r.follower.close()
	}
}

// Next waits for live chunks. Their text is shared, and must not be changed.
func (r *Reader) Next(ctx context.Context) ([]Chunk, error) {
	r.scanner, r.folders = scanner{}, listings{}
	chunks, err := r.follower.next(ctx)
	if r.query.Grep != nil {
		for i := range chunks {
			r.grep(&chunks[i])
		}
	}
	return chunks, err
}

func (r *Reader) grep(chunk *Chunk) {
	var kept []byte
	matched, continues := r.matching[chunk.Origin]
	for line := range bytes.Lines(chunk.Text) {
		if matched = continues && matched || r.match(line); matched {
			kept = append(kept, line...)
		}
		continues = false
	}
	if delete(r.matching, chunk.Origin); unfinished(chunk.Text) {
		r.matching[chunk.Origin] = matched
	}
	chunk.Text = kept
}

func (r *Reader) match(line []byte) bool {
	return r.query.Grep == nil || r.query.Grep.Match(bytes.TrimRight(line, "\r\n"))
}

// Arrange returns each file once, the one written last at the end.
func Arrange(logs []Log) []Log {
	var unique []Log
	index, written := map[string]int{}, map[string]int64{}
	for _, log := range logs {
		if i, seen := index[log.Path]; seen {
			if unique[i].ID != log.ID {
				unique[i].ID = -1
			}
		} else if !nowhere(log.Path) && ownDescriptor(log.Path) == 0 {
			index[log.Path], unique = len(unique), append(unique, log)
			if info, err := os.Stat(log.Path); err == nil {
				written[log.Path] = info.ModTime().UnixNano()
			}
		}
	}
	slices.SortStableFunc(unique, func(a, b Log) int { return cmp.Compare(written[a.Path], written[b.Path]) })
	return unique
}
