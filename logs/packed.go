package logs

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"io"
)

// A packed file is ordinary gzip that can also be read from any offset. Each
// block of the log is a gzip member of its own. A last, empty member lists in
// its header's extra field where they start, then the log's size and their count.
const (
	minBlock = 1 << 20
	// maxBlocks is what the extra field has room for.
	maxBlocks   = 8000
	indexHeader = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff"
	indexID     = "PM"
	// indexFooter is an empty deflate stream with its checksum and length.
	indexFooter = "\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

func blockSize(size int64) int64 { return max(minBlock, size/maxBlocks+1) }

func pack(ctx context.Context, out io.WriteSeeker, in io.ReaderAt, size int64) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	member, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	buf := make([]byte, 64<<10)
	var index []byte
	for at, block := int64(0), blockSize(size); at < size; at += block {
		start, err := out.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		index = binary.LittleEndian.AppendUint64(index, uint64(start))
		member.Reset(buffered)
		_, err = io.CopyBuffer(member, io.NewSectionReader(in, at, min(block, size-at)), buf)
		if err = errors.Join(err, member.Close(), buffered.Flush(), ctx.Err()); err != nil {
			return err
		}
	}
	count := len(index) / 8
	index = binary.LittleEndian.AppendUint64(index, uint64(size))
	index = binary.LittleEndian.AppendUint64(index, uint64(count))
	last := binary.LittleEndian.AppendUint16([]byte(indexHeader), uint16(len(indexID)+2+len(index)))
	last = binary.LittleEndian.AppendUint16(append(last, indexID...), uint16(len(index)))
	_, err := out.Write(append(append(last, index...), indexFooter...))
	return err
}

var errNoIndex = errors.New("pmgo did not compress it; read it with zcat")

// An unpacker reads a packed file as the log that it was.
type unpacker struct {
	in     *io.SectionReader
	size   int64
	index  []byte
	member gzip.Reader
	// block holds the log from the offset at.
	block []byte
	at    int64
}

func unpack(in *io.SectionReader) (*unpacker, error) {
	end := make([]byte, 16+len(indexFooter))
	at := in.Size() - int64(len(end))
	if _, err := in.ReadAt(end, at); err != nil || string(end[16:]) != indexFooter {
		return nil, errNoIndex
	}
	size, count := int64(binary.LittleEndian.Uint64(end)), int64(binary.LittleEndian.Uint64(end[8:]))
	// Deflate cannot shrink anything much more than a thousandfold.
	if size < 0 || size/2000 > in.Size() || count != (size+blockSize(size)-1)/blockSize(size) {
		return nil, errNoIndex
	}
	u := &unpacker{in: in, size: size, index: make([]byte, 8*count)}
	if _, err := in.ReadAt(u.index, at-8*count); err != nil {
		return nil, errNoIndex
	}
	return u, nil
}

func (u *unpacker) ReadAt(p []byte, at int64) (n int, err error) {
	for n < len(p) {
		if at >= u.size {
			return n, io.EOF
		}
		if at < u.at || at >= u.at+int64(len(u.block)) {
			if err := u.load(at / blockSize(u.size)); err != nil {
				u.block = nil
				return n, err
			}
		}
		copied := copy(p[n:], u.block[at-u.at:])
		n, at = n+copied, at+int64(copied)
	}
	return n, nil
}

func (u *unpacker) load(i int64) error {
	block := blockSize(u.size)
	if u.block == nil {
		u.block = make([]byte, min(block, u.size))
	}
	u.at = i * block
	u.block = u.block[:min(block, u.size-u.at)]
	start := int64(binary.LittleEndian.Uint64(u.index[8*i:]))
	if err := u.member.Reset(io.NewSectionReader(u.in, start, u.in.Size())); err != nil {
		return err
	}
	_, err := io.ReadFull(&u.member, u.block)
	return err
}
