package lowering

import (
	"errors"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// This file has the operators' side of 4-bit weights: initialisers of int4 and uint4, and MatMulNBits.

// int4Types has, for uint4 and int4, the type that holds their elements one to a byte.
var int4Types = map[onnxfile.DataType]tensor.Type{21: tensor.Uint8, 22: tensor.Int8}

const uint8Element onnxfile.DataType = 2

// decodeInt4 unpacks an initialiser of 4-bit integers, and leaves any other value as it is. The passes pack the
// weights of a matrix product again.
func (s *scope) decodeInt4(v value) value {
	if v.initialiser == nil || int4Types[v.initialiser.DataType] == 0 {
		return v
	}
	if s.weights.Decoded[v.initialiser] == nil {
		info := ir.Info{Type: int4Types[v.initialiser.DataType]}
		for _, d := range v.initialiser.Dims {
			info.Shape = append(info.Shape, int(min(max(d, ir.Unknown-1), math.MaxInt)))
		}
		if info.Check() != nil || !info.Shape.Known() {
			return v
		}
		pairs := *v.initialiser
		pairs.DataType = uint8Element
		pairs.Dims = []int64{int64(info.Len()/2 + info.Len()%2)}
		packed := s.constant(&pairs).Const.Bytes()
		if len(packed) != int(pairs.Dims[0]) {
			return value{failed: true}
		}
		wide := s.load.NewTensor(info.Type, info.Shape...)
		elements := wide.Bytes()
		for i := range elements {
			elements[i] = ops.BlockQuantisedMatMul{Bits: 4}.QuantisedAt(packed, i)
			if info.Type == tensor.Int8 {
				elements[i] = (elements[i] ^ 8) - 8 // extends the sign
			}
		}
		s.weights.Decoded[v.initialiser] = ir.Const(wide)
	}
	return value{tensor: s.weights.Decoded[v.initialiser], wasInt4: true}
}

// isInt4 reports whether the file gives input i as int4 or uint4.
func (n *node) isInt4(i int) bool { return n.value(i).wasInt4 }

// matMulNBits computes in float32 whatever accuracy_level would allow.
func matMulNBits(n *node) {
	op := ops.BlockQuantisedMatMul{
		Bits: n.integer("bits", 4), Depth: n.positive("K", 0), BlockSize: n.positive("block_size", 0),
	}
	columns := n.positive("N", 0)
	scale, zero := n.in(2), n.optional(3)
	switch {
	case op.Bits != 4 && op.Bits != 8:
		n.refusef("weights of %d bits are not supported", op.Bits)
	case n.optional(4) != nil:
		n.refusef("g_idx is not supported")
	case n.in(1).Const == nil || scale.Const == nil || zero != nil && zero.Const == nil:
		n.refusef("weights that are not constant are not supported")
	}
	if n.Err != nil {
		return
	}

	scale = n.reshapeTo(scale, columns, op.Blocks())
	if n.Err != nil {
		return
	}

	// Each node makes its own float32 scales and zero points, however many share those of the file.
	const bytesPerBlock = 8
	n.expansionBudget -= bytesPerBlock * float64(scale.Len())
	if n.expansionBudget < 0 {
		n.abort(errors.New("too many MatMulNBits nodes share their weights for a file of this size"))
		return
	}
	zeroPoints := ir.Const(tensor.Of(n.blockZeroPoints(op, zero, columns), scale.Shape...))

	x := n.Cast(n.in(0), tensor.Float32)
	weights := n.reshapeTo(n.in(1), columns, -1)
	scales := n.reshapeTo(ir.Const(n.toFloat32(n.in(2).Const)), scale.Shape...)
	y := n.Add(op, x, weights, scales, zeroPoints)
	n.out(n.addBroadcast(n.Cast(y, n.in(0).Type), "the bias", n.optional(5)))
}

// blockZeroPoints returns one for each block of each column. The file may pack them as it does the weights, give them
// in floating point, or leave them out, which means the middle of the range.
func (n *node) blockZeroPoints(op ops.BlockQuantisedMatMul, given *ir.Value, columns int) []float32 {
	blocks := op.Blocks()
	rowBytes := (blocks*op.Bits + 7) / 8
	zeroPoints := pages.Make[float32](columns * blocks)
	switch {
	case given == nil:
		for i := range zeroPoints {
			zeroPoints[i] = float32(int(1) << (op.Bits - 1))
		}
	case given.Type == tensor.Uint8 && given.Len() == columns*rowBytes:
		for i := range zeroPoints {
			row := given.Const.Bytes()[i/blocks*rowBytes:]
			zeroPoints[i] = float32(op.QuantisedAt(row, i%blocks))
		}
	case ir.IsFloat(given.Type) && given.Len() == len(zeroPoints):
		return ir.Elements[float32](n.toFloat32(given.Const))
	default:
		n.failf("the zero points are %v, expected %d rows of %d, packed or as floating point", given.Info,
			columns, blocks)
	}
	return zeroPoints
}

// toFloat32 converts a constant to float32, however large: folding would not.
func (b *builder) toFloat32(t *tensor.Tensor) *tensor.Tensor {
	converted, err := b.load.Float32(t)
	if err != nil {
		b.abort(err)
	}
	return converted
}
