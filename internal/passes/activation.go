package passes

import (
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// Exporters spell an activation out in any order of sums and products around one core function. Instead of listing
// the spellings, the formula is evaluated and compared. With the core used once and no other non-linear function, two
// such formulas that agree on all the samples are taken to be the same function.
var (
	activations = map[ir.Func]ir.Func{ir.Sigmoid: ir.Silu, ir.Erf: ir.Gelu, ir.Tanh: ir.GeluTanh, ir.Clamp: ir.HardSwish}
	arithmetic  = []ir.Func{ir.Add, ir.Sub, ir.Mul, ir.Div, ir.MulAdd}
	samples     = []float64{
		-40, -9, -4.1, -3.1, -2.9, -2.2, -1.3, -0.6, -0.1, 0, 0.2, 0.7, 1.1, 1.9, 2.9, 3.1, 4.3, 11, 50,
	}
)

const (
	// longestFormula bounds the nodes of one spelling; the tanh form of GELU has 9.
	longestFormula = 12
	// formulaTolerance allows for constants such as √(2/π) that are written with six digits.
	formulaTolerance = 3e-6
)

// recogniseActivation replaces a spelled-out SiLU, GELU or hard swish. In float64 the tolerance would show.
func recogniseActivation(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	mayEndFormula := isFunc(op, ir.Mul) || isFunc(op, ir.Div) || isFunc(op, ir.Add)
	if !mayEndFormula || in[0].Type != tensor.Float32 {
		return nil
	}

	root := &ir.Node{Op: op, Inputs: in}
	// Each value behind the root, nearest first, may be the argument.
	candidates := slices.Clone(in)
	for i := 0; i < min(len(candidates), 2*longestFormula); i++ {
		x := candidates[i]
		if x.Const != nil {
			continue
		}
		f := formula{x: x, nodes: []*ir.Node{root}}
		if f.collect(root) && len(f.cores) == 1 && f.matches(activations[f.cores[0]]) {
			return r.apply(activations[f.cores[0]], x)
		}
		if _, behind, ok := producer[ir.Map](x); ok {
			candidates = append(candidates, behind...)
		}
	}
	return nil
}

// A formula is a function of x alone. Its first node makes the result.
type formula struct {
	x     *ir.Value
	nodes []*ir.Node
	cores []ir.Func // its non-linear functions
}

// collect gathers the nodes behind n, and reports whether they lead to nothing but x and scalars.
func (f *formula) collect(n *ir.Node) bool {
	m, ok := n.Op.(ir.Map)
	if _, core := activations[m.Func]; core {
		f.cores = append(f.cores, m.Func)
	} else if !ok || !slices.Contains(arithmetic, m.Func) {
		return false
	}
	for _, v := range n.Inputs {
		if _, constant := broadcastScalar(v, f.x); constant || v == f.x || slices.Contains(f.nodes, v.Node) {
			continue
		}
		f.nodes = append(f.nodes, v.Node)
		if v.Node == nil || len(f.nodes) > longestFormula || !f.collect(v.Node) {
			return false
		}
	}
	return true
}

// matches reports whether the formula agrees with an activation at every sample.
func (f *formula) matches(activation ir.Func) bool {
	at := tensor.Of(samples, len(samples))
	want, err := ref.Eval(context.Background(), ir.Map{Func: activation}, at)
	got := f.evaluate(f.nodes[0], map[*ir.Value]*tensor.Tensor{f.x: at})
	if err != nil || got == nil {
		return false
	}
	// Every activation is 0 at 0. Anything else is an epsilon, on which a later division or logarithm may depend.
	if ir.ToFloat64(got)[slices.Index(samples, 0)] != 0 {
		return false
	}
	isClose := func(a, b float64) bool { return math.Abs(a-b) <= formulaTolerance*max(1, math.Abs(b)) }
	return slices.EqualFunc(ir.ToFloat64(got), ir.ToFloat64(want[0]), isClose)
}

// evaluate computes n in float64 from the known values, to which it adds. It returns nil if that fails.
func (f *formula) evaluate(n *ir.Node, known map[*ir.Value]*tensor.Tensor) *tensor.Tensor {
	var args []*tensor.Tensor
	for _, v := range n.Inputs {
		if known[v] == nil && v.Const != nil {
			known[v] = tensor.Of(ir.ToFloat64(v.Const))
		} else if known[v] == nil {
			known[v] = f.evaluate(v.Node, known)
		}
		args = append(args, known[v])
	}
	out, err := ref.Eval(context.Background(), n.Op, args...)
	if err != nil {
		return nil
	}
	return out[0]
}
