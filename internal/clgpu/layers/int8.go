package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A product of 8-bit operands multiplies the bytes as they are into exact 32-bit sums, and corrects for the zero points
// afterwards, as in Jacob et al., "Quantization and Training of Neural Networks for Efficient Integer-Arithmetic-Only
// Inference" (2018). gemm_int8.cl has the formula.

const (
	// integerArgumentBytes is what the kernels take beside a window and an epilogue.
	integerArgumentBytes = 7*4 + 3*(8+4) + 2*16
	// quantisedRows is how many rows of four results a work-item makes. Those sums, and sixteen steps of the depth of
	// each operand, fit the registers of a phone's work-item.
	quantisedRows = 4
)

// An integerProduct is a prepared ops.IntegerProduct. Its scale and its bias are the first things that its epilogue
// applies.
type integerProduct struct {
	product
	conv    *ops.Conv // nil for a matrix product
	defines string
	// prepacked has the weights as the kernel reads them, if they are constant.
	prepacked backend.Operand
}

func lowerInteger(d *clruntime.Device, op ops.IntegerProduct, n *ir.Node) (clruntime.Preparer, error) {
	f := ir.AsFused(n)
	in := n.Infos()
	p := &integerProduct{}
	x := in[ops.IntegerInput]
	w := in[ops.IntegerWeights]
	taken := integerArgumentBytes
	if conv, ok := op.Op.(ops.Conv); ok {
		axes, err := spatialAxes(conv.Size, x, w)
		if err != nil {
			return nil, err
		}
		p.conv = &conv
		taken = taken + windowArgumentBytes(axes)
	}

	exact := ir.InputAt(in[:f.AnchorInputs], ops.IntegerScale).Absent()
	chain := f.Epilogue
	inputs := append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...)
	if exact && len(chain.Links) > 0 {
		return nil, errors.New("a formula takes sums only as float32")
	} else if exact {
		inputs[0].Type = tensor.Int32
	}

	for i, first := range []ir.Func{ir.Add, ir.Mul} {
		if v := ir.InputAt(in[:f.AnchorInputs], ops.IntegerBias-i); !v.Absent() {
			chain = elementwise.PrependOp(first, chain, len(inputs))
			inputs = slices.Insert(inputs, 1, v)
		}
	}

	t, err := elementwise.NewEpilogue(d, chain, inputs, true, taken)
	if err != nil {
		return nil, err
	}
	return func(e *clruntime.Engine) (backend.Operator, error) {
		zero := in[ops.IntegerWeightsZeroPoint]
		p.product = newProduct(e, n, t, nil)
		p.defines = fmt.Sprintf("EXACT=%d ", kernels.Flag(exact))
		reads := []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Dense, backend.Dense}
		if p.conv != nil {
			reads[0] = backend.RowStrided
			reads[1] = backend.Dense
		}

		var err error
		depthwise := p.conv != nil && !w.Unranked && isDepthwise(p.conv.Groups, w.Shape)
		switch {
		case w.Const.Len() == 0:
		case depthwise:
			reads[ops.IntegerWeights] = backend.Prepacked
			p.prepacked, err = uploadDepthwiseWeights(e, w.Const)
		case zero.Const != nil && (p.conv != nil || w.Rank() <= 2):
			reads[ops.IntegerWeights], reads[ops.IntegerWeightsZeroPoint] = backend.Prepacked, backend.Prepacked
			p.prepacked, err = p.prepackInt8(w.Const, zero.Const)
		}

		p.defines += fmt.Sprintf("ASYMMETRIC=%d", kernels.Flag(isAsymmetric(zero)))
		given := t.InputLayouts()
		for _, v := range in[ops.IntegerScale:] {
			reads = append(reads, backend.Dense)
			if !v.Absent() {
				reads[len(reads)-1], given = given[0], given[1:]
			}
		}
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planInteger}, err
	}, nil
}

// isAsymmetric reports whether some zero point of the weights may differ from 0 once they are signed.
func isAsymmetric(zero ir.Info) bool {
	middle := int64(0)
	if zero.Type == tensor.Uint8 {
		middle = 128
	}
	return zero.Const == nil || slices.ContainsFunc(ir.ToInt64(zero.Const), func(z int64) bool { return z != middle })
}

func (p *integerProduct) planInteger(b backend.Builder, in, out []backend.Operand) error {
	given := slices.DeleteFunc(slices.Clone(in[ops.IntegerScale:]), func(o backend.Operand) bool { return o.Type == 0 })
	for i, o := range given {
		if o.Shape.Len() == 1 && len(o.Shape) > len(out[0].Shape) { // one scale for all may have any rank
			given[i].View = ir.View{Offset: o.Offset}
		}
	}

	x := in[ops.IntegerInput]
	w := in[ops.IntegerWeights]
	operands := p.epilogue.Operands(p.Engine, out[0], given)
	if p.conv == nil {
		j, err := matMulOperands(x, w, operands)
		if err == nil {
			p.emitGEMM(b, "integer_gemm", j, in)
		}
		return err
	}

	windowAxes, err := p.conv.WindowAxes(x.Shape.Spatial(), w.Shape.Spatial())
	if err != nil {
		return err
	}
	j := convOperands(x, w, p.conv.Groups, windowAxes, operands)
	if isDepthwise(p.conv.Groups, w.Shape) {
		p.depthwise(b, j, in)
	} else {
		p.emitGEMM(b, "integer_conv", j.inGroups(p.conv.Groups, isPointwise(windowAxes)), in)
	}
	return nil
}

// alignment returns how many bytes, of 16, 4 or 1, can be read at once from the start of each row of an 8-bit operand.
func alignment(v ir.View) int {
	bits := v.Offset
	for axis, stride := range v.Strides[:len(v.Strides)-1] {
		if v.Shape[axis] > 1 {
			bits |= stride
		}
	}

	switch {
	case bits%16 == 0:
		return 16
	case bits%4 == 0:
		return 4
	}
	return 1
}

func (p *integerProduct) emitGEMM(b clruntime.Emitter, name string, j ProductOperands, in []backend.Operand) {
	batch, last := len(j.Left.Shape)-2, len(j.ResultShape)-1
	rows := j.ResultShape[batch:last].Len()
	columns := j.ResultShape[last]
	packed := p.prepacked
	if packed.Buffer == nil {
		w := withoutBroadcast(j.Right)
		packed = b.Temporary(tensor.Uint32, packedInt8Shape(w.Shape, j.Window.Taps()))
		emitPackInt8(p.Engine, b, packed, w, in[ops.IntegerWeightsZeroPoint], j.Window.Taps())
	}

	packed.View = packed.Broadcast(slices.Concat(j.Left.Shape[:batch], packed.Shape[len(packed.Shape)-2:]))
	defines := fmt.Sprintf("ROWS=%d %s %s %s", quantisedRows, p.defines, j.Window.Defines(),
		kernels.DotDefines(&p.CL.Info))
	e := p.planOutput(b, kernels.Spec{Kernel: "gemm_int8", Defines: defines}.WithOperand('X', j.Left.Type), j, batch, 1)
	strided.ForEachLaunch(strided.Coalesce(append([]backend.Operand{j.Left, packed}, e.out...), 2),
		func(views []backend.Operand) {
			x, out := views[0], views[2:]
			l := p.NewLaunch(e.spec, x.Shape[:2].Len()*intmath.CeilDiv(rows, quantisedRows)*intmath.CeilDiv(columns, 4))
			l.Prebuild = e.prebuild
			l.Ints(rows, columns, x.Shape[3], x.Shape[1], panelWidth(columns)/4, alignment(x.View))
			l.Strided(x)
			l.Operand(in[ops.IntegerInputZeroPoint])
			l.Strided(views[1])
			if j.Window.Exists() {
				addWindow(j.Window, l)
			}
			e.epilogue.AddArguments(l, out, elementwise.AllInQuads(out))
			b.Emit(name, l)
		})
	p.emitSeparateEpilogue(b, "gemm_finish", j, e)
}

func (p *integerProduct) depthwise(b backend.Builder, j ProductOperands, in []backend.Operand) {
	x := j.Left
	taps := p.prepacked
	zeros := in[ops.IntegerWeightsZeroPoint]
	channels := j.ResultShape[len(j.ResultShape)-1]
	w := in[ops.IntegerWeights]
	if taps.Buffer == nil {
		taps = b.ToLayout(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	s := kernels.Spec{Kernel: "depthwise_int8", Defines: p.defines + " " + j.Window.Defines()}
	e := p.planOutput(b, s.WithOperand('X', x.Type).WithOperand('W', taps.Type), j, 0, 1)
	out := strided.MapViews(e.out, func(v ir.View) ir.View { return strided.WithRank(v, strided.Rank) })
	l := p.NewLaunch(e.spec, out[0].Shape[2]*intmath.CeilDiv(channels, 4))
	l.Prebuild = e.prebuild
	l.Ints(channels, channels/p.conv.Groups, j.Window.Taps())
	l.Operand(x)
	l.Ints(x.Strides[2], kernels.Flag(channels == p.conv.Groups && strided.InQuads(x.View) &&
		strided.InQuads(taps.View)))
	l.Operand(taps)
	l.Operand(in[ops.IntegerInputZeroPoint])
	l.Operand(zeros)
	l.Ints(kernels.Flag(zeros.Shape.Len() > 1))
	addWindow(j.Window, l)
	e.epilogue.AddArguments(l, out, elementwise.AllInQuads(out))
	b.Emit("integer_depthwise", l)
	p.emitSeparateEpilogue(b, "elementwise", j, e)
}
