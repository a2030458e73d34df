package opencl

import (
	"errors"
	"unsafe"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Queue runs commands on a device in the order in which they were given.
//
// A method that takes an event named done returns as soon as its command is queued. If done is not nil it then stands
// for that command, and whatever it stood for before is released. The other methods wait for their command, and so for
// all before it.
type Queue struct {
	object
	transfers transfers
}

// NewQueue makes a queue.
func (c *Context) NewQueue() (*Queue, error) { return c.newQueue(0) }

// NewProfilingQueue makes a queue whose events record [Event.Times], at a small cost to each command.
func (c *Context) NewProfilingQueue() (*Queue, error) {
	const profiling = 1 << 1
	return c.newQueue(profiling)
}

func (c *Context) newQueue(flags uintptr) (*Queue, error) {
	if c.closed() {
		return nil, ErrClosed
	}
	f := c.device.beginGuarded()
	defer f.end()
	handle, err := f.create(driver.CreateCommandQueue, c.handle, c.device.handle, flags)
	if errors.Is(err, errors.ErrUnsupported) { // deprecated since 2.0, so a wrapper may leave it out
		const queueProperties = 0x1093
		list := f.copyOf(Bytes([]uint64{queueProperties, uint64(flags), 0}))
		handle, err = f.create(driver.CreateCommandQueueWithProperties, c.handle, c.device.handle, list)
	}
	if err != nil {
		return nil, err
	}
	return c.adoptQueue(handle), nil
}

// newLowPriorityQueue needs cl_khr_priority_hints.
func (c *Context) newLowPriorityQueue() (*Queue, error) {
	if c.closed() {
		return nil, ErrClosed
	}
	const queuePriority, low = 0x1096, 1 << 2
	f := c.device.beginGuarded()
	defer f.end()
	list := f.copyOf(Bytes([]uint64{queuePriority, low, 0}))
	handle, err := f.create(driver.CreateCommandQueueWithProperties, c.handle, c.device.handle, list)
	if err != nil {
		return nil, err
	}
	return c.adoptQueue(handle), nil
}

func (c *Context) adoptQueue(handle uintptr) *Queue {
	q := &Queue{object: object{c, handle}}
	addPinOwner(q)
	return q
}

func (q *Queue) closed() bool { return q == nil || q.handle == 0 }

// enqueue adds the three parameters that end every command: no events to wait for, and a place for its own event.
func (q *Queue) enqueue(f *callFrame, done *Event, function driver.Function, arguments ...uintptr) error {
	var all [len(f.arguments)]uintptr
	words := append(all[:0], q.handle)
	words = append(words, arguments...)
	words = append(words, 0, 0)
	return q.record(f, done, function, words)
}

// record adds the last parameter of a command, and makes done stand for the command.
func (q *Queue) record(f *callFrame, done *Event, function driver.Function, arguments []uintptr) error {
	if done == nil {
		return f.call(function, append(arguments, 0)...)
	}
	earlier := q.transfers.started.Load()
	if err := f.call(function, append(arguments, uintptr(unsafe.Pointer(&f.event)))...); err != nil {
		return err
	}
	_ = done.Close() // the command is queued whatever becomes of the old event
	*done = Event{object{q.context, f.event}, q, earlier}
	return nil
}

// await is enqueue for a command that blocks.
func (q *Queue) await(f *callFrame, function driver.Function, arguments ...uintptr) error {
	earlier := q.transfers.started.Load()
	if err := q.enqueue(f, nil, function, arguments...); err != nil {
		return err
	}
	q.transfers.unpin(earlier)
	return nil
}

// Marker queues a command that does nothing, so that done ends when everything before it has.
func (q *Queue) Marker(done *Event) error {
	if q.closed() {
		return ErrClosed
	}
	if done == nil {
		return nil
	}
	f := q.begin()
	defer f.end()
	return q.enqueue(f, done, driver.EnqueueMarkerWithWaitList)
}

// After holds back the queue's later commands until the events, of any queue of the context, have ended. It does not
// make the caller wait.
func (q *Queue) After(events ...*Event) error {
	if q.closed() {
		return ErrClosed
	}
	for _, event := range events {
		if err := q.after(event); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) after(event *Event) error {
	if event == nil {
		return ErrClosed
	}
	if err := q.checkSameContext(&event.object); err != nil {
		return err
	}
	// A command that its queue never sends would be waited for for ever.
	if event.queue != q && !event.queue.closed() {
		if err := event.queue.Flush(); err != nil {
			return err
		}
	}
	f := q.begin()
	defer f.end()
	return f.call(driver.EnqueueBarrierWithWaitList, q.handle, 1, f.words(event.handle), 0)
}

// Flush sends the queued commands to the device, and does not wait for them.
func (q *Queue) Flush() error {
	if q.closed() {
		return ErrClosed
	}
	f := q.begin()
	defer f.end()
	return f.call(driver.Flush, q.handle)
}

// Finish waits until every queued command has ended.
func (q *Queue) Finish() error {
	if q.closed() {
		return ErrClosed
	}
	f := q.begin()
	defer f.end()
	earlier := q.transfers.started.Load()
	if err := f.call(driver.Finish, q.handle); err != nil {
		return err
	}
	q.transfers.unpin(earlier)
	return nil
}

// Close waits for the queued commands and releases the queue.
func (q *Queue) Close() error {
	if q.closed() {
		return nil
	}
	err := errors.Join(q.Finish(), q.release(driver.ReleaseCommandQueue))
	q.transfers.unpin(q.transfers.started.Load())
	removePinOwner(q)
	return err
}
