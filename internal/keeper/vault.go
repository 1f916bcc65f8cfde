package keeper

// Item is a small record and the descriptors that belong to it.
type Item struct {
	Data []byte
	FDs  []int
}

// Vault keeps named items for the next daemon. A change is safe from the
// daemon's death once the call returns, and changes apply in call order.
// Methods may be called from any goroutine.
type Vault interface {
	// Put stores at most 64 KiB of data and a copy of each descriptor; the
	// caller keeps its own. With no descriptors, those already held stay.
	Put(name string, data []byte, fds ...int)
	// Delete drops an item and closes its copies, a moment after it returns.
	Delete(name string)
	// Take returns, once, the items under prefix that an earlier daemon left,
	// by full name. The caller owns the descriptors; the vault keeps copies.
	Take(prefix string) map[string]Item
}

// Nowhere is a Vault that keeps nothing.
type Nowhere struct{}

// Put does nothing.
func (Nowhere) Put(string, []byte, ...int) {}

// Delete does nothing.
func (Nowhere) Delete(string) {}

// Take returns no items.
func (Nowhere) Take(string) map[string]Item { return nil }
