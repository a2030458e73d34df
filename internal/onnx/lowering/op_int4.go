package lowering

import (
	"errors"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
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

// int8Accuracy is the accuracy_level that allows int8 activations. The others allow types that are computed as float32 here.
const int8Accuracy = 4

func matMulNBits(n *node) {
	op := ops.BlockQuantisedMatMul{
		Bits: n.integer("bits", 4), Depth: n.positive("K", 0), BlockSize: n.positive("block_size", 0),
	}
	columns, accuracy := n.positive("N", 0), n.integer("accuracy_level", 0)
	x, scale, zero := n.in(0), n.in(2), n.optional(3)
	switch {
	case op.Bits != 4 && op.Bits != 8:
		n.refusef("weights of %d bits are not supported", op.Bits)
	case n.optional(4) != nil:
		n.refusef("g_idx is not supported")
	case n.in(1).Const == nil || scale.Const == nil || zero != nil && zero.Const == nil:
		n.refusef("weights that are not constant are not supported")
	}
	weights := n.blockWeights(op, columns, n.in(1), scale, zero)
	if n.Err != nil {
		return
	}

	// ONNX Runtime too keeps the activations in floating point if the zero points are.
	op.Int8Activations = accuracy == int8Accuracy && (zero == nil || zero.Type == tensor.Uint8)
	y := n.Add(op, append([]*ir.Value{n.singleOrHalf(x)}, weights...)...)
	n.out(n.addBroadcast(n.Cast(y, x.Type), "the bias", n.optional(5)))
}

// singleOrHalf casts x to float32, unless it has 16 bits. The passes widen those, and do not round them between operators.
func (b *builder) singleOrHalf(x *ir.Value) *ir.Value {
	if ir.Is16BitFloat(x.Type) {
		return x
	}
	return b.Cast(x, tensor.Float32)
}

// A blockWeightsKey names block-quantised weights by their memory, which a reshaped initialiser shares with the original.
type blockWeightsKey struct {
	op        ir.Op
	columns   int
	constants [3]constantKey
}

type constantKey struct {
	first  *byte
	length int
	typ    tensor.Type
}

func keyOfConstant(v *ir.Value) constantKey {
	if v == nil || v.Const.Len() == 0 {
		return constantKey{}
	}
	return constantKey{&v.Const.Bytes()[0], v.Len(), v.Type}
}

// blockWeights returns the three constants of an ops.BlockQuantisedMatMul, from those of the file. Nodes that share those
// get the same values, which a device then packs once.
func (n *node) blockWeights(op ops.BlockQuantisedMatMul, columns int, quantised, scale, zero *ir.Value) []*ir.Value {
	if n.Err != nil {
		return nil
	}
	shape := n.reshapeTo(scale, columns, op.Blocks()).Shape
	if n.Err != nil {
		return nil
	}

	// Every node is charged, since a device may need another packing for each.
	const bytesPerBlock = 8
	n.expansionBudget -= bytesPerBlock * float64(shape.Len())
	if n.expansionBudget < 0 {
		n.abort(errors.New("too many block-quantised nodes share their weights for a file of this size"))
		return nil
	}

	key := blockWeightsKey{op, columns, [3]constantKey{keyOfConstant(quantised), keyOfConstant(scale), keyOfConstant(zero)}}
	if weights := n.sharedWeights[key]; weights != nil {
		return weights
	}
	if scale.Type != tensor.Float32 {
		scale = ir.Const(n.toFloat32(scale.Const))
	}
	weights := []*ir.Value{
		n.reshapeTo(quantised, columns, -1), n.reshapeTo(scale, shape...), n.blockZeroPoints(op, zero, columns),
	}
	n.shareWeights(key, weights)
	return weights
}

// shareWeights keeps constants for other nodes. Any other value belongs to its own graph.
func (n *node) shareWeights(key blockWeightsKey, weights []*ir.Value) {
	if n.Err == nil && !slices.ContainsFunc(weights, func(v *ir.Value) bool { return v.Const == nil }) {
		n.sharedWeights[key] = weights
	}
}

// blockZeroPoints returns one for each block of each column. The file may pack them as it does the weights, give them
// in floating point, or leave them out, which means the middle of the range.
func (n *node) blockZeroPoints(op ops.BlockQuantisedMatMul, given *ir.Value, columns int) *ir.Value {
	blocks := op.Blocks()
	rowBytes := (blocks*op.Bits + 7) / 8
	result := n.load.NewTensor(tensor.Float32, columns, blocks)
	zeroPoints := ir.Elements[float32](result)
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
		copy(zeroPoints, ir.Elements[float32](n.toFloat32(given.Const)))
	default:
		n.failf("the zero points are %v, expected %d rows of %d, packed or as floating point", given.Info,
			columns, blocks)
	}
	return ir.Const(result)
}

// toFloat32 converts a constant to float32, however large: folding would not.
func (b *builder) toFloat32(t *tensor.Tensor) *tensor.Tensor {
	converted, err := b.load.Float32(t)
	if err != nil {
		b.abort(err)
	}
	return converted
}
