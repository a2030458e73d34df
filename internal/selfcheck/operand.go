package selfcheck

import (
	"bytes"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// spoilt is each byte of a result before its kernel runs, so that what an earlier run left there cannot pass for an
// answer. As a float32 it is 1.2·10³⁰, and as a half 11,144.
const spoilt = 0x71

// A span is a copy of the part of a buffer that holds an operand, from its lowest element to its highest.
type span struct {
	view   ir.View // of data
	typ    tensor.Type
	width  int // of an element, in bytes
	offset int // of data in the buffer, in bytes
	data   []byte
}

// newSpan returns a span whose data have not been read.
func newSpan(o backend.Operand) span {
	lowest, highest := o.Offset, o.Offset
	for axis, length := range o.Shape {
		reach := (length - 1) * o.Strides[axis]
		lowest += min(reach, 0)
		highest += max(reach, 0)
	}

	s := span{view: o.View, typ: clruntime.StorageType(o)}
	s.view.Offset -= lowest
	s.width = ir.ElementSize(s.typ)
	s.offset = lowest * s.width
	s.data = pages.Make[byte]((highest - lowest + 1) * s.width)
	return s
}

func (s span) element(at int) []byte { return s.data[at*s.width:][:s.width] }

// readOperand returns an operand's elements as they are stored. Those of an input on the host come from there, so that
// the upload is checked too.
func readOperand(run plan.StageRun, o backend.Operand) (*tensor.Tensor, error) {
	if o.Buffer == nil {
		return ir.Zeros(o.Type, o.Shape...), nil // it has no elements
	}

	s := newSpan(o)
	isInput := o.Buffer.Space == backend.InPort && o.Buffer.Index < run.Program.Inputs
	if isInput && run.Ports[o.Buffer.Index].Resident == nil {
		copy(s.data, run.Ports[o.Buffer.Index].Host[s.offset:])
	} else if err := run.State.ReadBuffer(o.Buffer, s.offset, s.data); err != nil {
		return nil, err
	}
	if s.view.Contiguous(0) {
		return tensorOf(s.typ, s.data, o.Shape), nil
	}

	dense := ir.Zeros(s.typ, o.Shape...)
	into := dense.Bytes()
	for i, at := range s.view.All() {
		copy(into[i*s.width:], s.element(at))
	}
	return dense, nil
}

// tensorOf is ir.Borrow for what a device has left, where a bool may be any byte.
func tensorOf(typ tensor.Type, data []byte, shape []int) *tensor.Tensor {
	if typ != tensor.Bool {
		return ir.Borrow(typ, data, shape...)
	}
	t := ir.Zeros(typ, shape...)
	copy(t.Bytes(), data)
	return t
}

// spoil overwrites an operand's elements, and leaves the gaps between them as they are.
func spoil(run plan.StageRun, o backend.Operand) error {
	if o.Buffer == nil {
		return nil
	}

	s := newSpan(o)
	if s.view.Contiguous(0) {
		spoilBytes(s.data)
		return run.State.WriteBuffer(o.Buffer, s.offset, s.data)
	}

	if err := run.State.ReadBuffer(o.Buffer, s.offset, s.data); err != nil {
		return err
	}
	for _, at := range s.view.All() {
		spoilBytes(s.element(at))
	}
	return run.State.WriteBuffer(o.Buffer, s.offset, s.data)
}

func spoilBytes(data []byte) {
	for i := range data {
		data[i] = spoilt
	}
}

func isSpoilt(t *tensor.Tensor) bool { return bytes.Count(t.Bytes(), []byte{spoilt}) == len(t.Bytes()) }
