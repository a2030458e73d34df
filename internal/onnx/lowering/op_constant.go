package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

func constants() family {
	return family{"Constants and shapes", map[string]operator{
		"Constant": op(constant, 0,
			"value sparse_value value_float value_floats value_int value_ints value_string value_strings"),
		"ConstantOfShape": op(constantOfShape, 1, "value"),
		"Shape":           op(shape, 1, "start end").takingNarrow(0),
		"Size": op(func(n *node) { n.out(n.Add(ops.Reduce{Kind: ops.ReduceProd}, n.shape(n.in(0)))) },
			1, "").takingNarrow(0),
		"Range":   op(func(n *node) { n.primitive(ops.Range{}) }, 3, "stash_type"),
		"EyeLike": op(eyeLike, 1, "dtype k"),
		"OneHot":  op(oneHot, 3, "axis"),
	}}
}

func (n *node) tensorAttribute(name string) value {
	t := n.required(name).Tensor
	if t == nil {
		n.failf("the attribute %q is not a tensor", name)
		return value{tensor: ir.Placeholder()}
	}
	return n.constantValue(t)
}

func floats(list []float32) *ir.Value { return ir.Const(tensor.Of(list, len(list))) }

func constant(n *node) {
	if len(n.attributes) != 1 {
		n.failf("got %d values, expected one", len(n.attributes))
		return
	}

	for name, a := range n.attributes {
		switch name {
		case "value", "sparse_value":
			n.outputs = []value{n.tensorAttribute(name)}
		case "value_float":
			n.out(n.toScalar(floats(a.Floats)))
		case "value_floats":
			n.out(floats(a.Floats))
		case "value_int":
			n.out(n.toScalar(ir.Ints(a.Ints...)))
		case "value_ints":
			n.out(ir.Ints(a.Ints...))
		default:
			v := n.strings(a.Strings)
			if name == "value_string" {
				v.tensor = n.toScalar(v.tensor)
			}
			n.outputs = []value{v}
		}
	}
}

func constantOfShape(n *node) {
	fill := value{tensor: ir.Scalar(tensor.Float32, 0)}
	if n.has("value") {
		fill = n.tensorAttribute("value")
	}
	fill.tensor = n.expand(n.toScalar(fill.tensor), n.in(0))
	n.outputs = []value{fill}
}

func shape(n *node) {
	if !n.has("start") && !n.has("end") {
		n.primitive(ir.ShapeOf{})
		return
	}
	n.out(n.dimRange(n.in(0), int64(n.integer("start", 0)), int64(n.integer("end", ir.MaxRank))))
}

// byDiagonal returns a matrix, as large as the last two axes of x, whose elements depend only on how far they are above the main
// diagonal. It is a view of the vector that f makes of those distances.
func (n *node) byDiagonal(x *ir.Value, f func(distances *ir.Value) *ir.Value) *ir.Value {
	rows, columns := n.dim(x, -2), n.dim(x, -1)
	diagonals := f(n.sub(n.arange(n.add(rows, columns)), rows))
	// Row i starts at distance −i, in frame rows − i. Frame 0 is only there so that a matrix without rows has one.
	frames := n.Add(ops.Frames{}, diagonals, columns, ints(1))
	return n.Add(ops.Slice{}, frames, ints(-1), ints(0), ints(0), ints(-1))
}

func eyeLike(n *node) {
	x := n.withRank(n.in(0), 2)
	n.out(n.byDiagonal(x, func(distances *ir.Value) *ir.Value {
		return n.Cast(n.Map(ir.Equal, distances, intScalar(n.integer("k", 0))), n.elementType("dtype", x.Type))
	}))
}

// wrapNegative turns indices that may count from the end of a dimension into ones that count from 0.
func (b *builder) wrapNegative(indices, length *ir.Value) *ir.Value {
	indices = b.Cast(indices, tensor.Int64)
	return b.where(b.less(indices, intScalar(0)), b.add(indices, b.toScalar(length)), indices)
}

func oneHot(n *node) {
	axis := n.integer("axis", -1)
	depth := n.Cast(n.in(1), tensor.Int64)
	pair := n.in(2)
	n.requireLength("the pair of values", pair, ints(2))
	indices := n.unsqueeze(n.wrapNegative(n.in(0), depth), axis)
	hot := n.Map(ir.Equal, indices, n.alongAxisOf(n.arange(depth), indices, axis))
	n.out(n.where(hot, n.sliceAt(pair, 0, 1), n.sliceAt(pair, 0, 0)))
}

// densify spreads a sparse tensor over zeros. That is left to the run when the result is much larger than the file's.
func (m *importer) densify(t *onnxfile.Tensor) *ir.Value {
	shape := ir.Ints(t.Dims...)
	elements := m.constant(t.Values)
	indices := m.Cast(m.constant(t.Indices), tensor.Int64)
	zeros := m.expand(scalarLike(elements, 0), shape)
	if indices.Rank() == 1 {
		zeros = m.flatten(zeros)
	}
	return m.reshape(m.Add(ops.Scatter{ND: indices.Rank() != 1}, zeros, indices, elements), shape)
}

const randomNote = "With a seed, every run gives the same numbers, which are not ONNX Runtime's."

func randoms() family {
	return family{"Random numbers", map[string]operator{
		"RandomNormal":      op(randomNormal, 0, "dtype seed mean scale shape").withNote(randomNote),
		"RandomNormalLike":  op(randomNormal, 1, "dtype seed mean scale").withNote(randomNote),
		"RandomUniform":     op(randomUniform, 0, "dtype seed low high shape").withNote(randomNote),
		"RandomUniformLike": op(randomUniform, 1, "dtype seed low high").withNote(randomNote),
		"Bernoulli":         op(bernoulli, 1, "dtype seed").withNote(randomNote),
		"Multinomial":       op(multinomial, 1, "dtype seed sample_size").withNote(randomNote),
	}}
}

func (n *node) noise(normal bool, shape *ir.Value) *ir.Value {
	op := ops.Random{Normal: normal, Seeded: n.has("seed"), Seed: uint64(n.nodeCount)}
	switch {
	case op.Seeded && n.file.OpType == "Dropout": // whose seed alone is an integer
		op.Seed = uint64(n.integer("seed", 0))
	case op.Seeded:
		op.Seed = math.Float64bits(n.float("seed", 0))
	}
	return n.Add(op, shape)
}

// random stretches and shifts noise, in the shape and type that the attributes or the input give.
func (n *node) random(normal bool, scale, shift float64) {
	shape := n.attributeOrInput(1, "shape")
	typ := tensor.Float32
	if shape == nil {
		shape = n.shape(n.in(0))
		typ = n.in(0).Type
	}
	x := n.noise(normal, shape)
	n.out(n.Cast(n.Map(ir.MulAdd, x, scalarLike(x, scale), scalarLike(x, shift)), n.elementType("dtype", typ)))
}

func randomNormal(n *node)  { n.random(true, n.float("scale", 1), n.float("mean", 0)) }
func randomUniform(n *node) { n.random(false, n.float("high", 1)-n.float("low", 0), n.float("low", 0)) }

func bernoulli(n *node) {
	p := n.in(0)
	n.out(n.Cast(n.less(n.noise(false, n.shape(p)), n.Cast(p, tensor.Float32)), n.elementType("dtype", p.Type)))
}

func multinomial(n *node) {
	x := n.withRank(n.in(0), 2)
	draws := n.noise(false, n.joinInts(n.dim(x, 0), ints(n.positive("sample_size", 1), 1)))
	n.out(lower.Multinomial(&n.Builder, x, draws, n.elementType("dtype", tensor.Int32)))
}
