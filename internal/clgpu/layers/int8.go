package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A product of 8-bit operands multiplies the bytes as they are into exact 32-bit sums, and corrects for the zero points
// afterwards, as in Jacob et al., "Quantization and Training of Neural Networks for Efficient Integer-Arithmetic-Only
// Inference" (2018). gemm_int8.cl has the formula.

// integerArgumentBytes is what the kernels take beside a window and an epilogue.
const integerArgumentBytes = blockArgumentBytes + 4 + 3*(8+4) + 2*16

// An integerProduct is a prepared ops.IntegerProduct. Its scale and its bias are the first things that its epilogue
// applies.
type integerProduct struct {
	product
	conv       *ops.Conv // nil for a matrix product
	asymmetric bool
	// prepacked has the weights as gemm_int8.cl reads them, if they are constant.
	prepacked backend.Operand
	// scalesItself says that those include the scale and the bias, which are then no part of the epilogue.
	scalesItself       bool
	firstEpilogueInput int // among the node's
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
	hasNoRoom := err != nil && !exact // on PowerVR a volume leaves none even for the scale and the bias
	if hasNoRoom {
		t, err = elementwise.NewEpilogue(d, chain, inputs, true, integerArgumentBytes)
	}
	if err != nil {
		return nil, err
	}
	return func(e *clruntime.Engine) (backend.Operator, error) {
		p.product = product{Engine: e, epilogue: t, shapes: operandsRange(n, x, w), hasNoRoom: hasNoRoom}
		if p.conv != nil {
			p.shapes = convRange(n, w, anchorResult(f, in))
		}
		return p.prepare(f, in)
	}, nil
}

// prepare packs the weights if they are constant.
func (p *integerProduct) prepare(f ir.Fused, in []ir.Info) (_ backend.Operator, err error) {
	own, w, zero := in[:f.AnchorInputs], in[ops.IntegerWeights], in[ops.IntegerWeightsZeroPoint]
	p.asymmetric, p.firstEpilogueInput = isAsymmetric(zero), ops.IntegerScale
	reads := []backend.Layout{backend.InnerContiguous, backend.Strided, backend.Dense, backend.Dense}
	if p.conv != nil {
		reads[ops.IntegerInput], reads[ops.IntegerWeights] = backend.RowStrided, backend.Dense
	}

	depthwise := p.conv != nil && !w.Unranked && isDepthwise(p.conv.Groups, w.Shape)
	switch {
	case w.Const.Len() == 0:
	case depthwise:
		reads[ops.IntegerWeights] = backend.Prepacked
		p.weights, err = uploadDepthwiseWeights(p.Engine, w.Const)
	case zero.Const != nil && (p.conv != nil || w.Rank() <= 2):
		reads[ops.IntegerWeights], reads[ops.IntegerWeightsZeroPoint] = backend.Prepacked, backend.Prepacked
		p.takeScales(f, in)
		p.prepacked, err = p.prepackInt8(own)
	}

	for len(reads) < p.firstEpilogueInput {
		reads = append(reads, backend.Prepacked)
	}
	given := p.epilogue.InputLayouts()
	for _, v := range in[p.firstEpilogueInput:] {
		reads = append(reads, backend.Dense)
		if !v.Absent() {
			reads[len(reads)-1], given = given[0], given[1:]
		}
	}
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planInteger}, err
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
	given := slices.DeleteFunc(slices.Clone(in[p.firstEpilogueInput:]), func(o backend.Operand) bool { return o.Type == 0 })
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
		d := p.depthwiseOf(b, j, w)
		d.zeroPoints = []backend.Operand{in[ops.IntegerInputZeroPoint], in[ops.IntegerWeightsZeroPoint]}
		d.asymmetric = p.asymmetric
		p.planDepthwise(b, d)
	} else {
		p.emitGEMM(b, "integer_conv", j.inGroups(p.conv.Groups, isPointwise(windowAxes)), in)
	}
	return nil
}

// alignment returns how many bytes, of 16, 4 or 1, can be read at a time along the rows of an 8-bit operand.
func (p *integerProduct) alignment(v ir.View) int {
	for _, bytes := range []int{16, 4} {
		if !p.shapes.channelsVary && strided.InRuns(v, bytes) {
			return bytes
		}
	}
	return 1
}

func (p *integerProduct) spec(j ProductOperands, q gemm.Problem, m gemm.Config) kernels.Spec {
	alignment := p.alignment(j.Left.View)
	if p.padsLeft(j, m) {
		alignment = 4
	}
	if p.Family.SteppedAddresses && p.asymmetric && q.Window.Exists() && q.Batch > 1 { // a wider step would spill on Mali
		alignment = min(alignment, 4)
	}

	defines := fmt.Sprintf("%s %s RUN=%d ALIGNMENT=%d ASYMMETRIC=%d %s", blockDefines(m, q.Window),
		p.shapes.channelClass(q.Channels, false), quantisedRun, alignment, kernels.Flag(p.asymmetric),
		kernels.DotDefines(&p.CL.Info, p.Family.MixedSignDot))
	return kernels.Spec{Kernel: "gemm_int8", Defines: defines}.WithOperand('X', j.Left.Type)
}

func (p *integerProduct) emitGEMM(b clruntime.Emitter, name string, j ProductOperands, in []backend.Operand) {
	batch := len(j.Left.Shape) - 2
	packed := p.prepacked
	if packed.Buffer == nil {
		w := withoutBroadcast(j.Right)
		packed = b.Temporary(tensor.Uint32, packedInt8Shape(p.Engine, w.Shape, j.Window.Taps()))
		emitPackInt8(p.Engine, b, packed, w, in[ops.IntegerWeightsZeroPoint], j.Window.Taps())
	}
	packed.View = packed.Broadcast(slices.Concat(j.Left.Shape[:batch], packed.Shape[len(packed.Shape)-2:]))

	if p.HasTensorCores() {
		p.emitOnTensorCores(b, name, j, packed, in[ops.IntegerInputZeroPoint])
		return
	}

	q := j.sizes()
	var prebuild []*clcache.Program
	if p.shapes.varies() {
		for other := range p.reachable(q, slices.Values(p.Family.Int8Rules)) {
			prebuild = append(prebuild, p.outputPrograms(p.spec(j, q, other), j, batch, false)...)
			if p.padsLeft(j, other) {
				prebuild = append(prebuild, p.Program(padSpec(j.Left)))
			}
		}
	}

	m := p.Family.FirstMet(q, slices.Values(p.Family.Int8Rules))
	left := j.Left
	if p.padsLeft(j, m) {
		left = p.padRows(b, left, 0, 0)
	}
	zeroPoint := in[ops.IntegerInputZeroPoint]
	if j.Window.Exists() {
		zeroPoint = p.zeroPointPixel(b, left, zeroPoint)
	}

	o := p.planOutput(b, p.spec(j, q, m), j, batch, 1)
	all := slices.Concat([]backend.Operand{left, packed}, o.out)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		x, w, out := views[0], views[1], views[2:]
		l := o.newBlockLaunch(p.Engine, m, j.Window, out[0].Shape)
		l.Prebuild = prebuild
		l.Ints(q.Channels)
		l.Strided(x)
		l.Operand(zeroPoint)
		l.Strided(w)
		o.addEpilogue(l, out)
		b.Emit(name, l)
	})
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
}
