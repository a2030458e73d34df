package elementwise

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A cheap instruction takes the time of its loads and stores. Two of them therefore become one superinstruction where
// package vector has one. That never changes a result.

// superinstructions are by the function that comes first, and the one that reads its result. That one commutes.
var superinstructions = map[[2]vector.Func]vector.Func{
	{vector.Add, vector.Add}: vector.AddThenAdd, {vector.Add, vector.Mul}: vector.AddThenMul,
	{vector.Mul, vector.Add}: vector.MulThenAdd, {vector.Mul, vector.Mul}: vector.MulThenMul,
	{vector.Sub, vector.Mul}: vector.Dequantise,
}

func fusePairs(code []instruction) {
	readers := make([]int, len(code))
	for _, in := range code {
		for _, a := range in.args {
			readers[a]++
		}
	}

	for i := range code {
		second := &code[i]
		for position, a := range second.args {
			first := &code[a]
			if readers[a] == 1 && fuse(code, first, second, position) {
				*first = instruction{kind: fused, typ: first.typ}
				break
			}
		}
	}
}

// fuse makes the second instruction compute the first too, which is its argument at a position, if it can.
func fuse(code []instruction, first, second *instruction, position int) (ok bool) {
	hasArgument := func(position int, number float32) bool { return code[second.args[position]].holds(number) }
	switch {
	case first.maps(ir.Less) && code[first.args[0]].typ == tensor.Float32 && second.maps(ir.Where) && hasArgument(2, 0):
		second.kind, second.kernel, second.args = mappingFloats, vector.KeepIfLess, slices.Concat(first.args, second.args[1:2])
		return true
	case first.kind != mappingFloats || second.kind != mappingFloats:
		return false
	case first.kernel == vector.MulAdd && second.kernel == vector.Clamp && hasArgument(1, 0) && hasArgument(2, 1):
		second.kernel, second.args = vector.SaturatedMulAdd, first.args
		return true
	}

	both, ok := superinstructions[[2]vector.Func{first.kernel, second.kernel}]
	if !ok {
		return false
	}
	second.kernel, second.args = both, append(slices.Clone(first.args), second.args[1-position])
	if both == vector.Dequantise { // which takes the factor first
		slices.Reverse(second.args[1:])
	}
	return true
}

func (in *instruction) maps(f ir.Func) bool { return in.kind == mapping && in.function.Func == f }

// holds reports whether an instruction holds a float32 with the bits of a number.
func (in *instruction) holds(number float32) bool {
	return in.kind == holding && in.typ == tensor.Float32 && slices.Equal(in.row, kernel.As[byte]([]float32{number}))
}
