package clgpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// integerArgumentBytes is what the kernels take beside a window and a tail.
	integerArgumentBytes = 7*4 + 3*(8+4) + 2*16
	// quantisedRows is how many rows of four results a work-item makes. Those sums, and sixteen steps of the depth of
	// each operand, fit the registers of a phone's work-item.
	quantisedRows = 4
)

// An integerProduct is a prepared ops.IntegerProduct. Its scale and its bias are the first things that its tail
// applies.
type integerProduct struct {
	product
	conv    *ops.Conv // nil for a matrix product
	defines string
	// held has the weights as the kernel reads them, if they are constant.
	held backend.Operand
}

func (d *Driver) lowerInteger(op ops.IntegerProduct, n *ir.Node) (preparer, error) {
	f, in, p := ir.AsFused(n), n.Infos(), &integerProduct{}
	x, w, taken := in[ops.IntegerInput], in[ops.IntegerWeights], integerArgumentBytes
	if conv, ok := op.Op.(ops.Conv); ok {
		axes, err := spatialAxes(conv.Size, x, w)
		if err != nil {
			return nil, err
		}
		p.conv, taken = &conv, taken+windowArgumentBytes(axes)
	}
	exact := ir.InputAt(in[:f.AnchorInputs], ops.IntegerScale).Absent()
	chain, inputs := f.Epilogue, append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...)
	if exact && len(chain.Links) > 0 {
		return nil, errors.New("a formula takes sums only as float32")
	} else if exact {
		inputs[0].Type = tensor.Int32
	}
	for i, first := range []ir.Func{ir.Add, ir.Mul} {
		if v := ir.InputAt(in[:f.AnchorInputs], ops.IntegerBias-i); !v.Absent() {
			chain, inputs = startingWith(first, chain, len(inputs)), slices.Insert(inputs, 1, v)
		}
	}
	t, err := d.checkedTail(chain, inputs, true, taken)
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		zero := in[ops.IntegerWeightsZeroPoint]
		p.product = e.newProduct(n, t, nil)
		p.defines = fmt.Sprintf("EXACT=%d ", flag(exact))
		reads := []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Dense, backend.Dense}
		if p.conv != nil {
			reads[0], reads[1] = backend.RowStrided, backend.Dense
		}
		var err error
		switch depthwise := p.conv != nil && !w.Unranked && isDepthwise(p.conv.Groups, w.Shape); {
		case w.Const.Len() == 0:
		case depthwise:
			reads[ops.IntegerWeights] = backend.Prepacked
			p.held, err = e.holdTaps(w.Const)
		case zero.Const != nil && (p.conv != nil || w.Rank() <= 2):
			reads[ops.IntegerWeights], reads[ops.IntegerWeightsZeroPoint] = backend.Prepacked, backend.Prepacked
			p.held, err = p.holdOctets(w.Const, zero.Const)
		}
		p.defines += fmt.Sprintf("SKEWED=%d", flag(skewed(zero)))
		given := t.reads()
		for _, v := range in[ops.IntegerScale:] {
			if reads = append(reads, backend.Dense); !v.Absent() {
				reads[len(reads)-1], given = given[0], given[1:]
			}
		}
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planInteger}, err
	}, nil
}

// skewed reports whether some zero point of the weights may differ from 0 once they are signed.
func skewed(zero ir.Info) bool {
	middle := int64(128 * flag(zero.Type == tensor.Uint8))
	return zero.Const == nil || slices.ContainsFunc(ir.ToInt64(zero.Const), func(z int64) bool { return z != middle })
}

func hasKhronosDot(device *opencl.Info) bool {
	return device.Version.AtLeast(3, 0) && device.HasExtension("cl_khr_integer_dot_product")
}

// dotDefines tells dot.cl which extensions a device lists.
func dotDefines(device *opencl.Info) string {
	has := func(extension string) int { return flag(device.HasExtension(extension)) }
	return fmt.Sprintf("DOT_KHR=%d DOT_ARM=%d DOT_ARM_ACCUMULATE=%d DOT_QCOM=%d", flag(hasKhronosDot(device)),
		has("cl_arm_integer_dot_product_int8"), has("cl_arm_integer_dot_product_accumulate_int8"),
		has("cl_qcom_dot_product8"))
}

func (p *integerProduct) planInteger(b backend.Builder, in, out []backend.Operand) error {
	given := slices.DeleteFunc(slices.Clone(in[ops.IntegerScale:]), func(o backend.Operand) bool { return o.Type == 0 })
	for i, o := range given {
		if o.Shape.Len() == 1 && len(o.Shape) > len(out[0].Shape) { // one scale for all may have any rank
			given[i].View = ir.View{Offset: o.Offset}
		}
	}
	x, w, operands := in[ops.IntegerInput], in[ops.IntegerWeights], p.tail.operands(p.engine, out[0], given)
	if p.conv == nil {
		j, err := matMulJob(x, w, operands)
		if err == nil {
			p.multiplyOctets(b, "integer_gemm", j, in)
		}
		return err
	}
	slides, err := p.conv.WindowAxes(x.Shape.Spatial(), w.Shape.Spatial())
	if err != nil {
		return err
	}
	if j := convJob(x, w, p.conv.Groups, slides, operands); isDepthwise(p.conv.Groups, w.Shape) {
		p.depthwise(b, j, in)
	} else {
		p.multiplyOctets(b, "integer_conv", j.inGroups(p.conv.Groups, isPointwise(slides)), in)
	}
	return nil
}

// alignment returns how many bytes, of 16, 4 or 1, can be read at once from the start of each row of an 8-bit operand.
func alignment(v ir.View) int {
	bits := v.Offset
	for axis, stride := range v.Strides[:len(v.Strides)-1] {
		bits |= stride * flag(v.Shape[axis] > 1)
	}
	return [...]int{1, 4, 16}[flag(bits%4 == 0)+flag(bits%16 == 0)]
}

func (p *integerProduct) multiplyOctets(b emitter, name string, j job, in []backend.Operand) {
	batch, last := len(j.left.Shape)-2, len(j.head)-1
	rows, columns, packed := j.head[batch:last].Len(), j.head[last], p.held
	if packed.Buffer == nil {
		w := once(j.right)
		packed = b.Temporary(tensor.Uint32, octetsShape(w.Shape, j.window.taps()))
		p.packOctets(b, packed, w, in[ops.IntegerWeightsZeroPoint], j.window.taps())
	}
	packed.View = packed.Broadcast(slices.Concat(j.left.Shape[:batch], packed.Shape[len(packed.Shape)-2:]))
	defines := fmt.Sprintf("ROWS=%d %s %s %s", quantisedRows, p.defines, j.window.defines(), dotDefines(&p.device.Info))
	e := p.ending(b, spec{kernel: "integer", defines: defines}.role('X', j.left.Type), j, batch, 1)
	slabs(coalesce(append([]backend.Operand{j.left, packed}, e.out...), 2), func(slab []backend.Operand) {
		x, out := slab[0], slab[2:]
		l := p.launch(e.spec, x.Shape[:2].Len()*ceilDiv(rows, quantisedRows)*ceilDiv(columns, 4))
		l.spares = e.spares
		l.ints(rows, columns, x.Shape[3], x.Shape[1], panelWidth(columns)/4, alignment(x.View))
		l.strided(x)
		l.operand(in[ops.IntegerInputZeroPoint])
		l.strided(slab[1])
		if j.window.exists() {
			j.window.pass(l)
		}
		e.tail.pass(l, out, allInQuads(out))
		b.Emit(name, l)
	})
	p.finish(b, "gemm_finish", j, e)
}

func (p *integerProduct) depthwise(b backend.Builder, j job, in []backend.Operand) {
	x, taps, zeros, channels := j.left, p.held, in[ops.IntegerWeightsZeroPoint], j.head[len(j.head)-1]
	if w := in[ops.IntegerWeights]; taps.Buffer == nil {
		taps = b.ToLayout(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	s := spec{kernel: "integer_depthwise", defines: p.defines + " " + j.window.defines()}
	e := p.ending(b, s.role('X', x.Type).role('W', taps.Type), j, 0, 1)
	out := each(e.out, func(v ir.View) ir.View { return withRank(v, kernelRank) })
	l := p.launch(e.spec, out[0].Shape[2]*ceilDiv(channels, 4))
	l.spares = e.spares
	l.ints(channels, channels/p.conv.Groups, j.window.taps())
	l.operand(x)
	l.ints(x.Strides[2], flag(channels == p.conv.Groups && inQuads(x.View) && inQuads(taps.View)))
	l.operand(taps)
	l.operand(in[ops.IntegerInputZeroPoint])
	l.operand(zeros)
	l.ints(flag(zeros.Shape.Len() > 1))
	j.window.pass(l)
	e.tail.pass(l, out, allInQuads(out))
	b.Emit("integer_depthwise", l)
	p.finish(b, "elementwise", j, e)
}
