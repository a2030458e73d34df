package clruntime

import (
	"context"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An Emitter is the part of backend.Builder that products need.
type Emitter interface {
	Emit(kernel string, work any)
	Temporary(t tensor.Type, shape ir.Shape) backend.Operand
	Constant(t *tensor.Tensor) backend.Operand
}

// A Recorder collects launches into a backend.Program, without the planner.
type Recorder struct{ backend.Program }

// Emit adds a step.
func (s *Recorder) Emit(kernel string, work any) {
	s.Steps = append(s.Steps, backend.Step{Node: kernel, Kernel: kernel, Work: work})
}

// Temporary gives each value an arena of its own.
func (s *Recorder) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	buffer := &backend.Buffer{Index: len(s.Arenas), Size: shape.Len() * ir.ElementSize(t)}
	s.Arenas = append(s.Arenas, buffer.Size)
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// Constant adds a tensor to the program's constants.
func (s *Recorder) Constant(t *tensor.Tensor) backend.Operand {
	buffer := &backend.Buffer{Space: backend.InConstants, Offset: len(s.Constants), Size: len(t.Bytes())}
	s.Constants = append(s.Constants, t.Bytes()...)
	s.Constants = extended(s.Constants, intmath.RoundUp(len(s.Constants), bufferAlignment))
	return backend.Operand{View: ir.Dense(t.Shape()), Type: t.Type(), Buffer: buffer}
}

// Programs returns all that the steps may need.
func (s *Recorder) Programs() (all []*clcache.Program) {
	for _, step := range s.Steps {
		l := step.Work.(*Launch)
		all = append(append(all, l.program), l.Prebuild...)
	}
	return all
}

// RunOnce runs recorded launches while a model loads.
func (e *Engine) RunOnce(s *Recorder) (err error) {
	e.loading.Lock()
	defer e.loading.Unlock()
	if e.loader == nil {
		if e.loader, err = e.NewRunState(); err != nil {
			return err
		}
		e.CloseWithEngine(e.loader)
	}
	return e.loader.Run(context.Background(), &s.Program, nil, nil)
}

// Prebuilder is an emitter that adds the same programs to the Prebuild of every launch.
type Prebuilder struct {
	Emitter
	Prebuild []*clcache.Program
}

// Emit adds a step.
func (s Prebuilder) Emit(kernel string, work any) {
	l := work.(*Launch)
	l.Prebuild = slices.Concat(l.Prebuild, s.Prebuild)
	s.Emitter.Emit(kernel, l)
}
