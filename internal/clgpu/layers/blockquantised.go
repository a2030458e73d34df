package layers

import (
	"errors"
	"fmt"
	"math"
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

// Weight-only quantisation: the weights stay int4 or int8 on the device, with a scale and a zero point for each block
// of the depth, and the kernel dequantises them in registers.

// blockQuantisedArgumentBytes is what the kernel takes beside its epilogue.
const blockQuantisedArgumentBytes = blockArgumentBytes + 6*4 + 3*(8+4)

// A blockQuantisedProduct is a prepared ops.BlockQuantisedMatMul, with its weights as gemm_block_quantised.cl reads
// them.
type blockQuantisedProduct struct {
	product
	op                     ops.BlockQuantisedMatMul
	columns                int
	quantised, quantParams backend.Operand
}

func lowerBlockQuantised(d *clruntime.Device, op ops.BlockQuantisedMatMul, n *ir.Node) (clruntime.Preparer, error) {
	f := ir.AsFused(n)
	in := n.Infos()
	if slices.ContainsFunc(in[1:f.AnchorInputs], func(v ir.Info) bool { return v.Const.Len() == 0 }) {
		return nil, errors.New("its weights are not constants")
	}
	t, err := elementwise.NewEpilogue(d, f.Epilogue, append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...),
		true,
		blockQuantisedArgumentBytes)
	if err != nil {
		return nil, err
	}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		op.BlockSize = min(op.BlockSize, op.Depth)
		p := &blockQuantisedProduct{op: op, columns: in[1].Dim(0)}
		p.product = product{Engine: e, epilogue: t, shapes: matMulRange(n, in[0].Dim(-2), op.Depth, p.columns)}
		t.FitsHalf = t.FitsHalf && !slices.ContainsFunc(ir.Elements[float32](in[2].Const), func(scale float32) bool {
			return math.Ldexp(math.Abs(float64(scale)), op.Bits) > ir.MaxHalf
		})
		var err error
		if p.quantised, err = e.UploadConstant(p.packQuantised(in[1].Const)); err == nil {
			p.quantParams, err = e.UploadConstant(p.packQuantParams(in[2].Const, in[3].Const))
		}
		reads := append([]backend.Layout{backend.RowStrided, backend.Prepacked, backend.Prepacked, backend.Prepacked},
			t.InputLayouts()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planBlockQuantised}, err
	}, nil
}

// packQuantised returns words as [panels, words of a column, columns].
func (p *blockQuantisedProduct) packQuantised(quantised *tensor.Tensor) *tensor.Tensor {
	op := p.op
	width := panelWidth
	pitch := quantised.Shape()[1]
	perWord := 32 / op.Bits
	each := intmath.CeilDiv(op.BlockSize, perWord)
	packed := ir.Zeros(tensor.Uint32, intmath.CeilDiv(p.columns, width), each*op.Blocks(), width)
	for column := range p.columns {
		row := quantised.Bytes()[column*pitch:]
		words := ir.Elements[uint32](packed)[column/width*each*op.Blocks()*width+column%width:]
		for word := range each * op.Blocks() {
			block := word / each
			first := block*op.BlockSize + word%each*perWord
			for k := min(first+perWord, (block+1)*op.BlockSize, op.Depth) - 1; k >= first; k-- {
				words[word*width] = words[word*width]<<op.Bits | uint32(op.QuantisedAt(row, k))
			}
		}
	}
	return packed
}

// packQuantParams returns the scales and the zero points as [blocks, 2, columns].
func (p *blockQuantisedProduct) packQuantParams(quantParams ...*tensor.Tensor) *tensor.Tensor {
	blocks := p.op.Blocks()
	width := intmath.RoundUp(p.columns, 4)
	packed := ir.Zeros(tensor.Float32, blocks, len(quantParams), width)
	to := ir.Elements[float32](packed)
	for which, t := range quantParams {
		for i, level := range ir.Elements[float32](t) {
			to[(i%blocks*len(quantParams)+which)*width+i/blocks] = level
		}
	}
	return packed
}

func (p *blockQuantisedProduct) planBlockQuantised(b backend.Builder, in, out []backend.Operand) error {
	x := asMatrix(in[0])
	words := p.quantised.Shape[1]
	head := ir.Dense(slices.Concat(in[0].Shape[:len(in[0].Shape)-1], ir.Shape{p.columns}))
	j := ProductOperands{ResultShape: strided.WithRank(head, len(out[0].Shape)).Shape,
		EpilogueOperands: p.epilogue.Operands(p.Engine, out[0], in[4:])}
	q := gemm.Problem{Batch: 1, Rows: x.Shape[2], Columns: p.columns, Channels: p.op.Depth}
	var prebuild []*clcache.Program
	if p.shapes.varies() {
		for other, maySplit := range p.reachable(q, slices.Values(p.Family.BlockQuantisedRules)) {
			prebuild = append(prebuild, p.outputPrograms(p.spec(x, other), j, 0, maySplit)...)
		}
	}

	m := p.Family.FirstMet(q, slices.Values(p.Family.BlockQuantisedRules))
	splits, _ := p.Family.Splits(q, m) // a decoder's one row leaves most of a device idle
	chunk := intmath.CeilDiv(words, splits)
	o := p.planOutput(b, p.spec(x, m), j, 0, intmath.CeilDiv(words, chunk))
	results := withAllAxes(o.out)
	l := o.newBlockLaunch(p.Engine, m, gemm.Window{}, results[0].Shape)
	l.Prebuild = prebuild
	l.Ints(p.op.Depth, p.op.BlockSize, words/p.op.Blocks(), words, chunk)
	l.Operand(x)
	l.Ints(x.Strides[2])
	l.Operand(p.quantised)
	l.Operand(p.quantParams)
	o.addEpilogue(l, results)
	b.Emit(fmt.Sprintf("gemm_%dbit", p.op.Bits), l)
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
	return nil
}

func (p *blockQuantisedProduct) spec(x backend.Operand, m gemm.Config) kernels.Spec {
	defines := fmt.Sprintf("%s BITS=%d RUN=%d ALIGNED=%d", blockDefines(m, gemm.Window{}), p.op.Bits, quantisedRun,
		kernels.Flag(strided.InQuads(x.View) && p.op.BlockSize%4 == 0))
	return kernels.Spec{Kernel: "gemm_block_quantised", Defines: defines}.WithOperand('X', clruntime.StorageType(x))
}
