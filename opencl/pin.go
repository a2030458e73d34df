package opencl

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// pinOwners keeps reachable every queue and pinnedMemory that pins Go memory for a driver.
// If the program forgets to close one, the memory must leak, since the driver may still use it. The runtime also panics
// when it collects a Pinner that is in use.
var pinOwners struct {
	sync.Mutex
	all map[any]bool // unlike a sync.Map, it does not allocate for a key that comes back
}

func addPinOwner(owner any) {
	pinOwners.Lock()
	defer pinOwners.Unlock()
	if pinOwners.all == nil {
		pinOwners.all = map[any]bool{}
	}
	pinOwners.all[owner] = true
}

func removePinOwner(owner any) {
	pinOwners.Lock()
	defer pinOwners.Unlock()
	delete(pinOwners.all, owner)
}

// pinnedMemory is Go memory that a buffer uses as its storage. The buffer's sub-buffers and images share it.
type pinnedMemory struct {
	pinner  runtime.Pinner
	holders atomic.Int32
}

// idlePins are those that no longer pin anything, kept so that wrapping memory need not allocate. A sync.Pool would
// lose them at each collection.
var idlePins struct {
	sync.Mutex
	list []*pinnedMemory
}

func newPinnedMemory() *pinnedMemory {
	idlePins.Lock()
	defer idlePins.Unlock()
	last := len(idlePins.list) - 1
	if last < 0 {
		return new(pinnedMemory)
	}
	p := idlePins.list[last]
	idlePins.list = idlePins.list[:last]
	return p
}

// pinMemory pins memory until its last holder releases it.
func pinMemory(memory []byte) *pinnedMemory {
	p := newPinnedMemory()
	p.pinner.Pin(&memory[0])
	addPinOwner(p)
	return p.retain()
}

func (p *pinnedMemory) retain() *pinnedMemory {
	if p != nil {
		p.holders.Add(1)
	}
	return p
}

func (p *pinnedMemory) release() {
	if p == nil || p.holders.Add(-1) != 0 {
		return
	}
	p.pinner.Unpin()
	removePinOwner(p)

	idlePins.Lock()
	defer idlePins.Unlock()
	idlePins.list = append(idlePins.list, p)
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

	done := int(count - t.ended)
	pending := int(t.started.Load() - t.ended)
	for _, pinner := range t.pinners[:done] {
		pinner.Unpin()
	}
	for i := done; i < pending; i++ { // move the busy ones to the front
		t.pinners[i-done], t.pinners[i] = t.pinners[i], t.pinners[i-done]
	}
	t.ended = count
}
