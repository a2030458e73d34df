package clgpu

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// narrowArgumentBytes is what the kernel takes beside its tail.
const narrowArgumentBytes = 10*4 + 3*(8+4)

// A narrowProduct is a prepared ops.BlockQuantisedMatMul, with its weights as nibbles.cl reads them.
type narrowProduct struct {
	product
	op            ops.BlockQuantisedMatMul
	columns       int
	codes, levels backend.Operand
}

func (d *Driver) lowerNarrow(op ops.BlockQuantisedMatMul, n *ir.Node) (preparer, error) {
	f, in := ir.AsFused(n), n.Infos()
	if slices.ContainsFunc(in[1:f.AnchorInputs], func(v ir.Info) bool { return v.Const.Len() == 0 }) {
		return nil, errors.New("its weights are not constants")
	}
	t, err := d.checkedTail(f.Epilogue, append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...), true,
		narrowArgumentBytes)
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		op.BlockSize = min(op.BlockSize, op.Depth)
		p := &narrowProduct{product: e.newProduct(n, t, nil), op: op, columns: in[1].Dim(0)}
		p.splittable = op.Depth >= leastSplit
		t.tame = t.tame && !slices.ContainsFunc(ir.Elements[float32](in[2].Const), func(scale float32) bool {
			return math.Ldexp(math.Abs(float64(scale)), op.Bits) > largestHalf
		})
		var err error
		if p.codes, err = e.held(p.packCodes(in[1].Const)); err == nil {
			p.levels, err = e.held(p.packLevels(in[2].Const, in[3].Const))
		}
		reads := append([]backend.Layout{backend.RowStrided, backend.Prepacked, backend.Prepacked, backend.Prepacked},
			t.reads()...)
		return backend.Operator{InputLayouts: reads, OutputLayout: backend.RowStrided, Plan: p.planNarrow}, err
	}, nil
}

// packCodes returns words as [panels, words of a column, columns].
func (p *narrowProduct) packCodes(codes *tensor.Tensor) *tensor.Tensor {
	op, width, pitch := p.op, panelWidth(p.columns), codes.Shape()[1]
	perWord := 32 / op.Bits
	each := ceilDiv(op.BlockSize, perWord)
	packed := ir.Zeros(tensor.Uint32, ceilDiv(p.columns, width), each*op.Blocks(), width)
	for column := range p.columns {
		row := codes.Bytes()[column*pitch:]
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

// packLevels returns the scales and the zero points as [blocks, 2, columns].
func (p *narrowProduct) packLevels(levels ...*tensor.Tensor) *tensor.Tensor {
	blocks, width := p.op.Blocks(), roundUp(p.columns, 4)
	packed := ir.Zeros(tensor.Float32, blocks, len(levels), width)
	to := ir.Elements[float32](packed)
	for which, t := range levels {
		for i, level := range ir.Elements[float32](t) {
			to[(i%blocks*len(levels)+which)*width+i/blocks] = level
		}
	}
	return packed
}

func (p *narrowProduct) planNarrow(b backend.Builder, in, out []backend.Operand) error {
	x, words := asMatrix(in[0]), p.codes.Shape[1]
	head := ir.Dense(slices.Concat(in[0].Shape[:len(in[0].Shape)-1], ir.Shape{p.columns}))
	j := job{head: withRank(head, len(out[0].Shape)).Shape, operands: p.tail.operands(p.engine, out[0], in[4:])}
	rows := x.Shape[2]
	items, chunk := ceilDiv(rows, quantisedRows)*ceilDiv(p.columns, 4), words
	if p.splittable { // a decoder's one row leaves most of a device idle
		chunk = ceilDiv(words, max(1, min(p.family.busy/items, p.op.Depth/leastChunk, mostSplits)))
	}
	splits := ceilDiv(words, chunk)
	s := spec{kernel: "nibbles", defines: fmt.Sprintf("ROWS=%d BITS=%d", quantisedRows, p.op.Bits)}
	e := p.ending(b, s.role('X', stored(x)), j, 0, splits)
	results := each(e.out, func(v ir.View) ir.View { return withRank(v, kernelRank-1).Unsqueeze(1) })
	l := p.launch(e.spec, items*splits)
	l.spares = e.spares
	l.ints(rows, p.columns, p.op.Depth, p.op.BlockSize, words, chunk, panelWidth(p.columns)/4,
		flag(inQuads(x.View) && p.op.BlockSize%4 == 0))
	l.operand(x)
	l.ints(x.Strides[2])
	l.operand(p.codes)
	l.operand(p.levels)
	e.tail.pass(l, results, allInQuads(results))
	b.Emit(fmt.Sprintf("gemm_%dbit", p.op.Bits), l)
	p.finish(b, "gemm_finish", j, e)
	return nil
}
