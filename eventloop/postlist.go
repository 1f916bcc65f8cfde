package eventloop

import "sync"

// postList is a list of blocks, so that a backlog is never copied while the
// inbox is locked, and its memory goes as soon as it has been served.
type postList struct{ first, last *postBlock }

type postBlock struct {
	next  *postBlock
	count int
	posts [253]func() // fills 2 KB, with the allocator's header
}

var spareBlocks = sync.Pool{New: func() any { return new(postBlock) }}

func (list *postList) push(fn func()) {
	block := list.last
	if block == nil || block.count == len(block.posts) {
		block = list.extend()
	}
	block.posts[block.count] = fn
	block.count++
}

func (list *postList) extend() *postBlock {
	block := spareBlocks.Get().(*postBlock)
	if list.last == nil {
		list.first = block
	} else {
		list.last.next = block
	}
	list.last = block
	return block
}

// recycle gives the block up, and returns the next.
func (block *postBlock) recycle() *postBlock {
	next := take(&block.next)
	clear(block.posts[:take(&block.count)])
	spareBlocks.Put(block)
	return next
}
