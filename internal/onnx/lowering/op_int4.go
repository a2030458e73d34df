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
		pairs.DataType, pairs.Dims = uint8Element, []int64{int64(info.Len()/2 + info.Len()%2)}
		packed := s.constant(&pairs).Const.Bytes()
		if len(packed) != int(pairs.Dims[0]) {
			return value{failed: true}
		}
		wide := s.load.NewTensor(info.Type, info.Shape...)
		for i, codes := 0, wide.Bytes(); i < len(codes); i++ {
			if codes[i] = (ops.BlockQuantisedMatMul{Bits: 4}).QuantisedAt(packed, i); info.Type == tensor.Int8 {
				codes[i] = (codes[i] ^ 8) - 8
			}
		}
		s.weights.Decoded[v.initialiser] = ir.Const(wide)
	}
	return value{tensor: s.weights.Decoded[v.initialiser]}
}

// matMulNBits computes in float32 whatever accuracy_level would allow.
func matMulNBits(n *node) {
	op := ops.BlockQuantisedMatMul{Bits: n.integer("bits", 4), Depth: n.positive("K",
		0), BlockSize: n.positive("block_size", 0)}
	columns, scale, zero := n.positive("N", 0), n.in(2), n.optional(3)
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
	if scale = n.reshapeTo(scale, columns, op.Blocks()); n.Err != nil {
		return
	}
	// Each node makes its own scales and zero points, however many share those of the file.
	if n.expansionBudget -= 8 * float64(scale.Len()); n.expansionBudget < 0 {
		n.abort(errors.New("too many MatMulNBits nodes share their weights for a file of this size"))
		return
	}
	zeros := pages.Make[float32](columns * op.Blocks())
	switch rowBytes := (op.Blocks()*op.Bits + 7) / 8; {
	case zero == nil:
		for i := range zeros {
			zeros[i] = float32(int(1) << (op.Bits - 1))
		}
	case zero.Type == tensor.Uint8 && zero.Len() == columns*rowBytes:
		for i := range zeros {
			zeros[i] = float32(op.QuantisedAt(zero.Const.Bytes()[i/op.Blocks()*rowBytes:], i%op.Blocks()))
		}
	case ir.IsFloat(zero.Type) && zero.Len() == len(zeros):
		zeros = ir.Elements[float32](n.toFloat32(zero.Const))
	default:
		n.failf("the zero points are %v, expected %d rows of %d, packed or as floating point", zero.Info, columns,
			op.Blocks())
	}
	y := n.Add(op, n.Cast(n.in(0), tensor.Float32), n.reshapeTo(n.in(1), columns, -1),
		n.reshapeTo(ir.Const(n.toFloat32(n.in(2).Const)), scale.Shape...), ir.Const(tensor.Of(zeros, scale.Shape...)))
	n.out(n.addBroadcast(n.Cast(y, n.in(0).Type), "the bias", n.optional(5)))
}

// toFloat32 converts a constant to float32, however large: folding would not.
func (b *builder) toFloat32(t *tensor.Tensor) *tensor.Tensor {
	converted, err := b.load.Float32(t)
	if err != nil {
		b.abort(err)
	}
	return converted
}
