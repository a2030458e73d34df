package main

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A term is a formula on vectors. It is evaluated for several vectors at once, with their instructions interleaved so
// that each hides the latency of the others.
type term struct {
	op       asm.Opcode
	operands []*term
	bits     *uint32   // a constant
	wideBits uint64    // and the same for lanes of 8 bytes
	from     asm.Reg   // or consecutive vectors at this pointer
	element  *element  // of which these are the elements, if they are not float32 in lanes of that size
	owned    []asm.Vec // or registers that it may overwrite
	held     []asm.Vec // or registers that stay as they are: one for all, or one for each

	substitute *term // what a target with basicFloat computes instead
}

func apply(op asm.Opcode, operands ...*term) *term { return &term{op: op, operands: operands} }

func raw(bits uint32) *term         { return &term{bits: &bits} }
func held(vs ...asm.Vec) *term      { return &term{held: vs} }
func (t *term) plus(u *term) *term  { return apply(asm.Add, t, u) }
func (t *term) minus(u *term) *term { return apply(asm.Sub, t, u) }
func (t *term) times(u *term) *term { return apply(asm.Mul, t, u) }
func (t *term) over(u *term) *term  { return apply(asm.Div, t, u) }

func number(v float64) *term {
	t := raw(math.Float32bits(float32(v)))
	t.wideBits = math.Float64bits(v)
	return t
}

func (t *term) mulAdd(factor, addend *term) *term { return apply(asm.MulAdd, t, factor, addend) }

// clamp passes a NaN through.
func (t *term) clamp(low, high *term) *term { return apply(asm.Min, high, apply(asm.Max, low, t)) }

// polynomial has its coefficients from the constant one up.
func (t *term) polynomial(coefficients ...float64) *term {
	sum := number(coefficients[len(coefficients)-1])
	for _, c := range slices.Backward(coefficients[:len(coefficients)-1]) {
		sum = sum.mulAdd(t, number(c))
	}
	return sum
}

func (t *term) depth() (d int) {
	for _, o := range t.operands {
		d = max(d, 1+o.depth())
	}
	return d
}

// An evaluation emits the instructions for some terms. It orders operands as Sethi and Ullman (1970) do, and frees each
// register after its last use.
type evaluation struct {
	*generator
	count int // vectors at once
	tail  bool
	uses  map[*term]int       // that are still to come
	in    map[*term][]asm.Vec // the registers that a term is in
}

// evaluate returns the registers with count results, which the caller releases.
func (g *generator) evaluate(t *term, count int, tail bool) []asm.Vec {
	e := evaluation{g, count, tail, map[*term]int{}, map[*term][]asm.Vec{}}
	t = g.forTarget(t)
	e.countUses(t)
	return e.value(t)
}

// evaluateAll returns a register for each of several formulas, which may share terms, and uses up their owned inputs.
func (g *generator) evaluateAll(formulas, inputs []*term) (results []asm.Vec) {
	e := evaluation{g, 1, false, map[*term]int{}, map[*term][]asm.Vec{}}
	for _, t := range formulas {
		e.countUses(t)
	}
	for _, t := range inputs {
		e.in[t] = t.owned
		if e.uses[t] == 0 {
			g.release(t.owned...)
		}
	}
	for _, t := range formulas {
		results = append(results, e.value(t)...)
	}
	return results
}

func (e evaluation) countUses(t *term) {
	e.uses[t]++
	if e.uses[t] == 1 {
		for _, o := range t.operands {
			e.countUses(o)
		}
	}
}

func (e evaluation) value(t *term) []asm.Vec {
	switch {
	case t.held != nil:
		return t.held
	case e.in[t] != nil: // evaluated already
	case t.bits != nil:
		e.in[t] = e.take(1)
		e.constant(e.in[t][0], t)
	case t.element != nil:
		e.in[t] = e.take(e.count)
		for i, v := range e.in[t] {
			e.loadElements(v, t, i)
		}
	case t.from != 0:
		e.in[t] = e.take(e.count)
		for i, v := range e.in[t] {
			e.read(v, asm.Address{Base: t.from, Offset: i * e.size()}, e.tail)
		}
	default:
		e.in[t] = e.compute(t)
	}
	return e.in[t]
}

func (e evaluation) compute(t *term) []asm.Vec {
	// The deepest operand goes first, so that nothing waits in a register while it is worked out.
	deeper := func(a, b *term) int { return b.depth() - a.depth() }
	for _, o := range slices.SortedStableFunc(slices.Values(t.operands), deeper) {
		e.value(o)
	}

	// The results take the registers of an operand that dies here, if the instruction allows that.
	var results, dead []asm.Vec
	for i, o := range t.operands {
		e.uses[o]--
		if e.uses[o] > 0 || o.held != nil {
			continue
		}
		overwritable := t.op != asm.IfLess && t.op != asm.IfEqual && (t.op != asm.MulAdd || !e.byLane || i == 2)
		if results == nil && overwritable && len(e.in[o]) == e.count {
			results = e.in[o]
		} else {
			dead = append(dead, e.in[o]...)
		}
	}
	if results == nil {
		results = e.take(e.count)
	}

	for i, d := range results {
		operands := make([]asm.Vec, len(t.operands))
		for j, o := range t.operands {
			operands[j] = e.value(o)[i%len(e.value(o))]
		}
		e.Apply(t.op, d, operands...)
	}
	e.release(dead...)
	return results
}
