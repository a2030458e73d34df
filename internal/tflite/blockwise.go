package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A blockwise quantisation has a scale and a zero point for each block of a tensor. They are other tensors of its graph.
type blockwise struct {
	scales, zeroPoints int   // the latter may be absent
	sides              []int // of a block
}

func readBlockwise(t table, rank int) *blockwise {
	b := &blockwise{scales: t.integer(0, 0), zeroPoints: t.integer(1, 0), sides: t.integers(3)}
	if len(b.sides) == 0 && rank > 0 {
		// The first form has blocks along the last axis, and its writers may leave the field of the zero points out.
		b.sides = append(slices.Repeat([]int{1}, rank-1), t.integer(2, 0))
		if b.zeroPoints == 0 {
			b.zeroPoints = absent
		}
	}
	return b
}

// blockParameters are a scale and a zero point whose dimensions each count the blocks along an axis, or are 1.
type blockParameters struct {
	sides       []int
	scale, zero *ir.Value
}

func (n *node) blockParameters(t *fileTensor) blockParameters {
	p := blockParameters{t.blocks.sides, ir.Placeholder(), ir.Placeholder()}
	if len(p.sides) != len(t.shape) || slices.ContainsFunc(p.sides, func(side int) bool { return side < 1 }) {
		n.failf("tensor %q has blocks of %v, expected %d sides of at least 1", t.name, p.sides, len(t.shape))
		return p
	}
	counts := make(ir.Shape, len(t.shape))
	for axis, side := range p.sides {
		counts[axis] = t.shape[axis]/side + min(t.shape[axis]%side, 1)
	}

	read := func(name string, index int) *ir.Value {
		if index < 0 || index >= len(n.tensors) {
			n.failf("the %s of tensor %q are in tensor %d of %d", name, t.name, index, len(n.tensors))
			return ir.Placeholder()
		}
		v := n.value(index).Value
		if v.Len() == counts.Len() {
			return n.reshape(v, ints(counts...))
		}
		lower.RequireRank(n.Builder, "the array of "+name, v, len(counts))
		lower.RequireBroadcast(n.Builder, "the array of "+name, v, ints(counts...))
		return v
	}
	p.scale = read("scales", t.blocks.scales)
	p.zero = n.reshape(ir.Scalar(tensor.Float32, 0), ints(slices.Repeat([]int{1}, len(counts))...))
	if t.blocks.zeroPoints != absent {
		p.zero = read("zero points", t.blocks.zeroPoints)
	}
	return p
}

// dequantiseBlocks is the general formula, for the operators that have no block-quantised primitive.
func (n *node) dequantiseBlocks(x *ir.Value, t *fileTensor) *ir.Value {
	n.requireShape("a block-quantised tensor", x, ints(t.shape...))
	p := n.blockParameters(t)
	perElement := func(v *ir.Value) *ir.Value {
		v = n.Cast(v, tensor.Float32)
		for axis := range v.Rank() {
			if v.Dim(axis) != 1 && p.sides[axis] != 1 {
				v = n.Add(ops.Gather{Axis: axis}, v, n.Map(ir.Div, n.arange(n.dim(x, axis)), ints(p.sides[axis])))
			}
		}
		return v
	}
	if n.Err != nil {
		return ir.Placeholder()
	}
	return n.Map(ir.Mul, n.Map(ir.Sub, n.Cast(x, tensor.Float32), perElement(p.zero)), perElement(p.scale))
}

// A packedMatrix is the weights of an ops.BlockQuantisedMatMul or of an ops.BlockQuantisedGather.
type packedMatrix struct {
	op       ops.BlockQuantisedMatMul
	operands []*ir.Value // the quantised weights, the scales and the zero points
}

// packedMatrix returns input i in that form, if it is a constant matrix of at most 8 bits. It must be block-quantised or
// have a scale for each row or for all. Weights of 2 bits take 4.
func (n *node) packedMatrix(i int) *packedMatrix {
	t := n.inputTensor(i)
	if t.packed != nil {
		return t.packed
	}
	if !ir.Is8Bit(t.typ()) || len(t.shape) != 2 || t.sparsity.reader != nil || t.otherQuantisation {
		return nil
	}
	hasRowScales := t.quantised() && (len(t.scales) == 1 || t.axis == 0 && len(t.scales) == t.shape[0])
	if t.blocks == nil && !hasRowScales {
		return nil
	}

	// The weights of a nested graph may be its inputs, and have then been unpacked.
	data, storedBits := t.data, t.element.bits()
	if len(t.data) == 0 {
		data, storedBits = n.raw(i).Const.Bytes(), 8
	}
	count, err := tensor.Size(t.typ(), t.shape...)
	if err != nil || count == 0 || len(data) != packedSize(count, storedBits) {
		return nil
	}

	var p blockParameters
	if t.blocks != nil {
		p = n.blockParameters(t)
	} else if q, err := n.quantisation(t); err == nil {
		p = blockParameters{[]int{1, t.shape[1]}, n.reshape(q.scale, ints(-1, 1)), n.reshape(q.zero, ints(-1, 1))}
	}
	if n.Err != nil || p.scale == nil || p.scale.Const == nil || p.zero.Const == nil {
		return nil
	}

	packed := n.packMatrix(t, p, data, storedBits)
	if len(t.data) > 0 {
		t.packed = packed
	}
	return packed
}

// packMatrix flips the sign bit of signed weights, which makes them unsigned, and raises their zero points to match.
func (n *node) packMatrix(t *fileTensor, p blockParameters, data []byte, storedBits int) *packedMatrix {
	rows, depth, bits := t.shape[0], t.shape[1], t.element.bits()
	op := ops.BlockQuantisedMatMul{Bits: max(bits, 4), Depth: depth, BlockSize: min(p.sides[1], depth)}
	rowBytes, blocks := packedSize(depth, op.Bits), op.Blocks()
	const bytesPerBlock = 8
	n.Fail(n.spend(t, int64(rows)*(int64(rowBytes)+bytesPerBlock*int64(blocks))))
	if n.Err != nil {
		return nil
	}

	sign := t.signBit()
	weights := n.load.NewTensor(tensor.Uint8, rows, rowBytes)
	keepsLayout := storedBits == op.Bits && depth%(8/op.Bits) == 0
	for row := 0; row < rows && n.load.Err() == nil; row++ {
		to := weights.Bytes()[row*rowBytes:][:rowBytes]
		if keepsLayout {
			from := data[row*rowBytes:][:rowBytes]
			for j, pair := range from {
				to[j] = pair ^ (sign | sign<<bits)
			}
			continue
		}
		for k := range depth {
			q := packedAt(data, row*depth+k, storedBits)&(1<<bits-1) ^ sign
			to[k/2] |= q << (k % 2 * 4)
		}
	}
	pages.MarkRead(data)

	perBlock := func(v *ir.Value, offset float32) *ir.Value {
		single, err := n.load.Float32(v.Const)
		n.Fail(err)
		given, all := ir.Elements[float32](single), n.load.NewTensor(tensor.Float32, rows, blocks)
		for row := range rows {
			from, to := given[row/p.sides[0]%v.Dim(0)*v.Dim(1):][:v.Dim(1)], ir.Elements[float32](all)[row*blocks:][:blocks]
			for block := range to {
				to[block] = from[min(block, len(from)-1)] + offset
			}
		}
		return ir.Const(all)
	}
	return &packedMatrix{op, []*ir.Value{ir.Const(weights), perBlock(p.scale, 0), perBlock(p.zero, float32(sign))}}
}
