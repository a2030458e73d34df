package clgpu

import (
	"context"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// An emitter is the part of backend.Builder that products need.
type emitter interface {
	Emit(kernel string, work any)
	Temporary(t tensor.Type, shape ir.Shape) backend.Operand
}

// A script is a program that the back end writes for itself, without the planner.
type script struct{ backend.Program }

func (s *script) Emit(kernel string, work any) {
	s.Steps = append(s.Steps, backend.Step{Node: kernel, Kernel: kernel, Work: work})
}

// Temporary gives each value an arena of its own.
func (s *script) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	buffer := &backend.Buffer{Index: len(s.Arenas), Size: shape.Len() * ir.ElementSize(t)}
	s.Arenas = append(s.Arenas, buffer.Size)
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// functions returns all that the steps may need.
func (s *script) functions() (all []*function) {
	for _, step := range s.Steps {
		l := step.Work.(*launch)
		all = append(append(all, l.function), l.spares...)
	}
	return all
}

// inMemory returns a view of an allocation as an operand.
func (e *engine) inMemory(buffer *opencl.Buffer, t tensor.Type, v ir.View) backend.Operand {
	held := &backend.Buffer{Space: backend.InWeights, Size: buffer.Size(), Memory: &memory{e.queue, buffer}}
	return backend.Operand{View: v, Type: t, Buffer: held}
}

// held is StoreConstant for a constant that a kernel reads.
func (e *engine) held(t *tensor.Tensor) (backend.Operand, error) {
	held, err := e.StoreConstant(t)
	if err != nil {
		return backend.Operand{}, err
	}
	return e.inMemory(held.(*memory).buffer, t.Type(), ir.Dense(t.Shape())), nil
}

// runOnce runs a script while a model loads.
func (e *engine) runOnce(s *script) (err error) {
	e.loading.Lock()
	defer e.loading.Unlock()
	if e.loader == nil {
		if e.loader, err = e.newState(); err != nil {
			return err
		}
		e.own(e.loader)
	}
	return e.loader.Run(context.Background(), &s.Program, nil, nil)
}
