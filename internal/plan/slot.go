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
	s.resident = false
	s.sizeHost(t, shape)
}

func (s *slot) sizeHost(t tensor.Type, shape []int) {
	if s.host == nil {
		s.host = new(tensor.Tensor)
	}
	s.host.Reset(t, shape...)
	ir.Allocated(s.host)
}

// makeRoom is reset for a value that may be so large that the context ends while it is allocated.
func (s *slot) makeRoom(ctx context.Context, v ir.Info) error {
	if size := bytesOf(v); size > pages.BriefBytes && size > float64(cap(s.host.Bytes())) {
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
		grown := min(max(size, s.capacity+s.capacity/2), max(size, engine.Limits().MaxAllocation))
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
	// If the memory is refused, the value must stay on the device.
	s.sizeHost(s.typ, s.shape)
	err := s.memory.Read(s.host.Bytes())
	s.resident = err != nil
	return s.host, err
}

// size returns the bytes of the value.
func (s *slot) size() int {
	if s.resident {
		return ir.Shape(s.shape).Len() * ir.ElementSize(s.typ)
	}
	return len(s.host.Bytes())
}

// shrink gives up the memory that the value does not need. If the value cannot be moved, it stays where it is.
func (s *slot) shrink() {
	if s.resident {
		s.host = nil
	} else {
		_ = s.release() // the value is safe on the host
	}
	if max(s.capacity, cap(s.host.Bytes()))/2 <= s.size() {
		return
	}

	if exact, err := s.copyOut(); err == nil {
		_ = s.release()
		s.host = exact
	}
}

// copyOut returns a copy of the value, and leaves the slot as it is.
func (s *slot) copyOut() (*tensor.Tensor, error) {
	typ, shape := s.describe()
	out := tensor.New(typ, shape...)
	err := out.Err()
	switch {
	case err == nil && s.resident:
		err = s.memory.Read(out.Bytes())
	case err == nil:
		copy(out.Bytes(), s.host.Bytes())
	}
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (s *slot) release() (err error) {
	if s.memory != nil {
		err = s.memory.Release()
	}
	s.memory, s.capacity, s.resident = nil, 0, false
	return err
}
