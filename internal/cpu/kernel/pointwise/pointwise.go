// Package pointwise holds the element-wise kernels on every type, except the float32 arithmetic and activations of package
// vector. A kernel is found by its ir.Func and its type, and its Go fallback is the formula of package ref.
//
//	pointwise.go  the set of kernels for each instruction set, and the errors of the approximations
//	function.go   functions and casts, with their Go fallbacks
//	tile.go       applying one to rows of any length
//	kernels_*.go  the sets for each architecture; asmgen writes these and the assembly
//
// The results are those of package ref, but for the elementary functions. Those differ from Go's package math by at most
// these relative errors, which for float64 include that package's own:
//
//	                                   float32  float64
//	Log, Log1p, Expm1                  3e-7     5e-16
//	Sin, Cos                           3e-7     2e-15
//	Tan                                5e-7     4e-15
//	Sinh, Cosh, and the six inverses   5e-7     in Go
//	Softplus                           8e-7     8e-16
//	Exp, Tanh, Sigmoid                 vector   8e-16
//	Pow                                1.2e-7   1e-14, times a tenth of an exponent above 10
//
// A kernel may have a guard, which notices operands out of its range, such as an angle above 2²⁰ or an int64 above 2⁵¹ in a
// division. The Go fallback then computes those again. An element never depends on its neighbours.
//
// 32-bit NEON has no kernels on 8-byte types, and none for Pow, division of integers or remainders.
package pointwise

import (
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Set is the kernels of one instruction set.
type Set struct {
	Name  string
	Needs isa.Features
	Lanes int // float32 in a vector

	functions  functionTable
	casts      castTable
	quantisers quantiserTable
}

const typeCount = tensor.BFloat16 + 1

// The tables are by the type of the operands, and then by the function or the type of the result.
type (
	functionTable  = [typeCount][ir.FuncCount]assembly
	castTable      = [typeCount][typeCount]assembly
	quantiserTable = [tensor.Float32 + 1][typeCount]assembly
)

// An assembly is a kernel, which computes only whole blocks. Where run is nil, the Go fallback runs.
type assembly struct {
	run   func(*args)
	block int // in elements; a power of 2
	guard guard
}

// A guard says what Go computes again when some operands were out of a kernel's range.
type guard uint8

const (
	unguarded guard = iota
	marking         // the results that are NaN
	allOrNone       // all results, which are exact
)

var fallback = Set{Name: "go", Lanes: 4}

// Select returns the fastest set that needs no more than the given features.
func Select(features isa.Features) *Set {
	for i := range accelerated {
		if features.Has(accelerated[i].Needs) {
			return &accelerated[i]
		}
	}
	return &fallback
}

func (s *Set) assemblyFor(f *Function) *assembly {
	switch f.Func {
	case ir.Cast:
		return &s.casts[f.from][f.To]
	case ir.Quantised:
		return &s.quantisers[f.from][f.To]
	}
	return &s.functions[f.from][f.Func]
}

// IsScalar reports whether the set leaves a function to Go.
func (s *Set) IsScalar(f *Function) bool { return s.assemblyFor(f).run == nil }
