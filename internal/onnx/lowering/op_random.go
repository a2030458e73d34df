package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func randoms() family {
	const note = "With a seed, every run gives the same numbers, which are not ONNX Runtime's."
	return family{"Random numbers", map[string]operator{
		"RandomNormal":      op(randomNormal, 0, "dtype seed mean scale shape").withNote(note),
		"RandomNormalLike":  op(randomNormal, 1, "dtype seed mean scale").withNote(note),
		"RandomUniform":     op(randomUniform, 0, "dtype seed low high shape").withNote(note),
		"RandomUniformLike": op(randomUniform, 1, "dtype seed low high").withNote(note),
		"Bernoulli":         op(bernoulli, 1, "dtype seed").withNote(note),
		"Multinomial":       op(multinomial, 1, "dtype seed sample_size").withNote(note),
	}}
}

func (n *node) noise(normal bool, shape *ir.Value) *ir.Value {
	op := ops.Random{Normal: normal, Seeded: n.has("seed"), Seed: uint64(n.nodeCount)}
	if op.Seeded {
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

// multinomial counts, for each sample, the classes whose cumulative probability is not above a uniform number.
func multinomial(n *node) {
	x := n.Cast(n.withRank(n.in(0), 2), tensor.Float32)
	bounds := n.slice(n.Add(ops.Cumulative{}, n.Add(ops.Softmax{Axis: 1}, x), intScalar(1)), 1, ints(0), ints(-1))
	draws := n.noise(false, n.joinInts(n.dim(x, 0), ints(n.positive("sample_size", 1), 1)))
	passed := n.Cast(n.Map(ir.LessEqual, n.unsqueeze(bounds, 1), draws), n.elementType("dtype", tensor.Int32))
	n.out(n.Add(ops.Reduce{Kind: ops.ReduceSum}, passed, ints(2)))
}
