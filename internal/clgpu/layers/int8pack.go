package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Quantised weights lie in panels of quantisedRun quads of columns, which so many neighbouring work-items read together.
const (
	quantisedRun = 4
	panelWidth   = 4 * quantisedRun
)

// panelSize returns the columns in a panel of int8 weights, what their depth is padded to, and the rows that follow it. Those are
// the sums and the zero points, and for tensor cores there is also room for the scales and the biases.
func panelSize(e *clruntime.Engine) (columns, depthUnit, lastRows int) {
	if e.HasTensorCores() {
		return gemm.Fragments.Lines, gemm.MaxK0, 4
	}
	return panelWidth, 4, 2
}

// packedInt8Shape returns the words, as [batch..., panels, rows·columns], into which pack_int8.cl packs weights that
// are [batch..., columns, taps·channels].
func packedInt8Shape(e *clruntime.Engine, weights ir.Shape, taps int) ir.Shape {
	batch := len(weights) - 2
	width, unit, lastRows := panelSize(e)
	rows := intmath.RoundUp(gemm.PaddedDepth(taps, weights[batch+1]/taps), unit)/4 + lastRows
	return slices.Concat(weights[:batch], ir.Shape{intmath.CeilDiv(weights[batch], width), rows * width})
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
		width, _, _ := panelSize(e)
		size := slices.Concat(views[0].Shape[:3], ir.Shape{width})
		s := kernels.Spec{Kernel: "pack_int8", Defines: fmt.Sprint("FRAGMENTS=", kernels.Flag(e.HasTensorCores()))}
		l := e.NewLaunch(s.WithOperand('W', w.Type), size.Len())
		l.Vector(size...)
		l.Ints(columns, taps, w.Shape[batch+1]/taps)
		l.Strided(views[1])
		l.Strided(views[2])
		l.Strided(views[0])
		b.Emit("pack", l)
	})
}

// scaleRows returns the last two rows of each panel, given those as [groups, panels, words] and the columns of a group.
func scaleRows(panels ir.Shape, columns int, scale, bias *tensor.Tensor) *tensor.Tensor {
	width := gemm.Fragments.Lines
	rows := ir.Zeros(tensor.Float32, panels[:len(panels)-1].Len(), 2, width)
	for row, vector := range [][]float32{ir.Elements[float32](scale), ir.Elements[float32](bias)} {
		for channel := 0; len(vector) > 0 && channel < panels[:len(panels)-2].Len()*columns; channel++ {
			panel := channel/columns*panels.Dim(-2) + channel%columns/width
			ir.Elements[float32](rows)[(2*panel+row)*width+channel%columns%width] = vector[channel%len(vector)]
		}
	}
	return rows
}

// prepackInt8 packs constant weights on the device.
func (p *integerProduct) prepackInt8(in []ir.Info) (_ backend.Operand, err error) {
	weights, zero := in[ops.IntegerWeights].Const, in[ops.IntegerWeightsZeroPoint].Const
	shape := ir.Shape(weights.Shape())
	taps := 1
	v := ir.Dense(ir.Shape{shape[0], weights.Len() / shape[0]}).Permute([]int{1, 0})
	if p.conv != nil {
		v = filters(ir.Dense(shape), p.conv.Groups)
		taps = shape.Spatial().Len()
	}

	shape = packedInt8Shape(p.Engine, v.Shape, taps)
	constants := []*tensor.Tensor{weights, zero}
	if p.scalesItself {
		scale, bias := in[ops.IntegerScale].Const, ir.InputAt(in, ops.IntegerBias).Const
		constants = append(constants, scaleRows(shape, v.Shape.Dim(-2), scale, bias))
	}

	var given []backend.Operand
	for _, t := range constants {
		buffer, failure := p.NewBuffer(len(t.Bytes()), t.Bytes())
		if failure != nil {
			return backend.Operand{}, failure
		}
		defer func() { err = errors.Join(err, buffer.Close()) }()
		given = append(given, p.BufferOperand(buffer, t.Type(), ir.Dense(t.Shape())))
	}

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
	if p.scalesItself {
		rows, pitch := given[2], shape.Dim(-1)
		ends := ir.View{Shape: rows.Shape, Strides: []int{pitch, rows.Shape[2], 1}, Offset: pitch - 2*rows.Shape[2]}
		elementwise.Copy(p.Engine, &s, p.BufferOperand(buffer, tensor.Float32, ends), rows)
	}
	return packed, p.RunOnce(&s)
}
