package backend

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/anylane/anylane/internal/pages"
)

// A StepError is the failure of one step of a run, such as an index that is out of range.
type StepError struct {
	Node string
	Err  error
}

func (e *StepError) Error() string { return fmt.Sprintf("%s: %v", e.Node, e.Err) }
func (e *StepError) Unwrap() error { return e.Err }

// ErrTooLarge matches the error for a value that is larger than Limits.MaxAllocation.
var ErrTooLarge = errors.New("too large for the device")

// ErrInternal marks a bug in anylane.
var ErrInternal = errors.New("internal error in anylane")

// PanicError turns a recovered panic into an error, so that a bug in anylane costs a service one request and no more.
func PanicError(recovered any) error {
	if err, ok := recovered.(error); ok && errors.Is(err, pages.ErrNoMemory) {
		return err
	}
	stack := make([]byte, 4<<10)
	return fmt.Errorf("%w: %v\n%s", ErrInternal, recovered, stack[:runtime.Stack(stack, false)])
}
