package lowering

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/minifloat"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// This file has the narrow types, which no tensor holds: integers of 2 and 4 bits, and floats of 4 to 8. A value of one is
// a wider tensor with a tag. An integer has a byte. A float is its code in a uint8 if it comes from a constant, and
// otherwise its value in a float32. Only the operators that say so take such a value.

var minifloats = map[onnxfile.DataType]minifloat.Format{
	onnxfile.Float8E4M3FN: minifloat.E4M3FN, onnxfile.Float8E4M3FNUZ: minifloat.E4M3FNUZ,
	onnxfile.Float8E5M2: minifloat.E5M2, onnxfile.Float8E5M2FNUZ: minifloat.E5M2FNUZ, onnxfile.Float8E8M0: minifloat.E8M0,
	onnxfile.Float6E2M3: minifloat.E2M3, onnxfile.Float6E3M2: minifloat.E3M2, onnxfile.Float4E2M1: minifloat.E2M1,
}

func isMinifloat(t onnxfile.DataType) bool {
	_, ok := minifloats[t]
	return ok
}

// tagged returns the value of a tensor whose type in the file is t, which need not be narrow.
func tagged(x *ir.Value, t onnxfile.DataType) value {
	if !t.IsNarrow() {
		t = 0
	}
	return value{tensor: x, narrow: t}
}

func (n *node) outTagged(x *ir.Value, t onnxfile.DataType) {
	n.outputs = append(n.outputs, tagged(x, t))
}

// narrowPortError is for an input or an output of a model, a branch or a loop.
func narrowPortError(t onnxfile.DataType) error {
	return onnxfile.Unsupported(fmt.Sprintf("%v is supported only inside a graph; cast it to a wider type there", t))
}

// takingNarrow lists the inputs of an operator that may be of a narrow type.
func (o operator) takingNarrow(inputs ...int) operator {
	o.narrowInputs = inputs
	return o
}

// movingNarrow is for an operator that only rearranges its first input, whose tag it keeps.
func (o operator) movingNarrow() operator {
	lower := o.lower
	o.lower = func(n *node) {
		lower(n)
		for i := range n.outputs {
			n.outputs[i].narrow = n.value(0).narrow
		}
	}
	return o.takingNarrow(0)
}

// numbers returns the optional input i, as float32 if it is of a narrow floating-point type.
func (n *node) numbers(i int) *ir.Value {
	x := n.optional(i)
	if !n.value(i).hasCodes() {
		return x
	}
	return n.dequantiseCodes(n.value(i), ir.Granularity{}, ir.Scalar(tensor.Float32, 1))
}

// requiredNumbers is numbers for an input that must be there.
func (n *node) requiredNumbers(i int) *ir.Value {
	n.in(i)
	return orPlaceholder(n.numbers(i))
}

func (v value) hasCodes() bool { return isMinifloat(v.narrow) && v.tensor.Type == tensor.Uint8 }

// affords takes bytes from the budget for constants that are made from others, if it has them.
func (m *importer) affords(bytes float64) bool {
	if m.Err != nil || bytes > m.expansionBudget {
		return false
	}
	m.expansionBudget -= bytes
	return true
}

// madeConstant returns what a conversion of constants has made. It fails only if the load is cancelled.
func (m *importer) madeConstant(t *tensor.Tensor, err error) *ir.Value {
	if err != nil {
		m.abort(err)
	}
	return ir.Const(t)
}

// checkScale applies the rule of ir.Dequantise to a scale, as far as the shapes are known.
func (b *builder) checkScale(x *ir.Value, g ir.Granularity, scale *ir.Value) {
	_, err := ir.Infer(ir.Dequantise{Granularity: g}, []ir.Info{x.WithType(tensor.Uint8), scale.Info})
	b.Fail(err)
}

// spread broadcasts a floating-point scale or zero point to x, and checks its shape, by dequantising ones.
func (b *builder) spread(parameter *ir.Value, g ir.Granularity, x *ir.Value) *ir.Value {
	if parameter.Len() == 1 {
		return b.toScalar(parameter)
	}
	return b.Add(ir.Dequantise{Granularity: g}, b.expand(ir.Scalar(tensor.Uint8, 1), b.shape(x)), parameter)
}

// dequantiseCodes multiplies a value that hasCodes by a scale that has been checked. Constants are widened now, as far as
// the budget allows.
func (m *importer) dequantiseCodes(v value, g ir.Granularity, scale *ir.Value) *ir.Value {
	format, codes := minifloats[v.narrow], v.tensor
	if codes.Const != nil && scale.Const != nil && m.affords(float64(codes.Len())*float64(ir.ElementSize(scale.Type))) {
		return m.madeConstant(format.Dequantise(m.load, codes.Const, minifloat.Scales{Granularity: g, Values: scale.Const}))
	}
	return m.scaled(format.Decode(&m.Builder, codes), g, scale)
}

// scaled multiplies float32 values by a scale, whose type the result has.
func (b *builder) scaled(x *ir.Value, g ir.Granularity, scale *ir.Value) *ir.Value {
	wide := b.atLeastFloat32(scale)
	return b.Cast(b.mul(b.Cast(x, wide.Type), b.spread(wide, g, x)), scale.Type)
}

// minifloatZeroPoint returns input 2, or nil if it is left out or is all zeros, as it nearly always is.
func (n *node) minifloatZeroPoint(t onnxfile.DataType) *ir.Value {
	zero := n.numbers(2)
	switch {
	case zero == nil:
		return nil
	case n.value(2).narrow != t:
		n.failf("the zero point is not %v, as the quantised values are", t)
	case zero.Const != nil && !slices.ContainsFunc(ir.Elements[float32](zero.Const), func(z float32) bool { return z != 0 }):
		return nil
	}
	return zero
}

// dequantiseMinifloat lowers a DequantizeLinear whose input is of a narrow floating-point type.
func (n *node) dequantiseMinifloat(scale *ir.Value) {
	v, g := n.value(0), n.granularity()
	n.checkScale(v.tensor, g, scale)

	zero := n.minifloatZeroPoint(v.narrow)
	switch {
	case zero != nil:
		x := n.numbers(0)
		n.out(n.scaled(n.sub(x, n.spread(zero, g, x)), g, scale))
	case !v.hasCodes():
		n.out(n.scaled(v.tensor, g, scale))
	case v.narrow == onnxfile.Float4E2M1 && v.tensor.Rank() == 2 && v.tensor.Const.Len() > 0 && scale.Const != nil:
		n.outputs = []value{{float4: &float4Matrix{codes: v.tensor, scale: scale, Granularity: g}}}
	default:
		n.out(n.dequantiseCodes(v, g, scale))
	}
}

// quantiseMinifloat divides x by a scale, in the type of the scale, and rounds the quotient to a narrow floating-point type.
// The zero point may be nil.
func (n *node) quantiseMinifloat(x, scale, zero *ir.Value, to onnxfile.DataType) {
	format, g, saturate := minifloats[to], n.granularity(), n.integer("saturate", 1) != 0
	n.checkScale(x, g, scale)
	if x.Const != nil && scale.Const != nil && zero == nil && n.affords(float64(x.Len())) {
		scales := minifloat.Scales{Granularity: g, Values: scale.Const}
		n.outTagged(n.madeConstant(format.Quantise(n.load, x.Const, scales, saturate)), to)
		return
	}

	quotient := n.atLeastFloat32(n.div(n.Cast(x, scale.Type), n.spread(scale, g, x)))
	if zero != nil {
		quotient = n.add(quotient, n.spread(n.Cast(zero, quotient.Type), g, x))
	}
	n.outTagged(n.Cast(format.Round(&n.Builder, quotient, saturate), tensor.Float32), to)
}

// smallIntegerRange returns the least and the greatest value of a narrow integer type, in the type that holds it.
func smallIntegerRange(t onnxfile.DataType) (least, greatest *ir.Value) {
	count, low := math.Ldexp(1, t.Bits()), 0.0
	if ir.IsSigned(t.ByteType()) {
		low = -count / 2
	}
	return ir.Scalar(t.ByteType(), low), ir.Scalar(t.ByteType(), low+count-1)
}

// castTo lowers a Cast or a CastLike to a type that is not narrow.
func (n *node) castTo(to tensor.Type) {
	if v := n.value(0); v.hasCodes() && ir.IsFloat(to) {
		n.out(n.dequantiseCodes(v, ir.Granularity{}, ir.Scalar(to, 1)))
		return
	}
	n.out(n.Cast(n.requiredNumbers(0), to))
}

// castToNarrow lowers a Cast or a CastLike to a narrow type.
func (n *node) castToNarrow(to onnxfile.DataType) {
	x, precision := n.requiredNumbers(0), tensor.Float32
	if x.Type == tensor.Float64 {
		precision = tensor.Float64
	}

	switch {
	case to == onnxfile.Float8E8M0:
		direction := choice(n, "round_mode", "up", map[string]minifloat.Direction{
			"up": minifloat.Up, "down": minifloat.Down, "nearest": minifloat.Nearest,
		})
		y := minifloat.RoundToE8M0(&n.Builder, n.Cast(x, precision), direction, n.integer("saturate", 1) != 0)
		n.outTagged(n.Cast(y, tensor.Float32), to)
	case isMinifloat(to):
		n.quantiseMinifloat(x, ir.Scalar(precision, 1), nil, to)
	default:
		n.outTagged(n.wrapToSmallInteger(x, to), to)
	}
}

// wrapToSmallInteger keeps the low bits of x. As in ONNX Runtime, a fraction is first rounded, with ties away from zero.
func (b *builder) wrapToSmallInteger(x *ir.Value, to onnxfile.DataType) *ir.Value {
	if ir.IsFloat(x.Type) {
		x = b.atLeastFloat32(x)
		halves := b.Map(ir.Floor, b.mulScalar(b.Map(ir.Abs, x), 2))
		x = b.mul(b.Map(ir.Sign, x), b.Map(ir.Ceil, b.mulScalar(halves, 0.5)))
	}
	least, _ := smallIntegerRange(to)
	mask := scalarLike(least, math.Ldexp(1, to.Bits())-1)
	return b.add(b.Map(ir.And, b.sub(b.Cast(x, least.Type), least), mask), least)
}

// A float4Matrix is the result of a DequantizeLinear of constant float4 weights, as in MXFP4 and NVFP4. A product can keep
// them in 4 bits, so they are widened only when some other operator reads them.
type float4Matrix struct {
	codes, scale *ir.Value
	ir.Granularity
	transposed bool // since it was dequantised

	widened *ir.Value
	packed  [2][]*ir.Value // the constants of an ops.CodebookMatMul, for each axis of the codes as its depth
}

// takingFloat4 marks an operator that looks for a float4Matrix in one input before it reads that.
func (o operator) takingFloat4(input int) operator {
	o.float4Inputs = []int{input}
	return o
}

// widen returns the matrix as a tensor.
func (m *importer) widen(w *float4Matrix) *ir.Value {
	if w.widened != nil {
		return w.widened
	}

	y := m.dequantiseCodes(tagged(w.codes, onnxfile.Float4E2M1), w.Granularity, w.scale)
	if w.transposed {
		y = m.transpose(y, 1, 0)
	}
	if y.Const != nil { // any other value belongs to its own graph
		w.widened = y
	}
	return y
}

// transposeFloat4 returns the transpose of the first input, if that is a float4Matrix and the node swaps its axes.
func (n *node) transposeFloat4() *float4Matrix {
	w, order := n.value(0).float4, n.integers("perm")
	if w == nil || order != nil && !slices.Equal(order, []int{1, 0}) {
		return nil
	}
	return &float4Matrix{codes: w.codes, scale: w.scale, Granularity: w.Granularity, transposed: !w.transposed}
}

// float4Product multiplies x by the second input, or by its transpose. It returns nil unless that is a float4Matrix whose
// scales suit an ops.CodebookMatMul.
func (n *node) float4Product(x *ir.Value, transposed bool) *ir.Value {
	w := n.value(1).float4
	if w == nil || n.Err != nil || x.Type != w.scale.Type || x.Type == tensor.Float64 {
		return nil
	}

	depthAxis := 0
	if transposed != w.transposed {
		depthAxis = 1
	}
	op := ops.CodebookMatMul{Depth: w.codes.Dim(depthAxis), Codebook: [16]float32(minifloat.E2M1.Values())}
	op.BlockSize = w.blockSizeAlong(depthAxis)
	if op.BlockSize == 0 || op.BlockSize%leastBlock != 0 || op.Depth%op.BlockSize != 0 {
		return nil
	}

	// Every node is charged, since a device may pack the weights for each.
	if !n.affords(float64(w.codes.Len())/2 + 4*float64(w.codes.Len()/op.BlockSize)) {
		return nil
	}
	if w.packed[depthAxis] == nil {
		w.packed[depthAxis] = n.packFloat4(w, op, depthAxis)
	}
	return n.Add(op, append([]*ir.Value{x}, w.packed[depthAxis]...)...)
}

// blockSizeAlong returns how many neighbours along an axis of the codes share a scale, or 0 if no product can use that.
func (w *float4Matrix) blockSizeAlong(axis int) int {
	isAlong := (w.Axis+2)%2 == axis
	switch {
	case w.scale.Len() == 1, w.BlockSize == 0 && !isAlong:
		return w.codes.Dim(axis)
	case isAlong:
		return w.BlockSize
	}
	return 0
}

// packFloat4 gives each column of a product a row of codes, two to a byte, and a row of float32 scales.
func (m *importer) packFloat4(w *float4Matrix, op ops.CodebookMatMul, depthAxis int) []*ir.Value {
	columns, blocks := w.codes.Dim(1-depthAxis), op.Layout().Blocks()
	indexIn := func(length, column, k int) int { // of a matrix whose depth axis has that length
		if depthAxis == 0 {
			return k*columns + column
		}
		return column*length + k
	}

	codes, given := w.codes.Const.Bytes(), ir.Elements[float32](m.toFloat32(w.scale.Const))
	packed, scales := m.load.NewTensor(tensor.Uint8, columns, op.Depth/2), m.load.NewTensor(tensor.Float32, columns, blocks)
	for column := 0; column < columns && m.charge(0); column++ {
		pairs := packed.Bytes()[column*(op.Depth/2):][:op.Depth/2]
		for i := range pairs {
			pairs[i] = codes[indexIn(op.Depth, column, 2*i)] | codes[indexIn(op.Depth, column, 2*i+1)]<<4
		}
		row := ir.Elements[float32](scales)[column*blocks:][:blocks]
		for block := range row {
			row[block] = given[indexIn(blocks, column, block)%len(given)]
		}
	}
	pages.MarkRead(codes)
	return []*ir.Value{ir.Const(packed), ir.Const(scales)}
}
