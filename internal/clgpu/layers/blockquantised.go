package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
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

// Weight-only quantisation: the weights stay int4 or int8 on the device, and kernels dequantise them in registers. One
// packing serves three kernels: a GEMV for few rows, and for more a GEMM on tensor cores or else in registers.

// blockQuantisedArgumentBytes is the most that those kernels take beside their epilogue, but for tensor cores.
const blockQuantisedArgumentBytes = blockArgumentBytes + 3*4 + 8 + 4 + blockWeightsArgumentBytes

// gemvBytesPerItem is the local memory of gemv_block_quantised.cl.
const gemvBytesPerItem = 16

// A blockQuantisedProduct is a prepared ops.BlockQuantisedMatMul.
type blockQuantisedProduct struct {
	product
	onTensorCores bool
	isBare        bool // it has no epilogue
}

func lowerBlockQuantised(d *clruntime.Device, op ops.BlockQuantisedMatMul, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	f := ir.AsFused(n)
	in := n.Infos()
	if err := checkBlockWeights(d, op, in[1:f.AnchorInputs]); err != nil {
		return nil, err
	}
	inputs := append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...)
	t, err := elementwise.NewEpilogue(d, f.Epilogue, inputs, true, blockQuantisedArgumentBytes)
	if err != nil {
		return nil, err
	}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		w, err := packBlockWeights(e, op, in[1:f.AnchorInputs], wide)
		if err != nil {
			return backend.Operator{}, err
		}
		t.FitsHalf = t.FitsHalf && w.largest <= ir.MaxHalf

		p := &blockQuantisedProduct{
			product:       product{Engine: e, epilogue: t, quantised: w, shapes: matMulRange(n, in[0].Dim(-2), op.Depth, w.columns)},
			onTensorCores: e.UsesTensorCores() && !wide && w.paramType == tensor.Float16 && w.hasRegularBlocks(),
			isBare:        len(f.Epilogue.Links) == 0,
		}
		reads := append([]backend.Layout{backend.RowStrided, backend.Prepacked, backend.Prepacked, backend.Prepacked},
			t.InputLayouts()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planBlockQuantised}, nil
	}, nil
}

func (p *blockQuantisedProduct) planBlockQuantised(builder backend.Builder, in, out []backend.Operand) error {
	x := asMatrix(in[0])
	head := ir.Dense(slices.Concat(in[0].Shape[:len(in[0].Shape)-1], ir.Shape{p.quantised.columns}))
	j := ProductOperands{
		Left:             x.With(ir.View{Shape: x.Shape[2:], Strides: x.Strides[2:], Offset: x.Offset}),
		ResultShape:      strided.WithRank(head, len(out[0].Shape)).Shape,
		EpilogueOperands: p.epilogue.Operands(p.Engine, out[0], in[4:]),
	}
	q := j.sizes()
	q.Left, q.Right = clruntime.StorageType(x), tensor.Float16
	q.Constant, q.TensorCores = true, p.onTensorCores

	b := clruntime.Prebuilder{Emitter: builder, Prebuild: p.programsForOtherRows(j, q)}
	switch {
	case q.Rows <= p.Family.MaxGEMVRows:
		p.emitGEMV(b, j, q)
	case p.onTensorCores:
		m := p.Family.FirstMet(q, slices.Values(gemm.QuantisedTensorCoreRules))
		m.Splits = p.Family.QuantisedSplits(q, m)
		p.emitTiled(b, j, q, m)
	default:
		p.emitInRegisters(b, j, q)
	}
	return nil
}

func (p *blockQuantisedProduct) programsForOtherRows(j ProductOperands, q gemm.Problem) (programs []*clcache.Program) {
	if !p.shapes.varies() {
		return nil
	}
	if p.shapes.minRows <= p.Family.MaxGEMVRows {
		programs = p.outputPrograms(p.gemvSpec(j.Left), j, 0, false)
	}

	if p.onTensorCores {
		for m := range p.reachable(q, slices.Values(gemm.QuantisedTensorCoreRules)) {
			programs = append(programs, p.tiledPrograms(j, q, m)...)
		}
		return programs
	}
	for m, maySplit := range p.reachable(q, slices.Values(p.Family.BlockQuantisedRules)) {
		programs = append(programs, p.outputPrograms(p.registerSpec(j.Left, m), j, 0, maySplit)...)
	}
	return programs
}

// inWholeSteps reports whether the rows are in quads, and no step is cut short by the end of a block or of the depth.
func (p *blockQuantisedProduct) inWholeSteps(x backend.Operand) bool {
	op := p.quantised.op
	return strided.InQuads(x.View) && op.BlockSize%stepDepth == 0 && op.Depth%stepDepth == 0
}

func (p *blockQuantisedProduct) registerSpec(x backend.Operand, m gemm.Config) kernels.Spec {
	defines := fmt.Sprintf("%s ALIGNED=%d", blockDefines(m, gemm.Window{}), kernels.Flag(p.inWholeSteps(x)))
	s := kernels.Spec{Kernel: "gemm_block_quantised", Defines: defines}.WithOperand('X', clruntime.StorageType(x))
	return p.quantised.describe(s, &p.Family)
}

func (p *blockQuantisedProduct) emitInRegisters(b clruntime.Emitter, j ProductOperands, q gemm.Problem) {
	w := p.quantised
	m := p.Family.FirstMet(q, slices.Values(p.Family.BlockQuantisedRules))
	splits, _ := p.Family.Splits(q, m)
	chunk := intmath.CeilDiv(w.op.Blocks(), splits)
	o := p.planOutput(b, p.registerSpec(j.Left, m), j, 0, intmath.CeilDiv(w.op.Blocks(), chunk))

	results := withAllAxes(o.out)
	l := o.newBlockLaunch(p.Engine, m, gemm.Window{}, results[0].Shape)
	l.Ints(w.op.Depth, chunk)
	l.Operand(j.Left)
	l.Ints(j.Left.Strides[0])
	w.addArguments(l)
	o.addEpilogue(l, results)
	b.Emit(fmt.Sprintf("gemm_%dbit", w.op.Bits), l)
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
}

// gemvSteps returns how many steps a work-item of the GEMV takes at a time, and whether it has the class ALIGNED.
func (p *blockQuantisedProduct) gemvSteps(x backend.Operand) (steps int, aligned bool) {
	w := p.quantised
	if !p.inWholeSteps(x) || !w.hasRegularBlocks() {
		return 1, false
	}
	steps = p.Family.GEMVSteps
	for w.blockSteps()%steps != 0 || w.op.Depth/stepDepth%steps != 0 {
		steps /= 2
	}
	return steps, true
}

func (p *blockQuantisedProduct) gemvGroupSize() int {
	return min(p.Family.GroupSize, intmath.FloorPowerOfTwo(p.CL.LocalMemory/gemvBytesPerItem))
}

func (p *blockQuantisedProduct) gemvSpec(x backend.Operand) kernels.Spec {
	steps, aligned := p.gemvSteps(x)
	defines := fmt.Sprintf("STEPS=%d ALIGNED=%d GROUP=%d VALUE=float4 WRAPPING=float4",
		steps, kernels.Flag(aligned), p.gemvGroupSize())
	if p.Family.PackArguments {
		defines += clruntime.SmallStepDefines
	}
	s := kernels.Spec{Kernel: "gemv_block_quantised", Defines: defines, PackedArguments: p.Family.PackArguments}
	return p.quantised.describe(s.WithOperand('X', clruntime.StorageType(x)), &p.Family)
}

func (p *blockQuantisedProduct) emitGEMV(b clruntime.Emitter, j ProductOperands, q gemm.Problem) {
	w := p.quantised
	size := p.gemvGroupSize()
	steps, _ := p.gemvSteps(j.Left)
	turns := w.op.Blocks() * w.blockSteps() / steps

	// Narrower work-groups are more, and each has more members to share the depth. Two quads still read whole sectors.
	quads := intmath.CeilDiv(w.columns, 4)
	width := min(blockPanelQuads, size)
	for width > 2 && size/width < turns && q.Rows*quads/width*size < p.Family.SaturatingItems {
		width /= 2
	}

	o := p.planOutput(b, p.gemvSpec(j.Left), j, 0, 1)
	l := p.NewGroupLaunch(o.spec, intmath.CeilDiv(quads, width), q.Rows, 1)
	l.GroupSize = min(size, width*intmath.CeilPowerOfTwo(turns))
	l.MinGroupSize = width
	l.Ints(w.columns, w.op.Depth, width)
	l.Operand(j.Left)
	l.Ints(j.Left.Strides[0])
	w.addArguments(l)
	o.addEpilogue(l, withAllAxes(o.out))
	if p.Family.PackArguments {
		p.describeNeighbours(l, j.Left, o, width)
	}
	b.Emit(fmt.Sprintf("gemv_%dbit", w.op.Bits), l)
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
}

// A pairKey is equal for two GEMVs that one launch can compute: a bare product, and one with the same input and the same form of
// weights, whose epilogue reads that product element by element.
type pairKey struct {
	op            ops.BlockQuantisedMatMul
	symmetric     bool
	paramType     tensor.Type
	input, result matrixPlace
}

// A matrixPlace says which elements of a buffer a matrix has.
type matrixPlace struct {
	buffer         *backend.Buffer
	offset         int
	shape, strides [2]int
}

func placeOf(matrix backend.Operand) matrixPlace {
	place := matrixPlace{buffer: matrix.Buffer, offset: matrix.Offset, shape: [2]int(matrix.Shape)}
	for axis, size := range matrix.Shape {
		if size > 1 {
			place.strides[axis] = matrix.Strides[axis]
		}
	}
	return place
}

// describeNeighbours tells the runtime with which steps it may combine a GEMV.
func (p *blockQuantisedProduct) describeNeighbours(l *clruntime.Launch, x backend.Operand, o outputStage, width int) {
	w := p.quantised
	keyFor := func(result backend.Operand) pairKey {
		return pairKey{op: w.op, symmetric: w.symmetric, paramType: w.paramType, input: placeOf(x), result: placeOf(result)}
	}

	if p.isBare && o.partial == nil {
		l.OfferAsFirst(keyFor(o.out[0]), w.packed, w.gain, o.out[0])
	}
	var wanted any
	if len(o.out) == 2 && width > 1 { // a second input might be other elements of the same result
		wanted = keyFor(o.out[1])
	}
	l.AcceptNeighbours(wanted)
}
