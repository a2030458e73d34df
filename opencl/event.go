package opencl

import (
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane/opencl/internal/driver"
)

// Event stands for a queued command. Declare one, give its address to a method of [Queue], reuse it as often as needed,
// and close it at the end. Only one copy of an Event may be used or closed.
type Event struct {
	object
	queue *Queue
	// transfers counts the queue's transfers that have ended by the time this command has.
	transfers uint64
}

func (e *Event) closed() bool { return e == nil || e.handle == 0 }

// Wait waits until the command has ended, and returns its failure if it failed.
func (e *Event) Wait() error {
	if e.closed() {
		return ErrClosed
	}
	f := e.begin()
	defer f.end()
	err := f.call(driver.WaitForEvents, 1, f.words(e.handle))
	if err == nil {
		e.queue.transfers.unpin(e.transfers)
	} else if failure, ok := errors.AsType[*Error](err); ok && failure.Code == statusFailedEvent {
		if _, cause := e.Done(); cause != nil {
			return cause
		}
	}
	return err
}

// Done says, without waiting, whether the command has ended, and returns its failure if it failed. A command may not
// start before [Queue.Flush].
func (e *Event) Done() (bool, error) {
	if e.closed() {
		return false, ErrClosed
	}
	const executionStatus, complete = 0x11D3, 0
	f := e.begin()
	defer f.end()
	status, err := scalar[int32](f, driver.GetEventInfo, e.handle, executionStatus)
	switch {
	case err != nil || status > complete:
		return false, err
	case status < complete:
		return true, &Error{"a queued command", int(status)}
	}
	e.queue.transfers.unpin(e.transfers)
	return true, nil
}

// Times are the moments in a command's life, on a clock of the device whose zero is arbitrary.
type Times struct {
	Queued, Submitted, Started, Ended time.Duration
}

// Times waits for a command of a queue from [Context.NewProfilingQueue], and returns when it ran.
func (e *Event) Times() (Times, error) {
	if err := e.Wait(); err != nil {
		return Times{}, err
	}
	const commandQueued = 0x1280 // and the other three follow it
	f := e.begin()
	defer f.end()
	var at [4]time.Duration
	for i := range at {
		nanoseconds, err := scalar[uint64](f, driver.GetEventProfilingInfo, e.handle, commandQueued+uintptr(i))
		if err != nil {
			return Times{}, fmt.Errorf("%w (only a profiling queue records times)", err)
		}
		at[i] = time.Duration(nanoseconds)
	}
	return Times{at[0], at[1], at[2], at[3]}, nil
}

// Close releases the event, and does not wait for its command. The Event can be used again.
func (e *Event) Close() error {
	if e.closed() {
		return nil
	}
	return e.release(driver.ReleaseEvent)
}
