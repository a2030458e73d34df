package cpu

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// A chain is evaluated one function at a time over a tile that stays in L1. A register holds a tile of one value:
// float32 for floating-point types, int64 for integers, and either for bool.
const (
	chainTile     = 2048 // elements, so that three registers fit in any L1
	chainColumns  = 256  // and a row of each scalar beside them
	mostRegisters = 96   // for the longest chain that passes makes, with every value converted once
	// registerSize is the float32 behind a register. The extra lines keep registers apart in the low bits of their
	// addresses, by which a core guesses whether a load depends on a store.
	registerSize = 2*chainTile + 5*cacheLine/4
)

var kernelFuncs = map[ir.Func]kernel.Func{
	ir.Abs: kernel.Abs, ir.Neg: kernel.Neg, ir.Floor: kernel.Floor, ir.Ceil: kernel.Ceil, ir.Round: kernel.Round,
	ir.Sqrt: kernel.Sqrt, ir.Reciprocal: kernel.Reciprocal, ir.Exp: kernel.Exp, ir.Sigmoid: kernel.Sigmoid,
	ir.Silu: kernel.Silu, ir.Tanh: kernel.Tanh, ir.Erf: kernel.Erf, ir.Gelu: kernel.Gelu, ir.GeluTanh: kernel.GeluTanh,
	ir.HardSwish: kernel.HardSwish, ir.Add: kernel.Add, ir.Sub: kernel.Sub, ir.Mul: kernel.Mul, ir.Div: kernel.Div,
	ir.Max: kernel.Max, ir.Min: kernel.Min, ir.PRelu: kernel.PRelu, ir.Equal: kernel.Equal, ir.Less: kernel.Less,
	ir.Clamp: kernel.Clamp, ir.MulAdd: kernel.MulAdd, ir.Where: kernel.Where, ir.Quantised: kernel.Quantised,
	ir.Dequantised: kernel.Dequantised,
}

// evaluates reports whether registers can hold every value of a chain.
func evaluates(c ir.Chain, in []ir.Info) bool {
	all, err := c.Trace(in)
	return err == nil && 2*len(all)+len(c.Links) < mostRegisters && !slices.ContainsFunc(all, func(v ir.Info) bool {
		return v.Type == tensor.Float64 || v.Type == tensor.Uint64
	})
}

// An instruction fills a register from an operand, from a row of one scalar, or from other registers.
type instruction struct {
	load    loader
	operand int
	scalar  []float32

	apply  func(out kernel.Matrix, in *[3]kernel.Matrix, rows, columns int) // or else the kernel
	f      kernel.Func
	args   []int
	bounds [2]float32 // of Quantised

	integer bool
	memory  int // which part of the worker's temporary is behind the register
}

// A formula is a compiled chain. Instruction i fills register i, and the last is the result.
type formula struct {
	code     []instruction
	store    storer
	direct   bool // the last instruction can write a float32 output itself
	memories int
}

// A formulaCompiler knows, for each value of a chain, its register in each kind.
type formulaCompiler struct {
	formula
	values    []ir.Info
	inputs    int
	registers map[[2]int]int
}

// isScalar reports whether a chain takes an input into its code, and does not read it from memory.
func isScalar(v ir.Info) bool { return v.Const != nil && v.Len() == 1 && v.Type == tensor.Float32 }

// isNumber reports whether a value is a scalar constant other than NaN.
func isNumber(v ir.Info) bool { return isScalar(v) && !math.IsNaN(ir.Floats(v.Const)[0]) }

// compile compiles the links from first on. When that is not 0, the first operand is the result of the link before.
func compile(chain ir.Chain, in []ir.Info, first int) *formula {
	values, _ := chain.Trace(in)
	c := &formulaCompiler{values: values, inputs: len(in), registers: map[[2]int]int{}}
	if first > 0 {
		c.registers[[2]int{len(in) + first - 1, 0}] = c.register(0, false)
	}
	for i := first; i < len(chain.Links); i++ {
		c.link(chain.Links[i], len(in)+i)
	}
	last, typ := c.code[len(c.code)-1], values[len(values)-1].Type
	c.store = storerOf(typ, last.integer)
	c.direct = typ == tensor.Float32 && last.args != nil
	c.assignMemory()
	return new(c.formula) // a copy, since the compiler refers to constants, and through them to the model's file
}

func kind(integer bool) int {
	if integer {
		return 1
	}
	return 0
}

func (c *formulaCompiler) emit(value int, in instruction) int {
	c.code = append(c.code, in)
	c.registers[[2]int{value, kind(in.integer)}] = len(c.code) - 1
	return len(c.code) - 1
}

// register returns a register that holds a value in the given kind.
func (c *formulaCompiler) register(value int, integer bool) int {
	if r, ok := c.registers[[2]int{value, kind(integer)}]; ok {
		return r
	}
	switch v := c.values[value]; {
	case value < c.inputs && !isScalar(v) && (!integer || !ir.IsFloat(v.Type)):
		return c.emit(value, instruction{load: loaderOf(v.Type, integer), operand: value, integer: integer})
	case value < c.inputs && !integer:
		row := aligned[float32](chainColumns)
		copy(row, slices.Repeat(ir.Elements[float32](v.Const), chainColumns))
		return c.emit(value, instruction{scalar: row})
	}
	convert := each(func(x, _, _ int64) float32 { return float32(x) })
	if integer {
		convert = each(func(x, _, _ float32) int64 { return ir.Truncate(float64(x), false) })
	}
	return c.emit(value, instruction{apply: convert, args: []int{c.register(value, !integer)}, integer: integer})
}

func (c *formulaCompiler) link(l ir.Link, value int) {
	from, to := c.values[l.Args[len(l.Args)-1]].Type, c.values[value].Type
	in := instruction{integer: !ir.IsFloat(from)}
	if l.Func == ir.Clamp && !in.integer && !(isNumber(c.values[l.Args[1]]) && isNumber(c.values[l.Args[2]])) {
		c.clampByExtremes(l, value)
		return
	}
	switch f, fast := kernelFuncs[l.Func]; {
	case l.Func == ir.Cast && to == tensor.Float32:
		in.integer, in.f = false, kernel.Copy
	case l.Func == ir.Cast && to == tensor.Float16:
		in.integer, in.apply = false, each(func(x, _, _ float32) float32 { return float16.Fromfloat32(x).Float32() })
	case l.Func == ir.Cast && to == tensor.Bool && !in.integer:
		in.apply = each(func(x, _, _ float32) float32 { return float32(kind(x != 0)) })
	case l.Func == ir.Quantised:
		low, high := ir.Bounds(to)
		in.f, in.bounds = f, [2]float32{float32(low), float32(high)}
	case l.Func == ir.Cast:
		narrow := narrower(to)
		in.integer, in.apply = true, each(func(x, _, _ int64) int64 { return narrow(x) })
	case in.integer:
		exact, narrow := ref.IntegerFormula(l.Func, from), narrower(to)
		in.apply = each(func(x, y, z int64) int64 { return narrow(exact(x, y, z)) })
	case fast:
		in.f = f
	default:
		exact := ref.FloatFormula(l.Func)
		in.apply = each(func(x, y, z float32) float32 { return float32(exact(float64(x), float64(y), float64(z))) })
	}
	for _, a := range l.Args {
		in.args = append(in.args, c.register(a, in.integer))
	}
	c.emit(value, in)
}

// clampByExtremes is for bounds that may be NaN, which kernel.Clamp would ignore.
func (c *formulaCompiler) clampByExtremes(l ir.Link, value int) {
	x, low, high := c.register(l.Args[0], false), c.register(l.Args[1], false), c.register(l.Args[2], false)
	raised := c.emit(value, instruction{f: kernel.Max, args: []int{x, low}})
	c.emit(value, instruction{f: kernel.Min, args: []int{raised, high}})
}

// cost estimates the operations for each element. A function that has no kernel takes one element at a time.
func (f *formula) cost(lanes int) int {
	cost := 2 + 2*len(f.code)
	for _, in := range f.code {
		cost += 16 * lanes * kind(in.apply != nil)
	}
	return cost
}

// assignMemory lets a register use the memory of one that is no longer needed.
func (f *formula) assignMemory() {
	lastUse := make([]int, len(f.code))
	for i, in := range f.code {
		for _, a := range in.args {
			lastUse[a] = i
		}
	}
	var owners []int
	for i := range f.code {
		if f.code[i].scalar != nil {
			continue
		}
		free := slices.IndexFunc(owners, func(owner int) bool {
			// An argument may be overwritten unless it is of another width, or loaded as one row that serves for all.
			alike := f.code[owner].integer == f.code[i].integer && f.code[owner].load == nil
			return lastUse[owner] < i || lastUse[owner] == i && alike
		})
		if free < 0 {
			free, owners = len(owners), append(owners, 0)
		}
		f.code[i].memory, owners[free] = free, i
	}
	f.memories = len(owners)
}
