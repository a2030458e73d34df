package lowering

import (
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

const packingAttributes = "axis bits radix group_size"

func packings() family {
	return family{"Packed bits", map[string]operator{
		"BitCast": op(bitCast, 1, "to"),
		"Pack":    op(packDigits, 1, packingAttributes+" output_type"),
		"Unpack":  op(unpackDigits, 2, packingAttributes),
		"DequantizePacked": op(dequantisePacked, 1, "format shape output_dtype").
			withNote("The `iq1`, `iq2` and `iq3` formats are refused. The weights take float32's memory."),
	}}
}

func bitCast(n *node) {
	n.positive("to", 0)
	x := n.in(0)
	to := n.elementType("to", tensor.Float32)
	switch {
	case x.Type.Bits() != to.Bits():
		n.failf("cannot read %v as %v, which has another width", x.Type, to)
	case x.Type == to || !ir.IsFloat(x.Type) && !ir.IsFloat(to): // a conversion between integers of one width keeps the bits
		n.out(n.Cast(x, to))
	default:
		n.out(n.Add(ops.BitCast{To: to}, x))
	}
}

func (n *node) packing() ops.Packing {
	p := ops.Packing{Axis: n.integer("axis", -1)}
	if !n.has("bits") {
		p.Radix, p.Group = n.positive("radix", 0), n.positive("group_size", 0)
		return p
	}

	bits := n.positive("bits", 0)
	if bits > 8 || n.has("radix") || n.has("group_size") {
		n.failf("expected either bits from 1 to 8, or radix and group_size")
		return p
	}
	p.Radix, p.Group = 1<<bits, 1
	return p
}

func packDigits(n *node) {
	n.primitive(ops.Pack{Packing: n.packing(), To: n.elementType("output_type", tensor.Uint8)})
}

func unpackDigits(n *node) {
	n.out(n.expandWeights(ops.Unpack{Packing: n.packing()}, n.in(0), n.in(1)))
}

func dequantisePacked(n *node) {
	name, isGGUF := strings.CutPrefix(n.text("format", ""), "gguf:")
	format, known := ops.GGUFFormats[name]
	if !isGGUF || !known {
		n.refusef("format %q is not supported", n.text("format", ""))
		return
	}

	shape := ir.Ints(n.required("shape").Ints...)
	n.require(n.shape(shape), ir.AtLeast, ints(1), "the shape has no dimensions")
	n.require(shape, ir.AtLeast, ints(0), "the shape %v has a negative dimension", shape)
	n.require(n.gatherInts(shape, -1), ir.MultipleOf, ints(format.Elements),
		"the rows of %v are not whole blocks of %d",
		shape, ints(format.Elements))

	y := n.reshape(n.expandWeights(ops.DequantiseGGUF{Format: name}, n.in(0)), shape)
	n.out(n.Cast(y, n.elementType("output_dtype", tensor.Float32)))
}

// expandWeights applies a primitive whose result is several times larger than its input, which folding would leave to
// every run. On constants it is computed now, as far as the import's budget allows.
func (n *node) expandWeights(op ir.Op, inputs ...*ir.Value) *ir.Value {
	y := n.Add(op, inputs...)
	varies := func(v *ir.Value) bool { return v.Const == nil }
	size := float64(y.Len()) * float64(ir.ElementSize(y.Type))
	if n.Err != nil || y.Const != nil || slices.ContainsFunc(inputs, varies) || size > n.expansionBudget {
		return y
	}
	n.expansionBudget -= size

	constants := make([]*tensor.Tensor, len(inputs))
	for i, v := range inputs {
		constants[i] = v.Const
	}
	out, err := ref.Eval(n.load.Ctx(), op, constants...)
	if err != nil {
		n.Fail(err)
		return y
	}
	return ir.Const(out[0])
}
