package plan

import (
	"context"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A slot holds a value between stages, or between the runs of a stream. It keeps its memory for the next value.
type slot struct {
	host *tensor.Tensor

	stays    bool // a device that writes the value should keep it
	resident bool // the value is in memory, and host is out of date
	memory   backend.Memory
	capacity int
	typ      tensor.Type
	shape    []int
}

func (s *slot) describe() (tensor.Type, []int) {
	if s.resident {
		return s.typ, s.shape
	}
	return s.host.Type(), s.host.Shape()
}

// reset readies the slot for a value on the host.
func (s *slot) reset(t tensor.Type, shape []int) {
	if s.resident = false; s.host == nil {
		s.host = new(tensor.Tensor)
	}
	s.host.Reset(t, shape...)
	ir.Allocated(s.host)
}

// makeRoom is reset for a value that may be so large that the context ends while it is allocated.
func (s *slot) makeRoom(ctx context.Context, v ir.Info) error {
	if size := bytesOf(v); size > pages.Brief && size > float64(cap(s.host.Bytes())) {
		s.reset(v.Type, []int{0})
		*s.host = tensor.Tensor{} // so that the collector can reuse the old memory
		fresh, err := pages.Await(ctx, func() *tensor.Tensor { return ir.Zeros(v.Type, v.Shape...) })
		if err != nil {
			return err
		}
		*s.host = *fresh
	}
	s.reset(v.Type, v.Shape)
	return nil
}

// set makes the slot hold a copy of t.
func (s *slot) set(t *tensor.Tensor) {
	s.reset(t.Type(), t.Shape())
	copy(s.host.Bytes(), t.Bytes())
}

// reserve readies the slot for a value that stays on a device.
func (s *slot) reserve(engine backend.Engine, t tensor.Type, shape []int, size int) (err error) {
	if size > s.capacity {
		// Half as much again, since what is carried tends to grow with every run.
		grown := min(max(size, s.capacity+s.capacity/2), max(size, engine.Limits().Arena))
		if err = s.release(); err != nil {
			return err
		}
		if s.memory, err = engine.Allocate(grown); err != nil {
			s.memory = nil
			return err
		}
		s.capacity = grown
	}
	s.resident, s.typ, s.shape = true, t, append(s.shape[:0], shape...)
	return nil
}

// fetch returns the value on the host.
func (s *slot) fetch() (*tensor.Tensor, error) {
	if !s.resident {
		return s.host, nil
	}
	s.reset(s.typ, s.shape)
	err := s.memory.Read(s.host.Bytes())
	s.resident = err != nil
	return s.host, err
}

func (s *slot) release() (err error) {
	if s.memory != nil {
		err = s.memory.Release()
	}
	s.memory, s.capacity, s.resident = nil, 0, false
	return err
}
