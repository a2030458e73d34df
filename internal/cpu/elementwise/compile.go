package elementwise

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A register holds a tile of one value: float32 for floating-point types, int64 for integers, and either for bool.
const (
	tileElements  = 2048 // so that three registers fit in any L1
	tileColumns   = 256  // and a row of each scalar beside them
	mostRegisters = 96   // for the longest chain that package passes makes, with every value converted once
	// registerSize is the float32 behind a register. The extra lines keep registers apart in the low bits of their
	// addresses, by which a core guesses whether a load depends on a store.
	registerSize = 2*tileElements + 5*task.LineFloats
)

// A class is the type that a register holds.
type class uint8

const (
	floats class = iota
	integers
	classes
)

func classOf(t tensor.Type) class {
	if ir.IsFloat(t) {
		return floats
	}
	return integers
}

var vectorFuncs = map[ir.Func]vector.Func{
	ir.Abs: vector.Abs, ir.Neg: vector.Neg, ir.Floor: vector.Floor, ir.Ceil: vector.Ceil, ir.Round: vector.Round,
	ir.Sqrt: vector.Sqrt, ir.Reciprocal: vector.Reciprocal, ir.Exp: vector.Exp, ir.Sigmoid: vector.Sigmoid,
	ir.Silu: vector.Silu, ir.Tanh: vector.Tanh, ir.Erf: vector.Erf, ir.Gelu: vector.Gelu, ir.GeluTanh: vector.GeluTanh,
	ir.HardSwish: vector.HardSwish, ir.Add: vector.Add, ir.Sub: vector.Sub, ir.Mul: vector.Mul, ir.Div: vector.Div,
	ir.Max: vector.Max, ir.Min: vector.Min, ir.PRelu: vector.PRelu, ir.Equal: vector.Equal, ir.Less: vector.Less,
	ir.Clamp: vector.Clamp, ir.MulAdd: vector.MulAdd, ir.Where: vector.Where, ir.Quantised: vector.Quantise,
	ir.Dequantised: vector.Dequantise,
}

// CanCompile reports whether registers can hold every value of a chain.
func CanCompile(c ir.Chain, in []ir.Info) bool {
	values, err := c.InferAll(in)
	tooWide := func(v ir.Info) bool { return v.Type == tensor.Float64 || v.Type == tensor.Uint64 }
	return err == nil && 2*len(values)+len(c.Links) < mostRegisters && !slices.ContainsFunc(values, tooWide)
}

// IsScalar reports whether a program holds an input itself, and does not read it from memory.
func IsScalar(v ir.Info) bool { return v.Const != nil && v.Len() == 1 && v.Type == tensor.Float32 }

// isNumber reports whether a value is a scalar constant other than NaN.
func isNumber(v ir.Info) bool { return IsScalar(v) && !math.IsNaN(ir.ToFloat64(v.Const)[0]) }

// An instruction fills a register in one of three ways.
type instruction struct {
	// From an operand:
	load    loader
	operand int
	// From a row of one scalar:
	scalar []float32
	// Or from other registers, by a function in Go if there is one, and otherwise by a vector kernel:
	args         []int
	goFunc       tileFunc
	kernel       vector.Func
	low, high    float32 // for vector.Quantise
	roundsToHalf bool    // in place of either

	class class
	slot  int // which part of the worker's temporaries is behind the register
}

// A Program is a compiled chain. Instruction i fills register i, and the last is the result.
type Program struct {
	code          []instruction
	store         storer
	writesInPlace bool // the last instruction can write a float32 output itself
	slots         int
}

// A compiler knows, for each value of a chain, its register in each class.
type compiler struct {
	Program
	values    []ir.Info // the inputs, then the results of the links
	inputs    int
	registers map[valueInClass]int
}

type valueInClass struct {
	value int
	class class
}

// Compile compiles a chain that CanCompile.
func Compile(chain ir.Chain, in []ir.Info) *Program { return compileFrom(chain, in, 0) }

// compileFrom compiles the links from first on. When that is not 0, the first operand is the result of the link before.
func compileFrom(chain ir.Chain, in []ir.Info, first int) *Program {
	values, _ := chain.InferAll(in)
	c := &compiler{values: values, inputs: len(in), registers: map[valueInClass]int{}}
	if first > 0 {
		c.registers[valueInClass{len(in) + first - 1, floats}] = c.register(0, floats)
	}
	for i := first; i < len(chain.Links); i++ {
		c.link(chain.Links[i], len(in)+i)
	}

	last, typ := c.code[len(c.code)-1], values[len(values)-1].Type
	c.store = accesses[typ].store[last.class]
	c.writesInPlace = typ == tensor.Float32 && last.args != nil
	c.assignSlots()
	return new(c.Program) // a copy, since the compiler refers to constants, and through them to the model's file
}

func (c *compiler) emit(value int, in instruction) int {
	c.code = append(c.code, in)
	c.registers[valueInClass{value, in.class}] = len(c.code) - 1
	return len(c.code) - 1
}

// register returns a register that holds a value in a class. It loads or converts the value if none does yet.
func (c *compiler) register(value int, wanted class) int {
	if r, ok := c.registers[valueInClass{value, wanted}]; ok {
		return r
	}

	v, isInput := c.values[value], value < c.inputs
	switch {
	case isInput && IsScalar(v) && wanted == floats:
		row := task.Aligned[float32](tileColumns)
		task.Fill(row, ir.Elements[float32](v.Const)[0])
		return c.emit(value, instruction{scalar: row})
	case isInput && (wanted == floats || classOf(v.Type) == integers):
		return c.emit(value, instruction{load: accesses[v.Type].load[wanted], operand: value, class: wanted})
	case wanted == integers:
		truncate := eachElement(func(x, _, _ float32) int64 { return ir.Truncate(float64(x), false) })
		return c.emit(value, instruction{goFunc: truncate, args: []int{c.register(value, floats)}, class: integers})
	}
	toFloat := eachElement(func(x, _, _ int64) float32 { return float32(x) })
	return c.emit(value, instruction{goFunc: toFloat, args: []int{c.register(value, integers)}})
}

func (c *compiler) link(l ir.Link, value int) {
	from, to := c.values[l.Args[len(l.Args)-1]].Type, c.values[value].Type
	if l.Func == ir.Clamp && ir.IsFloat(from) && (!isNumber(c.values[l.Args[1]]) || !isNumber(c.values[l.Args[2]])) {
		c.clampByExtremes(l, value)
		return
	}

	in := functionInstruction(l.Func, from, to)
	for _, a := range l.Args {
		in.args = append(in.args, c.register(a, in.class))
	}
	c.emit(value, in)
}

// clampByExtremes is for bounds that may be NaN, which vector.Clamp would ignore.
func (c *compiler) clampByExtremes(l ir.Link, value int) {
	x, low, high := c.register(l.Args[0], floats), c.register(l.Args[1], floats), c.register(l.Args[2], floats)
	raised := c.emit(value, instruction{kernel: vector.Max, args: []int{x, low}})
	c.emit(value, instruction{kernel: vector.Min, args: []int{raised, high}})
}

// functionInstruction returns the instruction for a function, without its arguments.
func functionInstruction(f ir.Func, from, to tensor.Type) instruction {
	vectorised, isVectorised := vectorFuncs[f]
	switch {
	case f == ir.Cast:
		return castInstruction(from, to)
	case f == ir.Quantised:
		low, high := ir.IntegerRange(to)
		return instruction{kernel: vectorised, low: float32(low), high: float32(high)}
	case classOf(from) == integers:
		exact, wrap := ref.IntegerFormula(f, from), wrapperFor(to)
		return instruction{class: integers, goFunc: eachElement(func(x, y, z int64) int64 { return wrap(exact(x, y, z)) })}
	case isVectorised:
		return instruction{kernel: vectorised}
	}
	exact := ref.FloatFormula(f)
	rounded := func(x, y, z float32) float32 { return float32(exact(float64(x), float64(y), float64(z))) }
	return instruction{goFunc: eachElement(rounded)}
}

// castInstruction leaves a change of class to the loading of its argument.
func castInstruction(from, to tensor.Type) instruction {
	switch {
	case to == tensor.Float32:
		return instruction{kernel: vector.Copy}
	case to == tensor.Float16:
		return instruction{roundsToHalf: true}
	case to == tensor.BFloat16:
		return instruction{goFunc: eachElement(func(x, _, _ float32) float32 { return tensor.ToBF16(x).Float32() })}
	case to == tensor.Bool && ir.IsFloat(from):
		return instruction{goFunc: eachElement(func(x, _, _ float32) float32 { return truth(x) })}
	}
	wrap := wrapperFor(to)
	return instruction{class: integers, goFunc: eachElement(func(x, _, _ int64) int64 { return wrap(x) })}
}

// cost estimates the operations for each element. A function in Go takes about 16 cycles for one.
func (p *Program) cost(lanes int) int {
	cost := 2 + 2*len(p.code)
	for _, in := range p.code {
		if in.goFunc != nil {
			cost += 16 * lanes
		}
	}
	return cost
}

// assignSlots is a linear-scan allocation: a register takes the memory of one that is no longer needed.
func (p *Program) assignSlots() {
	lastUse := make([]int, len(p.code))
	for i, in := range p.code {
		for _, a := range in.args {
			lastUse[a] = i
		}
	}

	var owners []int
	for i := range p.code {
		if p.code[i].scalar != nil {
			continue
		}
		free := slices.IndexFunc(owners, func(owner int) bool {
			// An argument may be overwritten unless it is of another width, or loaded as one row that serves for all.
			overwritable := p.code[owner].class == p.code[i].class && p.code[owner].load == nil
			return lastUse[owner] < i || lastUse[owner] == i && overwritable
		})
		if free < 0 {
			free, owners = len(owners), append(owners, 0)
		}
		p.code[i].slot, owners[free] = free, i
	}
	p.slots = len(owners)
}
