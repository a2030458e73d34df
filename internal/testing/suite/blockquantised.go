package suite

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// A BlockForm says what scales and zero points block-quantised weights have.
type BlockForm struct {
	HalfScales bool // each scale is exactly a float16
	Asymmetric bool // each block has its own zero point
}

// BlockWeights returns the three constants of a block-quantised product. Its zero points are whole numbers.
func (s *TestGraph) BlockWeights(op ops.BlockQuantisedMatMul, columns int, form BlockForm) []*ir.Value {
	levels := 1 << op.Bits
	scales, zeroPoints := s.scales(0.4/float64(levels), columns, op.Blocks()), tensor.New(tensor.Float32, columns, op.Blocks())
	for i, scale := range ir.Elements[float32](scales.Const) {
		zeroPoint := levels / 2
		if form.Asymmetric {
			zeroPoint = s.Random.IntN(levels)
		}
		ir.Elements[float32](zeroPoints)[i] = float32(zeroPoint)
		if form.HalfScales {
			ir.Elements[float32](scales.Const)[i] = float16.Fromfloat32(scale).Float32()
		}
	}
	return []*ir.Value{ir.Const(s.RandomQuantised(tensor.Uint8, columns, (op.Depth*op.Bits+7)/8)), scales, ir.Const(zeroPoints)}
}

// onInt8Grid returns activations that rounding to int8 leaves as they are. A device then has the same answer whether or not it
// takes up Int8Activations.
func (s *TestGraph) onInt8Grid(block int, shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for row := range slices.Chunk(ir.Elements[float32](t), shape[len(shape)-1]) {
		for part := range slices.Chunk(row, block) {
			step := float32(1+s.Random.IntN(7)) / 256
			for i := range part {
				part[i] = step * float32(s.Random.IntN(255)-127)
			}
			part[s.Random.IntN(len(part))] = step * float32(254*s.Random.IntN(2)-127)
		}
	}
	return t
}

func int8ActivationProducts(all map[string]func(*TestGraph)) {
	for _, c := range []struct {
		bits, depth, block, columns int
		form                        BlockForm
		epilogue                    string
	}{
		{4, 256, 32, 147, BlockForm{HalfScales: true}, "bias-residual-clamp"},
		{4, 601, 128, 64, BlockForm{Asymmetric: true}, "silu-residual"},
		{4, 37, 16, 3, BlockForm{HalfScales: true, Asymmetric: true}, "per-batch"},
		{4, 3, 256, 35, BlockForm{}, "per-row"},
		{4, 50, 24, 19, BlockForm{}, "relu"}, // which is no block of the integer kernels
		{8, 301, 64, 41, BlockForm{HalfScales: true, Asymmetric: true}, "bias-residual-clamp"},
		{8, 96, 32, 33, BlockForm{}, "given-bias-gelu"},
	} {
		all[fmt.Sprintf("int8-activations%d-%d", c.bits, c.depth)] = func(s *TestGraph) {
			op := ops.BlockQuantisedMatMul{Bits: c.bits, Depth: c.depth, BlockSize: c.block, Int8Activations: true}
			weights := s.BlockWeights(op, c.columns, c.form)
			multiply := func(x *ir.Value, outer ...int) {
				y := s.Add(op, append([]*ir.Value{x}, weights...)...)
				s.Out(epilogues[c.epilogue](s, y, append(outer, c.columns)))
			}

			multiply(s.InputOf(s.onInt8Grid(c.block, 1, c.depth)), 1)
			multiply(s.InputOf(s.onInt8Grid(c.block, 2, 13, c.depth)), 2, 13)
			multiply(s.Add(ops.Transpose{Perm: []int{1, 0, 2}}, s.InputOf(s.onInt8Grid(c.block, 5, 3, c.depth))), 3, 5)
		}
	}
}

// blockQuantisedGathers look up embeddings in a table of their own, and in one that a product shares.
func blockQuantisedGathers(all map[string]func(*TestGraph)) {
	const columns = 77
	for _, c := range []struct {
		table ops.BlockQuantisedMatMul
		form  BlockForm
	}{
		{ops.BlockQuantisedMatMul{Bits: 4, Depth: 96, BlockSize: 32}, BlockForm{HalfScales: true}},
		{ops.BlockQuantisedMatMul{Bits: 4, Depth: 512, BlockSize: 256}, BlockForm{Asymmetric: true}},
		{ops.BlockQuantisedMatMul{Bits: 8, Depth: 48, BlockSize: 16}, BlockForm{Asymmetric: true}},
		{ops.BlockQuantisedMatMul{Bits: 8, Depth: 80, BlockSize: 80}, BlockForm{}},
		{ops.BlockQuantisedMatMul{Bits: 4, Depth: 320, BlockSize: 320}, BlockForm{}},
	} {
		all[fmt.Sprintf("embeddings%d-%d", c.table.Bits, c.table.Depth)] = func(s *TestGraph) {
			own, tied := s.BlockWeights(c.table, columns, c.form), s.BlockWeights(c.table, columns, c.form)
			for _, indices := range []*tensor.Tensor{
				tensor.Of([]int64{0, 76, -1, 33, 77, -77, -78, 1 << 40}, 2, 4), tensor.Of([]int32{64}),
			} {
				for _, weights := range [][]*ir.Value{own, tied} {
					s.Out(s.Add(ops.BlockQuantisedGather{Table: c.table}, append([]*ir.Value{s.InputOf(indices)}, weights...)...))
				}
			}

			product := c.table
			product.Int8Activations = true
			s.Out(s.Add(product, append([]*ir.Value{s.InputOf(s.onInt8Grid(product.BlockSize, product.Depth))}, tied...)...))
		}
	}
}

func codebookProducts(all map[string]func(*TestGraph)) {
	for _, size := range []struct{ depth, block int }{{640, 64}, {45, 16}, {21, 3}} {
		all[fmt.Sprint("codebook-", size.depth)] = func(s *TestGraph) {
			const columns = 83
			op := ops.CodebookMatMul{Depth: size.depth, BlockSize: size.block}
			for i := range op.Codebook {
				op.Codebook[i] = 2*s.Random.Float32() - 1
			}
			weights := s.BlockWeights(op.Layout(), columns, BlockForm{})[:2]
			for _, rows := range []int{1, 13} {
				y := s.Add(op, append([]*ir.Value{s.In(rows, op.Depth)}, weights...)...)
				s.Out(epilogues["silu-residual"](s, y, []int{rows, columns}))
			}
		}
	}
}
