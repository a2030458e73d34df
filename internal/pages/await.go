package pages

import (
	"context"
	"runtime"
)

// BriefBytes is the bytes that can be allocated, cleared and touched within a few milliseconds.
const BriefBytes = 8 << 20

// abandoned is a semaphore with a slot for each piece of work that was left to finish. No more begins while those take
// half of the processors, or a stream of cancelled runs would fill all of them with work that nobody wants, and make
// deadlines late.
var abandoned = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// Await returns the result of work that cannot be stopped, such as clearing a large allocation, or the context's error
// if that ends first. The work is then left to finish, and so must share nothing with its caller. It must not call
// Await with another context, since once abandoned it could wait for the slot that it holds itself.
func Await[T any](ctx context.Context, work func() T) (result T, err error) {
	if ctx.Done() == nil {
		return work(), nil
	}
	select {
	case abandoned <- struct{}{}:
		<-abandoned
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}

	var made T
	var fault any
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { fault = recover() }()
		made = work()
	}()
	select {
	case <-done:
	case <-ctx.Done():
		go holdSlot(done)
		return result, ctx.Err()
	}
	if fault != nil {
		panic(fault)
	}
	return made, nil
}

// holdSlot takes a slot of abandoned until the work is done.
func holdSlot(done <-chan struct{}) {
	select {
	case abandoned <- struct{}{}:
		<-done
		<-abandoned
	case <-done:
	}
}
