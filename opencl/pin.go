package opencl

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// lenders keeps reachable whatever has pinned Go memory for a driver. If its owner forgets to close it the memory must
// leak, since the driver may still use it; and the runtime panics when it collects a Pinner that is in use.
var lenders struct {
	sync.Mutex
	all map[any]bool // unlike a sync.Map, it does not allocate for a key that comes back
}

func addLender(lender any) {
	lenders.Lock()
	defer lenders.Unlock()
	if lenders.all == nil {
		lenders.all = map[any]bool{}
	}
	lenders.all[lender] = true
}

func removeLender(lender any) {
	lenders.Lock()
	defer lenders.Unlock()
	delete(lenders.all, lender)
}

// loan is Go memory that a buffer uses as its storage. The buffer's sub-buffers and images share it.
type loan struct {
	pinner  runtime.Pinner
	holders atomic.Int32
}

// idleLoans are loans that have ended, kept so that wrapping memory need not allocate. A sync.Pool would lose them at
// each collection.
var idleLoans struct {
	sync.Mutex
	list []*loan
}

func newLoan() *loan {
	idleLoans.Lock()
	defer idleLoans.Unlock()
	last := len(idleLoans.list) - 1
	if last < 0 {
		return new(loan)
	}
	l := idleLoans.list[last]
	idleLoans.list = idleLoans.list[:last]
	return l
}

// lend pins memory until its last holder gives it back.
func lend(memory []byte) *loan {
	l := newLoan()
	l.pinner.Pin(&memory[0])
	addLender(l)
	return l.share()
}

func (l *loan) share() *loan {
	if l != nil {
		l.holders.Add(1)
	}
	return l
}

func (l *loan) giveBack() {
	if l == nil || l.holders.Add(-1) != 0 {
		return
	}
	l.pinner.Unpin()
	removeLender(l)

	idleLoans.Lock()
	defer idleLoans.Unlock()
	idleLoans.list = append(idleLoans.list, l)
}

// transfers pins the Go memory of a queue's unfinished reads and writes. They finish in the order in which they
// started.
type transfers struct {
	sync.Mutex
	started atomic.Uint64
	ended   uint64
	// pinners has one for each unfinished transfer, the oldest first, and then the idle ones. A single Pinner would
	// allocate beyond its fifth pointer.
	pinners []*runtime.Pinner
}

// pin records a transfer that has just started. The caller holds the lock.
func (t *transfers) pin(memory []byte) {
	pending := int(t.started.Load() - t.ended)
	if pending == len(t.pinners) {
		t.pinners = append(t.pinners, new(runtime.Pinner))
	}
	t.pinners[pending].Pin(&memory[0])
	t.started.Add(1)
}

// unpin records that the first count transfers of the queue's life have ended.
func (t *transfers) unpin(count uint64) {
	t.Lock()
	defer t.Unlock()
	if count <= t.ended {
		return
	}
	done, pending := int(count-t.ended), int(t.started.Load()-t.ended)
	for _, pinner := range t.pinners[:done] {
		pinner.Unpin()
	}
	for i := done; i < pending; i++ {
		t.pinners[i-done], t.pinners[i] = t.pinners[i], t.pinners[i-done]
	}
	t.ended = count
}
