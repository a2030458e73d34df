package elementwise

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An Epilogue is the chain that is fused onto an anchor, which is a product or a convolution, taken apart. As far as it
// begins with a bias, a residual and a clamp, in that order, the micro-kernel applies it in registers. The rest is
// evaluated on each block of the output while that is in cache.
type Epilogue struct {
	AnchorInputs int         // how many of the node's inputs belong to the product
	AnchorType   tensor.Type // of the product's own result; 0 stands for float32

	Bias     []float32 // for the product to add to its own, or nil
	Residual int       // among the inputs of the chain, or 0 for none
	Clamp    kernel.Clamp
	Rest     *Program // nil when nothing is left

	separate *Program         // all but the bias, for when the operands do not suit the product
	layouts  []backend.Layout // in which the chain takes its inputs, after the anchor's result
}

// EpilogueInputs describes the inputs of a fused node's chain. The first is the result of its anchor.
func EpilogueInputs(n *ir.Node) []ir.Info {
	fused, in := ir.AsFused(n), n.Infos()
	anchor, _ := fused.Anchor.Infer(in[:fused.AnchorInputs])
	return append(anchor[:1:1], in[fused.AnchorInputs:]...)
}

// CanFuse reports whether a node's epilogue, if it has one, can be compiled.
func CanFuse(n *ir.Node) bool {
	chain := ir.AsFused(n).Epilogue
	return len(chain.Links) == 0 || CanCompile(chain, EpilogueInputs(n))
}

// CanFuseInPlace reports whether it can also overwrite the float32 result of the anchor.
func CanFuseInPlace(n *ir.Node) bool { return n.Outputs[0].Type == tensor.Float32 && CanFuse(n) }

// WholeEpilogue returns a node's epilogue with all of it in Rest, for an anchor that applies nothing in registers.
func WholeEpilogue(n *ir.Node) *Epilogue {
	fused, in := ir.AsFused(n), EpilogueInputs(n)
	e := &Epilogue{AnchorInputs: fused.AnchorInputs, AnchorType: in[0].Type, layouts: InputLayouts(in[1:])}
	if len(fused.Epilogue.Links) > 0 {
		e.Rest = Compile(fused.Epilogue, in)
		e.separate = e.Rest
	}
	return e
}

// SplitEpilogue takes a node's epilogue apart. columns is the length of the bias that the anchor can pack with its weights,
// or ir.Unknown if it packs none.
func SplitEpilogue(n *ir.Node, columns int) *Epilogue {
	fused, in := ir.AsFused(n), EpilogueInputs(n)
	e := &Epilogue{AnchorInputs: fused.AnchorInputs, layouts: InputLayouts(in[1:])}
	m := prefixMatcher{chain: fused.Epilogue, in: in, values: n.Inputs[fused.AnchorInputs:]}

	if args := m.next(ir.Add); args != nil && isBias(in[args[0]], columns) {
		e.Bias = slices.Clone(ir.Elements[float32](in[args[0]].Const))
		m.matched++
	}
	e.separate = m.compileRest()

	if args := m.next(ir.Add); args != nil && !IsScalar(in[args[0]]) && !m.magnifiesLater() {
		e.Residual = args[0]
		m.matched++
	}
	for _, f := range ClampFuncs {
		if clamp := ClampOf(f, ir.Permute(in, m.next(f))); clamp.Enabled {
			e.Clamp = clamp
			m.matched++
			break
		}
	}
	e.Rest = m.compileRest()
	return e
}

func isBias(v ir.Info, columns int) bool {
	return v.Const != nil && v.Len() == columns && v.Dim(-1) == columns
}

// A prefixMatcher goes through the first links of a chain. A chain numbers its values: 0 is the anchor's result, then come
// the other inputs, and then the result of each link.
type prefixMatcher struct {
	chain   ir.Chain
	in      []ir.Info
	values  []*ir.Value // the inputs from number 1 on
	matched int         // how many links
}

// magnifiesLater reports whether a link that is still to come can make much of a denormal number. A residual may be an
// epsilon that is there for such a link, and a micro-kernel would flush it.
func (m *prefixMatcher) magnifiesLater() bool {
	harmless := []ir.Func{
		ir.Add, ir.Sub, ir.Clamp, ir.Max, ir.Min, ir.PRelu, ir.Sigmoid, ir.Tanh, ir.Silu, ir.Gelu, ir.HardSwish,
	}
	return slices.ContainsFunc(m.chain.Links[m.matched:], func(l ir.Link) bool { return !slices.Contains(harmless, l.Func) })
}

// isDenormalConstant reports whether v is a constant with a denormal number, or a view of one.
func isDenormalConstant(v *ir.Value) bool {
	for v.Const == nil && v.Node != nil {
		if _, ok := v.Node.Op.(ir.Viewer); !ok {
			return false
		}
		v = v.Node.Inputs[0]
	}
	return ir.HasDenormal(v.Const)
}

// next returns the further arguments of the next link, if that is f and the only reader of the result so far. They must be
// inputs, and hold no denormal constant, which a micro-kernel would flush.
func (m *prefixMatcher) next(f ir.Func) []int {
	links, current := m.chain.Links[m.matched:], 0
	if m.matched > 0 {
		current = len(m.in) + m.matched - 1
	}
	readsCurrent := func(l ir.Link) bool { return slices.Contains(l.Args, current) }
	if len(links) == 0 || links[0].Func != f || slices.ContainsFunc(links[1:], readsCurrent) {
		return nil
	}

	args := slices.Clone(links[0].Args)
	if f != ir.Clamp && args[1] == current { // the other functions that are asked for commute
		slices.Reverse(args)
	}
	unsuited := func(a int) bool { return a == 0 || a >= len(m.in) || isDenormalConstant(m.values[a-1]) }
	if args[0] != current || slices.ContainsFunc(args[1:], unsuited) {
		return nil
	}
	return args[1:]
}

func (m *prefixMatcher) compileRest() *Program {
	if m.matched == len(m.chain.Links) {
		return nil
	}
	return compileFrom(m.chain, m.in, m.matched)
}

// ClampFuncs are the functions that a kernel.Clamp can stand for.
var ClampFuncs = []ir.Func{ir.Clamp, ir.Max, ir.Min}

// ClampOf returns one of the ClampFuncs as a clamp, which is enabled only if its bounds are constant numbers.
func ClampOf(f ir.Func, bounds []ir.Info) kernel.Clamp {
	if len(bounds) == 0 || !isNumber(bounds[0]) || !isNumber(bounds[len(bounds)-1]) {
		return kernel.Clamp{}
	}
	first, last := ir.Elements[float32](bounds[0].Const)[0], ir.Elements[float32](bounds[len(bounds)-1].Const)[0]
	clamp := kernel.Clamp{Enabled: true, Low: first, High: last}
	switch f {
	case ir.Max:
		clamp.High = float32(math.Inf(1))
	case ir.Min:
		clamp.Low = float32(math.Inf(-1))
	}
	return clamp
}

// InputLayouts returns the layouts for all the inputs of a fused node, given those for its anchor.
func (e *Epilogue) InputLayouts(anchor ...backend.Layout) []backend.Layout {
	return append(anchor[:e.AnchorInputs:e.AnchorInputs], e.layouts...)
}

// An Output is where a product writes, together with its epilogue and that one's operands. All are stacks of matrices.
// Evaluate applies the rest of the epilogue to a block.
type Output struct {
	Expression
	Residual *backend.Operand // or nil
	Clamp    kernel.Clamp

	afterBias *Program // all of the epilogue but the bias, or nil
}

// A Reshaper turns a view with the shape of a product's result into the stack of matrices that the product works on.
type Reshaper func(ir.View) (ir.View, bool)

// AsMatrix is the Reshaper to one matrix, with a row for each place along all axes but the last.
func AsMatrix(v ir.View) (ir.View, bool) {
	last := len(v.Shape) - 1
	pitch, ok := v.MergedStride(0, last)
	v.Shape, v.Strides = ir.Shape{v.Shape[:last].Len(), v.Shape[last]}, []int{pitch, v.Strides[last]}
	return v, ok
}

// PlainOutput returns a RowStrided operand as one matrix, with no epilogue.
func PlainOutput(out backend.Operand) Output {
	o, _ := new(Epilogue).bind(nil, out, AsMatrix) // RowStrided is what it asks for
	return o
}

// bind returns the Output for the given operands, if they can all be reshaped.
func (e *Epilogue) bind(operands []backend.Operand, out backend.Operand, reshape Reshaper) (Output, bool) {
	o := Output{Expression: Expression{Program: e.Rest}, Clamp: e.Clamp, afterBias: e.separate}
	for _, operand := range append([]backend.Operand{out}, operands...) {
		view, ok := reshape(operand.Broadcast(out.Shape))
		if !ok {
			return o, false
		}
		if last := len(view.Shape) - 1; view.Shape[last] == 1 { // a row of one is dense, whatever its stride
			view.Strides = append(view.Strides[:last:last], 1)
		}
		o.In = append(o.In, operand.With(view))
	}

	o.Out = o.In[0]
	if e.Residual > 0 {
		o.Residual = &o.In[e.Residual]
	}
	hasDenseRows := func(v *backend.Operand) bool { return v == nil || v.Strides[len(v.Strides)-1] == 1 }
	return o, hasDenseRows(&o.Out) && hasDenseRows(o.Residual)
}

// An Anchor is the product of a fused node, for one set of shapes.
type Anchor struct {
	Shape     ir.Shape   // of its result
	Reshapers []Reshaper // the ways in which it can see that, the best first; the last suits any dense operand
	// Suits is an optional further condition on the output, which a dense one of the AnchorType meets.
	Suits func(*Output) bool
	// Emit adds its steps, given the index of the reshaper that was used.
	Emit func(out Output, reshaper int)
}

// Plan lets the anchor emit its steps with the epilogue fused. If no reshaper suits the operands, the anchor writes to
// a temporary, and the epilogue follows as a step of its own.
func (e *Epilogue) Plan(
	engine *task.Engine, b backend.Builder, in []backend.Operand, out backend.Operand, anchor Anchor,
) error {
	operands := in[e.AnchorInputs:]
	if slices.Equal(anchor.Shape, out.Shape) && e.emitFused(operands, out, anchor) {
		return nil
	}

	result := b.Temporary(cmp.Or(e.AnchorType, tensor.Float32), anchor.Shape)
	new(Epilogue).emitFused(nil, result, anchor) // the last reshaper suits a temporary, which is dense
	if e.separate == nil {
		return engine.Copy(b, out, result.With(result.Broadcast(out.Shape)))
	}
	emit(engine, b, e.separate, append([]backend.Operand{result}, operands...), out)
	return nil
}

func (e *Epilogue) emitFused(operands []backend.Operand, out backend.Operand, anchor Anchor) bool {
	for i, reshape := range anchor.Reshapers {
		if o, ok := e.bind(operands, out, reshape); ok && (anchor.Suits == nil || anchor.Suits(&o)) {
			anchor.Emit(o, i)
			return true
		}
	}
	return false
}

// Block returns where a block of the output is, and what a vector kernel does to it in registers.
func (o *Output) Block(w *task.Worker, b task.Block) (kernel.Matrix, vector.Epilogue) {
	inRegisters := vector.Epilogue{Clamp: o.Clamp}
	if o.Residual != nil {
		inRegisters.Residual = w.FloatBlock(o.Residual, b)
	}
	return w.FloatBlock(&o.Out, b), inRegisters
}
