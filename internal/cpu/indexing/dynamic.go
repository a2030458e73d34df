package indexing

import (
	"context"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// resize makes a list n long. It keeps the memory if it can, but not the contents.
func resize[T any](ctx context.Context, list *[]T, n int) (err error) {
	switch {
	case n <= cap(*list):
		*list = (*list)[:n]
	case n <= pieceLength:
		*list = pages.Make[T](n)
	default:
		*list = nil // so that the collector can reuse it
		*list, err = pages.Await(ctx, func() []T { return pages.Make[T](n) })
	}
	return err
}

// A shaper resets outputs. It holds their shape, which would otherwise be allocated.
type shaper struct{ shape []int }

// reset gives an output a type and a shape, and returns its memory.
func (s *shaper) reset(ctx context.Context, t *tensor.Tensor, typ tensor.Type, shape ...int) ([]byte, error) {
	s.shape = append(s.shape[:0], shape...)
	return task.ResetOutput(ctx, t, typ, s.shape)
}

// resetIndices is reset for int64.
func (s *shaper) resetIndices(ctx context.Context, t *tensor.Tensor, shape ...int) ([]int64, error) {
	data, err := s.reset(ctx, t, tensor.Int64, shape...)
	return kernel.As[int64](data), err
}
