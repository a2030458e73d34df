package lowering

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// This file has ONNX Runtime's block-quantised operators: its table of embeddings, its product with bitsandbytes' 4-bit
// weights, and MatMulNBits.

// leastBlock is the shortest that the definitions of these operators allow.
const leastBlock = 16

// gatherBlockQuantised dequantises only the slices that it gathers. An index that is out of range gives zeros.
func gatherBlockQuantised(n *node) {
	table, scales, zeroPoints := n.in(0), n.in(2), n.optional(3)
	axis, blockAxis := n.axis(n.integer("gather_axis", 0), table.Rank()), n.axis(n.integer("quantize_axis", 1), table.Rank())
	blockSize := n.positive("block_size", 128)
	bits := n.tableBits(axis, blockAxis)
	for _, i := range []int{0, 3} {
		if narrow := n.value(i).narrow; narrow != 0 && !n.isInt4(i) {
			n.refusef("a table of %v is not supported", narrow)
		}
	}
	if n.Err != nil {
		return
	}
	scales = n.withRank(scales, table.Rank())
	blockShape := slices.Repeat([]int{1}, table.Rank())
	blockShape[blockAxis] = blockSize
	n.requireShape("the array of scales", scales, n.divideUp(n.unpackedShape(table, bits), ints(blockShape...)))
	if zeroPoints != nil {
		n.requireShape("the array of zero points", zeroPoints, n.packedShape(scales, bits))
	}
	if axis == 0 && blockAxis == 1 && n.isEmbeddingTable(bits, blockSize) {
		n.out(n.Cast(n.lookUpEmbeddings(bits, blockSize), scales.Type))
		return
	}

	length, given := n.toScalar(n.dim(table, axis)), n.Cast(n.in(1), tensor.Int64)
	indices := n.where(n.less(given, intScalar(0)), n.add(given, length), given)
	isInRange := n.isWithin(indices, intScalar(0), n.sub(length, intScalar(1)))
	indices = n.where(isInRange, indices, intScalar(0))
	values := n.unpackLastAxis(n.Add(ops.Gather{Axis: axis}, table, indices), bits)

	// forValues returns the parameter of each value, from one for each block.
	forValues := func(parameters *ir.Value, bits int) *ir.Value {
		if axis == blockAxis {
			return n.unpackLastAxis(n.Add(ops.Gather{Axis: axis}, parameters, n.div(indices, intScalar(blockSize))), bits)
		}
		along := blockAxis
		if blockAxis > axis {
			along -= table.Rank() // counted from the end, since the indices may have any rank
		}
		blocks := n.div(n.arange(n.dim(values, along)), intScalar(blockSize))
		return n.Add(ops.Gather{Axis: along}, n.unpackLastAxis(n.Add(ops.Gather{Axis: axis}, parameters, indices), bits), blocks)
	}

	centred := n.Cast(values, scales.Type)
	switch {
	case zeroPoints != nil:
		centred = n.sub(centred, n.Cast(forValues(zeroPoints, bits), scales.Type))
	case !n.isInt4(0):
		centred = n.sub(centred, scalarLike(centred, float64(int(1)<<(bits-1))))
	}
	y := n.mul(centred, forValues(scales, 8))

	var after []int
	for i := axis + 1; i < table.Rank(); i++ {
		after = append(after, i-table.Rank())
	}
	n.out(n.where(n.unsqueeze(isInRange, after...), y, scalarLike(y, 0)))
}

// isEmbeddingTable reports whether a table is a constant matrix of whole blocks, in a form that MatMulNBits takes too.
func (n *node) isEmbeddingTable(bits, blockSize int) bool {
	table, scales, zeroPoints := n.in(0), n.in(2), n.optional(3)
	if n.Err != nil || table.Const.Len() == 0 || scales.Const == nil || table.Rank() != 2 || bits < 4 {
		return false
	}
	return blockSize%leastBlock == 0 && table.Dim(1)%(blockSize/(8/bits)) == 0 &&
		(scales.Type == tensor.Float32 || ir.Is16BitFloat(scales.Type)) &&
		(zeroPoints == nil || zeroPoints.Const != nil && zeroPoints.Type == table.Type && n.isInt4(3) == n.isInt4(0))
}

// lookUpEmbeddings gathers from a table that isEmbeddingTable accepts.
func (n *node) lookUpEmbeddings(bits, blockSize int) *ir.Value {
	table, zeroPoints := n.in(0), n.optional(3)
	columns, op := table.Dim(0), ops.BlockQuantisedMatMul{Bits: bits, Depth: table.Dim(1) * (8 / bits), BlockSize: blockSize}
	if n.isInt4(0) {
		op.Bits = 4
		if zeroPoints == nil {
			zeroPoints = ir.Const(n.load.NewTensor(table.Type, columns, op.Blocks()))
		}
		table, zeroPoints = n.packInt4(table), n.packInt4(zeroPoints)
	}

	weights := n.blockWeights(op, columns, table, n.in(2), zeroPoints)
	if n.Err != nil {
		return ir.Placeholder()
	}
	return n.Add(ops.BlockQuantisedGather{Table: op}, append([]*ir.Value{n.Cast(n.in(1), tensor.Int64)}, weights...)...)
}

// packInt4 packs each row of a constant matrix of int4 or uint4, whose elements have a byte each. It adds 8 to signed ones.
func (n *node) packInt4(v *ir.Value) *ir.Value {
	rows, length := v.Dim(0), v.Dim(1)
	n.expansionBudget -= float64(v.Len()) / 2
	packed := n.load.NewTensor(tensor.Uint8, rows, (length+1)/2)
	var offset byte
	if v.Type == tensor.Int8 {
		offset = 8
	}

	for row := range rows {
		pairs := packed.Bytes()[row*((length+1)/2):]
		for i, element := range v.Const.Bytes()[row*length:][:length] {
			pairs[i/2] |= (element + offset) << (i % 2 * 4)
		}
	}
	return ir.Const(packed)
}

// tableBits returns the width of the table's values in its bytes. Those of int4 and uint4 have been given a byte each.
func (n *node) tableBits(axis, blockAxis int) int {
	if n.isInt4(0) {
		return 8
	}
	bits, last := n.integer("bits", 4), n.in(0).Rank()-1
	switch {
	case n.in(0).Type != tensor.Uint8:
		n.failf("the table is %v, expected int4, uint4 or uint8", n.in(0).Type)
	case bits != 2 && bits != 4 && bits != 8:
		n.failf("bits is %d, expected 2, 4 or 8", bits)
	case bits < 8 && (axis == last || blockAxis != last):
		n.failf("values of %d bits must be quantised along the last axis, and gathered along another", bits)
	}
	return bits
}

// isWithin returns whether x is from least to most, both included.
func (b *builder) isWithin(x, least, most *ir.Value) *ir.Value {
	return b.Map(ir.And, b.Map(ir.LessEqual, least, x), b.Map(ir.LessEqual, x, most))
}

func (b *builder) divideUp(x, y *ir.Value) *ir.Value {
	return b.div(b.add(x, b.sub(y, intScalar(1))), y)
}

// unpackedShape returns the shape of x once its last axis is unpacked, and packedShape is the reverse.
func (b *builder) unpackedShape(x *ir.Value, bits int) *ir.Value {
	return b.joinInts(b.dimRange(x, 0, -1), b.mul(b.dim(x, -1), intScalar(8/bits)))
}

func (b *builder) packedShape(x *ir.Value, bits int) *ir.Value {
	return b.joinInts(b.dimRange(x, 0, -1), b.divideUp(b.dim(x, -1), intScalar(8/bits)))
}

// unpackLastAxis gives a byte to each of the values that share one, of which the first has the lowest bits.
func (b *builder) unpackLastAxis(x *ir.Value, bits int) *ir.Value {
	if bits == 8 {
		return x
	}
	var shifts []uint8
	for shift := 0; shift < 8; shift += bits {
		shifts = append(shifts, uint8(shift))
	}
	shifted := b.Map(ir.ShiftRight, b.unsqueeze(x, -1), ir.Const(tensor.Of(shifts, len(shifts))))
	return b.reshape(b.Map(ir.And, shifted, scalarLike(x, float64(int(1)<<bits-1))), b.unpackedShape(x, bits))
}

// bnb4Codebooks has the values of FP4 and of NF4 (Dettmers et al., "QLoRA", 2023), by quant_type.
var bnb4Codebooks = [][16]float32{
	{0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, 0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
	{
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
		-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
		0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
		0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	},
}

// matMulBnb4 has blocks that run on from one column to the next. It keeps its weights in 4 bits unless one does.
func matMulBnb4(n *node) {
	depth, columns, blockSize := n.positive("K", 0), n.positive("N", 0), n.positive("block_size", 0)
	packed, scales := n.in(1), n.in(2)
	codebook := n.integer("quant_type", -1)
	count := int64(depth) * int64(columns)
	switch {
	case codebook < 0 || codebook >= len(bnb4Codebooks):
		n.failf("quant_type is missing, or is not 0 or 1")
	case n.integer("transB", 1) == 0:
		n.refusef("transB=0, which serves training, is not supported")
	case packed.Const == nil || scales.Const == nil:
		n.refusef("weights that are not constant are not supported")
	case packed.Type != tensor.Uint8 || int64(packed.Len()) != (count+1)/2:
		n.failf("the weights are %v, expected %d of uint8", packed.Info, (count+1)/2)
	case !ir.IsFloat(scales.Type) || int64(scales.Len()) != (count-1)/int64(blockSize)+1:
		n.failf("absmax is %v, expected a float for each %d of %d weights", scales.Info, blockSize, count)
	}
	if n.Err != nil {
		return
	}
	hasWholeBlocks := blockSize%leastBlock == 0 && depth%blockSize == 0
	if hasWholeBlocks {
		n.expansionBudget -= float64(packed.Len() + 4*scales.Len())
	} else {
		n.expansionBudget -= 4 * float64(count)
	}
	if n.expansionBudget < 0 {
		n.abort(errors.New("too many MatMulBnb4 nodes share their weights for a file of this size"))
		return
	}
	if hasWholeBlocks {
		n.outLike(n.multiplyByCodebook(ops.CodebookMatMul{Depth: depth, BlockSize: blockSize, Codebook: bnb4Codebooks[codebook]}, columns))
		return
	}

	weights := n.load.NewTensor(tensor.Float32, columns, depth)
	pairs, factors, values := packed.Const.Bytes(), ir.Elements[float32](n.toFloat32(scales.Const)), ir.Elements[float32](weights)
	if n.Err != nil {
		return
	}
	for i := range values {
		code := pairs[i/2] >> (4 - i%2*4) & 15 // the first of a pair has the high bits
		values[i] = bnb4Codebooks[codebook][code] * factors[i/blockSize]
	}
	pages.MarkRead(pairs)

	n.outLike(n.matMul(n.Cast(n.in(0), tensor.Float32), n.transpose(ir.Const(weights), 1, 0)))
}

// multiplyByCodebook computes a MatMulBnb4 whose columns are whole blocks.
func (n *node) multiplyByCodebook(op ops.CodebookMatMul, columns int) *ir.Value {
	key := blockWeightsKey{op, columns, [3]constantKey{keyOfConstant(n.in(1)), keyOfConstant(n.in(2))}}
	weights := n.sharedWeights[key]
	if weights == nil {
		pairs, quantised := n.in(1).Const.Bytes(), n.load.NewTensor(tensor.Uint8, columns, op.Depth/2)
		swapped := quantised.Bytes()
		for i, pair := range pairs {
			swapped[i] = pair<<4 | pair>>4 // the file has the first of a pair in the high bits
		}
		pages.MarkRead(pairs)
		weights = []*ir.Value{ir.Const(quantised), n.reshapeTo(ir.Const(n.toFloat32(n.in(2).Const)), columns, -1)}
		n.shareWeights(key, weights)
	}
	return n.Add(op, append([]*ir.Value{n.singleOrHalf(n.in(0))}, weights...)...)
}

// isInt4 reports whether the file gives input i as int4 or uint4.
func (n *node) isInt4(i int) bool {
	return n.value(i).narrow == onnxfile.Int4 || n.value(i).narrow == onnxfile.Uint4
}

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
