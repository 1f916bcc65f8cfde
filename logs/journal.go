package logs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/keeper"
)

const (
	// pipeSize is what a pipe holds until it is widened.
	pipeSize = 64 << 10
	// batchSize is the most that is taken from a pipe in one turn.
	batchSize = 4 * pipeSize
	// bodyLimit ends a batch of lines that grow much when they are framed.
	bodyLimit = 2 * batchSize
	// maxEscape is how many times longer JSON can make a line.
	maxEscape = 6
	noteSize  = 8 << 10
)

// The stages of a batch.
const (
	idle uint32 = iota
	writing
	written
	taking
)

// An entry describes the batch in hand. It lies in memory that outlives the
// daemon, and only the pages in use cost anything. The next daemon may be
// another build: a change of layout needs a new journalPrefix.
type entry struct {
	stage atomic.Uint32
	// last is the batch's last byte, by which the taking stage is checked.
	last   byte
	framed bool
	stream streamID
	size   int64
	// The body is input[:size], or output[:bodySize] if it is framed.
	bodySize int64
	writes   [2]write
	// end finishes the line that the batch leaves open; it is empty if none is.
	end    note
	input  [batchSize]byte
	output [bodyLimit + maxEscape*batchSize + 2*noteSize]byte
}

// A write appends lead and then the body, less its first skip bytes, to a file
// that had this inode and size.
type write struct {
	inode uint64
	size  int64
	skip  int64
	lead  note
}

type note struct {
	size int64
	text [noteSize]byte
}

func (n *note) bytes() []byte { return n.text[:n.size] }

func (n *note) set(text []byte) { n.size = int64(copy(n.text[:], text)) }

func (e *entry) body() []byte {
	if e.framed {
		return e.output[:e.bodySize]
	}
	return e.input[:e.size]
}

// A journal is one worker's entry, and its scratch space.
type journal struct {
	*entry
	name   string
	memory []byte
	// scratch is the pipe through which other pipes are looked at.
	scratch [2]int
	frame   frame
}

func newJournal(vault keeper.Vault) (*journal, error) {
	fd, err := unix.MemfdCreate("pmgo-log-journal", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	j, err := mapJournal(fmt.Sprintf("%s%x", journalPrefix, rand.Uint64()), fd)
	if err == nil {
		vault.Put(j.name, nil, fd)
	}
	return j, err
}

func mapJournal(name string, fd int) (*journal, error) {
	const size = unsafe.Sizeof(entry{})
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	j := &journal{entry: (*entry)(unsafe.Pointer(&memory[0])), name: name, memory: memory}
	if err := unix.Pipe2(j.scratch[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(err, unix.Munmap(memory))
	}
	_, _ = unix.FcntlInt(uintptr(j.scratch[0]), unix.F_SETPIPE_SZ, batchSize) // if not, batches are smaller
	return j, nil
}

func (j *journal) discard(vault keeper.Vault) {
	vault.Delete(j.name)
	_ = unix.Munmap(j.memory)
	descriptor.CloseAll(j.scratch[:])
}

// peek returns the bytes at the front of a pipe, and leaves them there.
func (j *journal) peek(pipe int) []byte {
	n, _ := unix.Tee(pipe, j.scratch[1], batchSize, unix.SPLICE_F_NONBLOCK)
	if n <= 0 {
		return nil
	}
	read, _ := unix.Read(j.scratch[0], j.input[:n])
	return j.input[:max(read, 0)]
}

// take removes the batch from its pipe, exactly once. It spoils the last byte
// of its copy and reads the batch over that, so the read is its own receipt.
func (j *journal) take(pipe int) {
	if j.size > 0 {
		receipt := &j.input[j.size-1]
		if j.stage.Load() == writing {
			j.last = *receipt
			j.stage.Store(written)
		}
		if j.stage.Load() == written {
			*receipt = ^j.last
			j.stage.Store(taking)
		}
		if *receipt != j.last {
			_, _ = unix.Read(pipe, j.input[:j.size])
		}
	}
	j.stage.Store(idle)
}
