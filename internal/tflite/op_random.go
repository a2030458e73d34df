package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func randoms() family {
	return family{"Random numbers", lowerings{
		"RANDOM_UNIFORM":              func(n *node) { n.out(n.noise(false, n.intList(0))) },
		"RANDOM_STANDARD_NORMAL":      func(n *node) { n.out(n.noise(true, n.intList(0))) },
		"MULTINOMIAL":                 multinomial,
		"STABLEHLO_RNG_BIT_GENERATOR": randomBits,
	}}
}

// noise ignores the operator's seeds. In LiteRT they only start a sequence that goes on from run to run, and so every run
// and every turn of a loop must draw anew.
func (n *node) noise(normal bool, shape *ir.Value) *ir.Value {
	return n.Add(ops.Random{Normal: normal, Seed: uint64(n.steps)}, shape)
}

func multinomial(n *node) {
	logits := n.in(0)
	lower.RequireRank(n.Builder, "the array of logits", logits, 2)
	draws := n.noise(false, n.concat(0, n.dim(logits, 0), n.intList(1), ints(1)))
	n.outCast(lower.Multinomial(n.Builder, logits, draws, tensor.Int32))
}

// A generator is counter-based: it makes a block of 32-bit words from a key and a counter, which are lists of such words.
// Both here are from Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3", 2011.
type generator struct {
	words int // in a block, and in a counter
	block func(n *node, key, counter []*ir.Value) []*ir.Value
}

// generators has the schema's DEFAULT, PHILOX and THREEFRY.
var generators = []generator{{4, philox}, {4, philox}, {2, threefry}}

// randomBits takes a state of uint64: the key, the counter, and for Philox perhaps the counter's upper half, for which the
// key otherwise stands. It returns the next state, and bits in the shape that the file declares.
func randomBits(n *node) {
	state, algorithm := n.raw(0), n.options.enum(0)
	switch {
	case len(n.outputIndices) != 2:
		n.failf("it has %d outputs, expected 2", len(n.outputIndices))
	case state.Type != tensor.Uint64 || state.Rank() != 1 || state.Len() < 2 || state.Len() > 3:
		n.refusef("a state of %v is not supported; it must be 2 or 3 of uint64", state.Info)
	case algorithm >= len(generators):
		n.refusef("the algorithm %d is not supported", algorithm)
	}
	if n.Err != nil {
		return
	}
	result := &n.tensors[n.outputIndices[1]]
	size, err := tensor.Size(result.typ(), result.signature...)
	if err != nil || !ir.IsInteger(result.typ()) || result.typ().Bits() < 32 {
		n.refusef("a result of %v%v is not supported; it must be a fixed number of 32 or 64 bits", result.element,
			result.signature)
		return
	}

	g, words := generators[algorithm], size/4
	blocks := (words + g.words - 1) / g.words
	element := func(i int) *ir.Value { return n.slice(state, 0, i, i+1) }
	counter := n.halves(n.Map(ir.Add, element(1), n.Cast(n.arange(ints(blocks)), tensor.Uint64)))
	counter = append(counter, n.halves(element(2%state.Len()))...)
	block := g.block(n, n.halves(element(0)), counter[:g.words])
	for i, word := range block {
		block[i] = n.unsqueeze(word, 1)
	}
	bits := n.slice(n.reshape(n.concat(1, block...), ints(-1)), 0, 0, words)
	if result.typ().Bits() == 64 {
		bits = n.reshape(bits, ints(-1, 2))
	}

	advance := make([]uint64, state.Len())
	advance[1] = uint64(blocks)
	n.out(n.Map(ir.Add, state, ir.Const(tensor.Of(advance, len(advance)))))
	n.out(n.reshape(n.reinterpret(bits, result.typ()), ints(result.signature...)))
}

// halves returns the lower and the upper 32 bits of a uint64.
func (n *node) halves(x *ir.Value) []*ir.Value {
	return []*ir.Value{n.Cast(x, tensor.Uint32), n.Cast(n.mapScalars(ir.ShiftRight, x, 32), tensor.Uint32)}
}

// philox is Philox4x32-10.
func philox(n *node, key, counter []*ir.Value) []*ir.Value {
	multiply := func(x *ir.Value, factor float64) []*ir.Value {
		return n.halves(n.mapScalars(ir.Mul, n.Cast(x, tensor.Uint64), factor))
	}
	xor := func(a, b, c *ir.Value) *ir.Value { return n.Map(ir.Xor, n.Map(ir.Xor, a, b), c) }
	for range 10 {
		first, second := multiply(counter[0], 0xd2511f53), multiply(counter[2], 0xcd9e8d57)
		counter = []*ir.Value{xor(second[1], counter[1], key[0]), second[0], xor(first[1], counter[3], key[1]), first[0]}
		key = []*ir.Value{n.mapScalars(ir.Add, key[0], 0x9e3779b9), n.mapScalars(ir.Add, key[1], 0xbb67ae85)}
	}
	return counter
}

// threefry is Threefry2x32-20.
func threefry(n *node, key, counter []*ir.Value) []*ir.Value {
	schedule := []*ir.Value{key[0], key[1], n.mapScalars(ir.Xor, n.Map(ir.Xor, key[0], key[1]), 0x1bd11bda)}
	rotations := [2][4]float64{{13, 15, 26, 6}, {17, 29, 16, 24}}
	a, b := n.Map(ir.Add, counter[0], key[0]), n.Map(ir.Add, counter[1], key[1])
	for group := range 5 {
		for _, distance := range rotations[group%2] {
			a = n.Map(ir.Add, a, b)
			b = n.Map(ir.Or, n.mapScalars(ir.ShiftLeft, b, distance), n.mapScalars(ir.ShiftRight, b, 32-distance))
			b = n.Map(ir.Xor, a, b)
		}
		a = n.Map(ir.Add, a, schedule[(group+1)%3])
		b = n.Map(ir.Add, b, n.mapScalars(ir.Add, schedule[(group+2)%3], float64(group+1)))
	}
	return []*ir.Value{a, b}
}
