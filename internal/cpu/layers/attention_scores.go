package layers

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file turns the products of queries and keys into weights, by an online softmax. Its kernel applies a scale and adds
// a mask. Any other chain on the scores goes through the interpreter first.

// A scoreFormula is the chain on the scores, taken apart.
type scoreFormula struct {
	program *elementwise.Program // the whole chain, or nil if it is empty
	layouts []backend.Layout     // of its inputs after the product

	mask     int     // the input that the last link adds, or 0
	isAffine bool    // the chain does no more than multiply by the scale and add the mask
	scale    float32 // if so
}

// scoreInputs describes the inputs of the chain on the scores.
func scoreInputs(n *ir.Node) []ir.Info {
	product, _ := n.Op.(ops.Attention).Product(n.Infos())
	return append([]ir.Info{product}, ops.ScoreOperands(n.Infos())...)
}

func newScoreFormula(chain ir.Chain, in []ir.Info) *scoreFormula {
	f := &scoreFormula{layouts: elementwise.InputLayouts(in[1:]), scale: 1}
	for i, layout := range f.layouts {
		if layout == backend.InnerContiguous { // a broadcast is then not copied; see bind
			f.layouts[i] = backend.Strided
		}
	}
	if len(chain.Links) > 0 {
		f.program = elementwise.Compile(chain, in)
	}

	// A chain numbers the product 0, then its other inputs, and then the result of each link.
	links := chain.Links
	operandOf := func(link int, f ir.Func) int {
		previous := 0
		if link > 0 {
			previous = len(in) + link - 1
		}
		return otherInput(links[link], f, previous, len(in))
	}
	if last := len(links) - 1; last >= 0 {
		if i := operandOf(last, ir.Add); i > 0 && in[i].Type == tensor.Float32 && !elementwise.IsScalar(in[i]) {
			f.mask, links = i, links[:last]
		}
	}

	f.isAffine = len(links) == 0
	if len(links) == 1 {
		if i := operandOf(0, ir.Mul); elementwise.IsScalar(in[i]) && i > 0 {
			f.scale, f.isAffine = ir.Elements[float32](in[i].Const)[0], true
		}
		if i := operandOf(0, ir.Div); elementwise.IsScalar(in[i]) && i > 0 {
			f.scale = 1 / ir.Elements[float32](in[i].Const)[0]
			f.isAffine = isNormal(f.scale)
		}
	}
	return f
}

// otherInput returns the input of a chain that a link combines with a value by f, or 0 if it does something else.
func otherInput(l ir.Link, f ir.Func, value, inputs int) int {
	switch {
	case l.Func != f:
		return 0
	case l.Args[0] == value && l.Args[1] < inputs:
		return l.Args[1]
	case l.Args[1] == value && l.Args[0] < inputs && f != ir.Div:
		return l.Args[0]
	}
	return 0
}

func isNormal(v float32) bool { return kernel.IsFinite(v) && math.Abs(float64(v)) >= 0x1p-126 }

// A scoring is a formula with its operands. Their last two axes are the rows and the keys of a kernel's blocks.
type scoring struct {
	chain elementwise.Expression // has no program if the kernel of the softmax does it all
	scale float32
	mask  *backend.Operand // one of the chain's, with contiguous rows, or nil
}

// bind takes the chain's inputs after the product. broadcast gives one the shape of the scores.
func (f *scoreFormula) bind(b backend.Builder, in []backend.Operand, broadcast func(backend.Operand) backend.Operand) scoring {
	operands := []backend.Operand{broadcast(backend.Operand{Type: tensor.Float32, Buffer: task.ScratchBuffer})}
	for _, o := range in {
		last := len(o.Strides) - 1
		if last >= 0 && (o.Strides[last] > 1 || slices.Min(o.Strides) < 0) {
			o = b.ToLayout(o, backend.InnerContiguous)
		}
		operands = append(operands, broadcast(o))
	}

	s := scoring{chain: elementwise.Expression{Program: f.program, In: operands}, scale: 1}
	if mask := &operands[f.mask]; f.mask > 0 && mask.Type == tensor.Float32 && mask.Strides[len(mask.Strides)-1] == 1 {
		s.mask = mask
	}
	if f.isAffine && (f.mask == 0 || s.mask != nil) {
		s.chain.Program, s.scale = nil, f.scale
	}
	return s
}

// setPitch says how far apart the rows of a block of scores lie in the scratch.
func (s *scoring) setPitch(pitch int) {
	strides := s.chain.In[0].Strides
	strides[len(strides)-2], strides[len(strides)-1] = pitch, 1
	s.chain.Out = s.chain.In[0]
}

// weigh replaces a block of scores, which starts at a place in the scratch, by their weights relative to the peak of each
// row. It updates the states of those rows.
func (a *attention) weigh(w *task.Worker, b task.Block, at int, states []vector.SoftmaxState) {
	strides := a.chain.Out.Strides
	scores := kernel.Matrix{Data: w.Scratch[at:], Pitch: strides[len(strides)-2]}
	p := &locals.Of(w).softmax
	p.Scores, p.Scale, p.Mask, p.States, p.Columns = scores, a.scale, kernel.Matrix{}, states, b.Columns
	switch {
	case a.chain.Program != nil:
		w.ScratchOrigin = b.Row*scores.Pitch + b.Column - at
		a.chain.Evaluate(w, b)
	case a.mask != nil:
		p.Mask = w.FloatBlock(a.mask, b)
	}
	w.Vector.Exponentiate(p)

	for i := 0; i < len(states) && a.op.ZeroNaN; i++ {
		if math.IsNaN(float64(states[i].Total)) { // one NaN spoils the total, and so the whole row
			clear(scores.Row(i, b.Columns))
			states[i].Factor = 0
		}
	}
}

// firstState returns the state of a row before its first key. Its head of queries is counted over all entries.
func (a *attention) firstState(w *task.Worker, queryHead int) vector.SoftmaxState {
	state := vector.EmptySoftmax
	if sinks := task.Elements[float32](w, a.sinks); len(sinks) > 0 {
		sink := sinks[queryHead%len(sinks)]
		state.Peak = max(state.Peak, sink)
		state.Total = float32(math.Exp(float64(sink - state.Peak)))
	}
	return state
}

// normaliser returns what turns the weights of a query into probabilities, given their total and the keys that it sees.
func (a *attention) normaliser(total float32, seen keyRange) float32 {
	if seen.count() == 0 || a.op.ZeroNaN && (total == 0 || math.IsNaN(float64(total))) {
		return 0
	}
	return 1 / total
}

// scaleRows multiplies rows of sums of values, each by the Factor of its state.
func (a *attention) scaleRows(w *task.Worker, out, sums kernel.Matrix, states []vector.SoftmaxState) {
	r := &w.Rows
	r.Out, r.In[0], r.Rows, r.Columns = out, sums, len(states), a.width
	w.Vector.ScaleRows(r, states)
}

// stateFloats is the float32 in a vector.SoftmaxState.
const stateFloats = 3

// statesIn returns memory as so many states.
func statesIn(floats []float32, count int) []vector.SoftmaxState {
	return kernel.As[vector.SoftmaxState](floats[:count*stateFloats])
}
