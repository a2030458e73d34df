package layers

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Quantised weights lie in panels of quantisedRun quads of columns, which so many neighbouring work-items read together.
const (
	quantisedRun = 4
	panelWidth   = 4 * quantisedRun
)

// packedInt8Shape returns the words, as [batch..., panels, rows·columns], into which pack_int8.cl packs weights that
// are [batch..., columns, taps·channels].
func packedInt8Shape(weights ir.Shape, taps int) ir.Shape {
	batch := len(weights) - 2
	rows := gemm.PaddedDepth(taps, weights[batch+1]/taps)/4 + 2
	return slices.Concat(weights[:batch], ir.Shape{intmath.CeilDiv(weights[batch], panelWidth), rows * panelWidth})
}

// emitPackInt8 fills packed from w and its zero points: one for all, or one for each column of each group.
func emitPackInt8(e *clruntime.Engine, b clruntime.Emitter, packed, w, zero backend.Operand, taps int) {
	batch := len(w.Shape) - 2
	columns := w.Shape[batch]
	each := ir.Shape{1, 1}
	if count := zero.Shape.Len(); count > columns {
		each = ir.Shape{count / columns, columns, 1}
	} else {
		each[0] = count
	}

	zero.View, _ = zero.Reshape(each)
	zero.View = zero.Broadcast(slices.Concat(w.Shape[:batch+1], ir.Shape{1}))
	strided.ForEachLaunch(strided.Coalesce([]backend.Operand{packed, w, zero}, 2), func(views []backend.Operand) {
		size := slices.Concat(views[0].Shape[:3], ir.Shape{panelWidth})
		l := e.NewLaunch(kernels.Spec{Kernel: "pack_int8"}.WithOperand('W', w.Type), size.Len())
		l.Vector(size...)
		l.Ints(columns, taps, w.Shape[batch+1]/taps)
		l.Strided(views[1])
		l.Strided(views[2])
		l.Strided(views[0])
		b.Emit("pack", l)
	})
}

// prepackInt8 packs constant weights on the device.
func (p *integerProduct) prepackInt8(weights, zero *tensor.Tensor) (_ backend.Operand, err error) {
	shape := ir.Shape(weights.Shape())
	taps := 1
	v := ir.Dense(ir.Shape{shape[0], weights.Len() / shape[0]}).Permute([]int{1, 0})
	if p.conv != nil {
		v = filters(ir.Dense(shape), p.conv.Groups)
		taps = shape.Spatial().Len()
	}

	var given []backend.Operand
	for _, t := range []*tensor.Tensor{weights, zero} {
		buffer, failure := p.NewBuffer(len(t.Bytes()), t.Bytes())
		if failure != nil {
			return backend.Operand{}, failure
		}
		defer func() { err = errors.Join(err, buffer.Close()) }()
		given = append(given, p.BufferOperand(buffer, t.Type(), ir.Dense(t.Shape())))
	}

	shape = packedInt8Shape(v.Shape, taps)
	size, err := tensor.Size(tensor.Uint32, shape...)
	if err != nil {
		return backend.Operand{}, err
	}

	buffer, err := p.NewBuffer(size, nil)
	if err != nil {
		return backend.Operand{}, err
	}
	p.CloseWithEngine(buffer)
	var s clruntime.Recorder
	packed := p.BufferOperand(buffer, tensor.Uint32, ir.Dense(shape))
	emitPackInt8(p.Engine, &s, packed, given[0].With(v), given[1], taps)
	return packed, p.RunOnce(&s)
}
