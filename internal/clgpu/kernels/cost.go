package kernels

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The tables give the most instructions that Mesa's compilers for Mali and Adreno make of a function, for each element
// of a quad. To measure them again, compare each program of "bench/run phones operators" with that of the negation.
var (
	floatCosts = [ir.FuncCount]int{
		ir.Sign: 5, ir.Clamp: 4, ir.HardSwish: 5, ir.Quantised: 11, ir.Reciprocal: 12, ir.Div: 20,
		ir.Exp: 27, ir.Expm1: 30, ir.Sigmoid: 38, ir.Silu: 43, ir.Gelu: 36, ir.GeluTanh: 48, ir.Erf: 177,
		ir.Log: 63, ir.Log1p: 100, ir.Softplus: 125, ir.Pow: 200, ir.Rem: 50, ir.Mod: 60,
		ir.Sin: 134, ir.Cos: 132, ir.Tan: 160, ir.Asin: 40, ir.Acos: 43, ir.Atan: 48,
		ir.Sinh: 53, ir.Cosh: 42, ir.Tanh: 42, ir.Asinh: 135, ir.Acosh: 134, ir.Atanh: 142,
	}
	integerCosts = [ir.FuncCount]int{ir.Mul: 3, ir.MulAdd: 4, ir.Pow: 50, ir.Div: 90, ir.Rem: 90, ir.Mod: 100}
	wideCosts    = [ir.FuncCount]int{
		ir.Mul: 28, ir.MulAdd: 32, ir.PRelu: 36, ir.ShiftLeft: 28, ir.ShiftRight: 28,
		ir.Pow: 100, ir.Div: 126, ir.Rem: 135, ir.Mod: 145,
	}
)

// These are the costs of the functions that the tables leave out.
const (
	leastCost       = 2
	leastWideCost   = 12
	floatToIntCost  = 16
	floatToWideCost = 38
	wideToFloatCost = 72
	bfloat16Cost    = 16 // counted from its source: rounding, widening, and rounding again for the store
)

// MaxQuadCost is the longest formula that a program may have once for each element of a quad.
const MaxQuadCost = 130

// MaxEpilogueCost and MaxChainCost keep a phone's program within 1,200 instructions, when its formula ends a product of
// 600 and when it runs by itself. So long a formula takes one element at a time, and Adreno then waits for most results
// with nops, which make it up to 2.7 times as long.
const (
	MaxEpilogueCost = 220
	MaxChainCost    = 340
)

// OperandCost is what an operand in memory counts towards those limits, for its address and its load.
const OperandCost = 12

// FormulaCost returns about how many instructions a chain takes for one element. The types are as for FormulaSource.
func FormulaCost(c ir.Chain, types []tensor.Type) (cost int) {
	for _, link := range c.Links {
		cost += functionCost(link.Map, types[link.Args[len(link.Args)-1]])
	}
	return cost
}

func functionCost(m ir.Map, t tensor.Type) int {
	switch {
	case m.Func == ir.Cast:
		return castCost(t, m.To)
	case ir.IsFloat(t):
		return max(floatCosts[m.Func], leastCost)
	case t.Bits() == 64:
		return max(wideCosts[m.Func], leastWideCost)
	}
	return max(integerCosts[m.Func], leastCost)
}

func castCost(from, to tensor.Type) int {
	switch {
	case to == tensor.BFloat16:
		return castCost(from, tensor.Float32) + bfloat16Cost
	case ir.IsFloat(from) == ir.IsFloat(to) || to == tensor.Bool:
		return leastCost
	case from.Bits() == 64:
		return wideToFloatCost
	case to.Bits() == 64:
		return floatToWideCost
	case ir.IsFloat(from):
		return floatToIntCost
	}
	return leastCost
}
