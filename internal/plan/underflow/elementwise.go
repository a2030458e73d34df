package underflow

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// chain adds a term for each link, and returns the last. The head, unless it is nil, is the first input.
func (s *survey) chain(c ir.Chain, head *term, in []*ir.Value) *term {
	var terms []*term
	if head != nil {
		terms = append(terms, head)
	}
	for _, v := range in {
		terms = append(terms, s.value(v))
	}
	if len(c.Links) == 0 {
		return terms[0]
	}

	for _, link := range c.Links {
		terms = append(terms, s.function(link.Map, ir.Permute(terms, link.Args)))
	}
	return terms[len(terms)-1]
}

// function adds the terms of one element-wise function.
func (s *survey) function(m ir.Map, args []*term) *term {
	x := args[0]
	switch m.Func {
	case ir.Add, ir.Sub:
		return s.sum(x, args[1])
	case ir.Mul:
		return s.product(x, args[1])
	case ir.MulAdd:
		return s.sum(s.product(x, args[1]), args[2])
	case ir.Div, ir.Quantised:
		return s.product(x, s.reciprocal(args[1]))
	case ir.Dequantised:
		const typicalLevel = 1 << 7
		return s.add(times(x.magnitude, args[1].scaled(typicalLevel)))
	case ir.PRelu:
		return s.selection(1, x, s.product(x, args[1]))
	case ir.Reciprocal:
		return s.reciprocal(x)
	case ir.Pow:
		return s.power(x, args[1].magnitude)
	case ir.Sqrt:
		return s.power(x, magnitude{least: 0.5, most: 0.5, constant: true})
	case ir.Exp, ir.Sigmoid, ir.Softplus:
		return s.add(probability)
	case ir.Cos, ir.Cosh, ir.Acos, ir.Acosh, ir.Round, ir.IsNaN:
		return s.add(ordinary)
	case ir.Log, ir.Sign, ir.Floor, ir.Ceil:
		return s.add(ordinary, edge{operand: x, gain: unbounded})
	case ir.Mod, ir.Rem:
		return s.selection(unbounded, args...)
	case ir.Equal, ir.Less, ir.LessEqual:
		if x.tiny() && args[1].tiny() {
			return s.add(unknown, edge{operand: x, gain: unbounded}, edge{operand: args[1], gain: unbounded})
		}
		return s.add(unknown)
	case ir.Cast:
		if m.To == tensor.Bool {
			return s.add(unknown, edge{operand: x, gain: unbounded})
		}
	case ir.Where:
		return s.selection(1, args[1:]...)
	case ir.Clamp:
		t := s.selection(1, args...)
		if bounds := either(args[1].magnitude, args[2].magnitude); bounds.small() {
			t.most = bounds.most
		}
		return t
	}
	// The others are near 0 where an argument is.
	return s.selection(1, args...)
}

// selection adds a term each of whose elements is about as large as one of the operands'.
func (s *survey) selection(gain float64, operands ...*term) *term {
	m := operands[0].magnitude
	from := make([]edge, len(operands))
	for i, operand := range operands {
		m, from[i] = either(m, operand.magnitude), carried(operand, gain)
	}
	return s.add(m, from...)
}

func (s *survey) sum(a, b *term) *term {
	return s.add(plus(a.magnitude, b.magnitude), carried(a, 1), carried(b, 1))
}

func (s *survey) product(a, b *term) *term {
	m := times(a.magnitude, b.magnitude)
	// Two factors that each fit a half well can make one that does not.
	m.open = m.open || !a.constant && !b.constant
	return s.add(m, carried(a, b.gain()), carried(b, a.gain()))
}

func (s *survey) reciprocal(x *term) *term {
	if x.constant && x.most > 0 {
		return &term{magnitude: magnitude{least: 1 / x.most, most: 1 / x.least, constant: true}}
	}
	m := unknown
	m.inverse = x.tiny()
	return s.add(m, edge{operand: x, gain: unbounded})
}

func (s *survey) power(x *term, exponent magnitude) *term {
	if !exponent.constant || exponent.negative {
		return s.reciprocal(x)
	}

	m := x.magnitude
	m.least, m.most = math.Pow(m.least, exponent.most), math.Pow(m.most, exponent.most)
	m.open = m.open || exponent.most > 1
	if exponent.least < 1 {
		return s.add(m, carried(x, unbounded))
	}
	return s.add(m, carried(x, 1))
}
