package underflow

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// chain adds a term for each link, and returns the last. The anchor, unless it is nil, is the first input.
func (an *analysis) chain(c ir.Chain, anchor *term, in []*ir.Value) *term {
	var terms []*term
	if anchor != nil {
		terms = append(terms, anchor)
	}
	for _, v := range in {
		terms = append(terms, an.value(v))
	}
	if len(c.Links) == 0 {
		return terms[0]
	}

	for _, link := range c.Links {
		terms = append(terms, an.function(link.Map, ir.Permute(terms, link.Args)))
	}
	return terms[len(terms)-1]
}

// function adds the terms of one element-wise function.
func (an *analysis) function(m ir.Map, args []*term) *term {
	x := args[0]
	switch m.Func {
	case ir.Add, ir.Sub:
		return an.sum(x, args[1])
	case ir.Mul:
		return an.product(x, args[1])
	case ir.MulAdd:
		return an.sum(an.product(x, args[1]), args[2])
	case ir.Div, ir.Quantised:
		return an.product(x, an.reciprocal(args[1]))
	case ir.Dequantised:
		const typicalQuantised = 1 << 7
		return an.add(times(x.magnitude, args[1].scaled(typicalQuantised)))
	case ir.PRelu:
		return an.selection(1, x, an.product(x, args[1]))
	case ir.Reciprocal:
		return an.reciprocal(x)
	case ir.Pow:
		return an.power(x, args[1].magnitude)
	case ir.Sqrt:
		return an.power(x, magnitude{smallest: 0.5, largest: 0.5, constant: true})
	case ir.Exp, ir.Sigmoid, ir.Softplus:
		return an.add(probability)
	case ir.Cos, ir.Cosh, ir.Acos, ir.Acosh, ir.Round, ir.IsNaN:
		return an.add(ordinary)
	case ir.Log, ir.Sign, ir.Floor, ir.Ceil:
		return an.add(ordinary, edge{operand: x, gain: unbounded})
	case ir.Mod, ir.Rem:
		return an.selection(unbounded, args...)
	case ir.Equal, ir.Less, ir.LessEqual:
		if x.mayBeTiny() && args[1].mayBeTiny() {
			return an.add(unknown, edge{operand: x, gain: unbounded}, edge{operand: args[1], gain: unbounded})
		}
		return an.add(unknown)
	case ir.Cast:
		if m.To == tensor.Bool {
			return an.add(unknown, edge{operand: x, gain: unbounded})
		}
	case ir.Where:
		return an.selection(1, args[1:]...)
	case ir.Clamp:
		t := an.selection(1, args...)
		if bounds := union(args[1].magnitude, args[2].magnitude); bounds.small() {
			t.largest = bounds.largest
		}
		return t
	}
	// The others are near 0 where an argument is.
	return an.selection(1, args...)
}

// selection adds a term each of whose elements is about as large as one of the operands'.
func (an *analysis) selection(gain float64, operands ...*term) *term {
	m := operands[0].magnitude
	from := make([]edge, len(operands))
	for i, operand := range operands {
		m = union(m, operand.magnitude)
		from[i] = propagating(operand, gain)
	}
	return an.add(m, from...)
}

func (an *analysis) sum(a, b *term) *term {
	return an.add(plus(a.magnitude, b.magnitude), propagating(a, 1), propagating(b, 1))
}

func (an *analysis) product(a, b *term) *term {
	m := times(a.magnitude, b.magnitude)
	// Two factors that each fit a float16 well can make one that does not.
	m.nearZero = m.nearZero || !a.constant && !b.constant
	return an.add(m, propagating(a, b.gain()), propagating(b, a.gain()))
}

func (an *analysis) reciprocal(x *term) *term {
	if x.constant && x.largest > 0 {
		return &term{magnitude: magnitude{smallest: 1 / x.largest, largest: 1 / x.smallest, constant: true}}
	}
	m := unknown
	m.inverse = x.mayBeTiny()
	return an.add(m, edge{operand: x, gain: unbounded})
}

func (an *analysis) power(x *term, exponent magnitude) *term {
	if !exponent.constant || exponent.negative {
		return an.reciprocal(x)
	}

	m := x.magnitude
	m.smallest, m.largest = math.Pow(m.smallest, exponent.largest), math.Pow(m.largest, exponent.largest)
	m.nearZero = m.nearZero || exponent.largest > 1
	if exponent.smallest < 1 {
		return an.add(m, propagating(x, unbounded))
	}
	return an.add(m, propagating(x, 1))
}
