package eventloop

// Each type here is a promise's cell and the reaction that settles it, in one
// allocation. It forgets its source when it runs, or else the end of a chain
// would keep all of it alive.

type thenLink[T, U any] struct {
	cell   cell[U]
	source Promise[T]
	fn     func(T) (U, error)
}

func (link *thenLink[T, U]) run() {
	var result U
	fn := take(&link.fn)
	value, err := take(&link.source).result()
	if err == nil {
		result, err = fn(value)
	}
	link.cell.settle(result, err)
}

type catchLink[T any] struct {
	cell   cell[T]
	source Promise[T]
	fn     func(error) (T, error)
}

func (link *catchLink[T]) run() {
	fn := take(&link.fn)
	value, err := take(&link.source).result()
	if err != nil {
		value, err = fn(err)
	}
	link.cell.settle(value, err)
}

// A follower settles as its leader does. That takes two microtasks, as
// resolving with a promise does in JavaScript.
type follower[T any] struct {
	cell       cell[T]
	leader     Promise[T]
	subscribed bool
}

func (f *follower[T]) follow(leader Promise[T]) {
	if leader.cell == &f.cell {
		leader.reject(errChainCycle)
		return
	}
	f.leader = leader
	f.cell.loop.microtasks.push(f)
}

func (f *follower[T]) run() {
	if f.subscribed {
		f.cell.settle(take(&f.leader).result())
		return
	}
	f.subscribed = true
	f.leader.subscribe(f)
}

type chainLink[T, U any] struct {
	follower[U]
	source Promise[T]
	fn     func(T) Promise[U]
}

func (link *chainLink[T, U]) run() {
	fn := take(&link.fn)
	value, err := take(&link.source).result()
	if err != nil {
		Promise[U]{cell: &link.cell}.reject(err)
		return
	}
	link.follow(fn(value))
}

type finallyLink[T any] struct {
	follower[T]
	source Promise[T]
	fn     func()
}

func (link *finallyLink[T]) run() {
	take(&link.fn)()
	link.follow(take(&link.source))
}
