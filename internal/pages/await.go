package pages

import (
	"context"
	"fmt"
)

// Brief is the bytes that can be allocated, cleared and touched within a few milliseconds.
const Brief = 8 << 20

// Await returns the result of work that cannot be stopped, such as clearing a large allocation, or the context's error
// if that ends first. The work is then left to finish, and so must share nothing with its caller.
func Await[T any](ctx context.Context, work func() T) (result T, err error) {
	if ctx.Done() == nil {
		return work(), nil
	}
	done, faults := make(chan T, 1), make(chan error, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				cause, ok := fault.(error)
				if !ok {
					cause = fmt.Errorf("%v", fault)
				}
				faults <- cause
			}
		}()
		done <- work()
	}()
	select {
	case result = <-done:
		return result, nil
	case fault := <-faults:
		panic(fault)
	case <-ctx.Done():
		return result, ctx.Err()
	}
}
