package cpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An integer is a prepared ir.Integer. What follows from constants alone is ready; the rest is left to steps.
type integer struct {
	*engine
	op      ir.Integer
	conv    *convolution // only for its shapes; nil for a matrix product
	tail    *tail
	coding  *coding
	centred bool // some zero point of the weights is not the middle of their type

	weights *integerWeights
	packed  *backend.Buffer
	factors map[*coding]*backend.Buffer
}

func finishesIntegers(n *ir.Node) bool {
	chain := ir.Unfuse(n).Tail
	return len(chain.Links) == 0 || evaluates(chain, tailInfos(n))
}

func (e *engine) integer(n *ir.Node) backend.Operator {
	fused := ir.Unfuse(n)
	q := &integer{engine: e, op: fused.Head.(ir.Integer), tail: wholeTail(n), coding: codingOf(n), centred: true}
	if q.coding != nil {
		q.tail.rest, q.tail.residual = nil, q.coding.residual
	}
	reads := []backend.Layout{backend.Rows, backend.Strided, ir.IntegerBias: backend.Dense}
	writes := backend.Rows
	if op, ok := q.op.Product.(ir.Conv); ok {
		q.conv, reads[ir.IntegerWeights], writes = &convolution{op: op}, backend.Dense, backend.Pitched
		if channels := n.Inputs[0].Dim(-1); channels <= 4 && channels != ir.Unknown {
			reads[ir.IntegerInput] = backend.Strided // planes are turned channels-last while they are staged
		}
	}
	var constants [ir.IntegerBias + 1]backend.Operand
	known := true
	for i, v := range n.Inputs[:fused.Split] {
		if v != nil && v.Const != nil {
			buffer := &backend.Buffer{Space: backend.InMemory, Memory: memory(v.Const.Bytes())}
			constants[i] = backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: buffer}
		}
		known = known && (i == ir.IntegerInput || v == nil || v.Const != nil)
	}
	weights, zeros := constants[ir.IntegerWeights], constants[ir.IntegerWeightsZero]
	if zeros.Buffer != nil {
		middle := flipUnless(zeros.Type == tensor.Int8)
		q.centred = slices.ContainsFunc(zeros.Buffer.Memory.(memory), func(zero byte) bool { return zero != middle })
	}
	if weights.Buffer != nil && zeros.Buffer != nil {
		if p := q.layOut(weights); p.isCompact() {
			q.weights, reads[ir.IntegerWeights] = p, backend.Absorbed
			q.packed = q.pack(atLoad{e}, p, constants[:])
		}
	}
	if known && q.weights != nil {
		q.factors = map[*coding]*backend.Buffer{}
		for _, c := range slices.Compact([]*coding{nil, q.coding}) {
			q.factors[c] = q.workOut(atLoad{e}, q.weights, q.packed, constants[:], c)
		}
		for i := ir.IntegerInputZero; i < len(reads); i++ {
			reads[i] = backend.Absorbed
		}
	}
	return backend.Operator{Reads: q.tail.layouts(reads...), Writes: writes, Plan: q.plan}
}

// A stepper is the part of a backend.Builder that work on weights needs, so that it can be done at load as well.
type stepper interface {
	Emit(kernel string, work any)
	Temporary(t tensor.Type, shape ir.Shape) backend.Operand
}

// atLoad runs each step at once, and its temporaries last.
type atLoad struct{ *engine }

func (l atLoad) Emit(_ string, work any) {
	s, w := work.(*step), &worker{state: &state{engine: l.engine}}
	for i := range s.tiles {
		s.tile(w, i)
	}
}

func (atLoad) Temporary(t tensor.Type, shape ir.Shape) backend.Operand {
	buffer := &backend.Buffer{Space: backend.InMemory, Memory: memory(aligned[byte](shape.Len() * ir.Width(t)))}
	return backend.Operand{View: ir.Dense(shape), Type: t, Buffer: buffer}
}

// layOut says how weights are packed. The row of an undilated window is one tap, so that few channels still fill
// whole steps.
func (q *integer) layOut(weights backend.Operand) *integerWeights {
	if q.conv == nil {
		from := rightMatrices(weights.View)
		return q.newIntegerWeights(kernel.Across, from, weights.Type, from.Shape[len(from.Shape)-2])
	}
	from, last, op := q.conv.matrices(weights.View), len(weights.Shape)-1, q.conv.op
	if q.conv.isDepthwise(weights.Shape) {
		return q.newIntegerWeights(kernel.Along, from, weights.Type, 1)
	}
	run := weights.Shape[last]
	if op.Groups == 1 && (op.Dilations == nil || op.Dilations[last-2] == 1) {
		run *= weights.Shape[last-1]
	}
	p := q.newIntegerWeights(kernel.Across, from, weights.Type, run)
	p.perMatrix = p.columns
	return p
}

func (q *integer) pack(b stepper, p *integerWeights, in []backend.Operand) *backend.Buffer {
	t := &integerPackTask{integerWeights: p, given: in[ir.IntegerWeights].Buffer, zeros: in[ir.IntegerWeightsZero]}
	t.packed = b.Temporary(tensor.Uint8, ir.Shape{p.length(q.set)}).Buffer
	t.tiles = q.tiles(float64(p.from.Shape.Len())*float64(4*q.set.Lanes), p.panels(q.set))
	b.Emit("pack", &step{task: t, tiles: t.tiles})
	return t.packed
}

func (q *integer) workOut(
	b stepper, p *integerWeights, packed *backend.Buffer, in []backend.Operand, c *coding,
) *backend.Buffer {
	t := &factorTask{integerWeights: p, packed: packed, coding: c, centred: q.centred}
	copy(t.parameters[ir.IntegerInputZero:], in[ir.IntegerInputZero:q.tail.split])
	t.out = b.Temporary(tensor.Int32, ir.Shape{p.factorsLength()}).Buffer
	b.Emit("factors", &step{task: t, tiles: 1})
	return t.out
}

func (q *integer) plan(b backend.Builder, in, out []backend.Operand) error {
	x, weights := in[ir.IntegerInput], in[ir.IntegerWeights]
	head, err := q.op.Product.Infer([]ir.Info{x.Info().As(tensor.Int32), weights.Info().As(tensor.Int32)})
	if err != nil {
		return err
	}
	t := &dotTask{integerWeights: q.weights, packed: q.packed}
	if t.packed == nil {
		t.integerWeights = q.layOut(weights)
		t.packed = q.pack(b, t.integerWeights, in)
	}
	t.centred = q.centred && t.kind == kernel.Across
	begin := func(f finish) {
		if t.finish = f; f.formula == nil && ir.IsOctet(f.out.Type) {
			t.coding, t.result = q.coding, q.coding.result
		} else if q.tail.head == tensor.Float32 {
			t.result = kernel.Reals
		}
		if t.factors = q.factors[t.coding]; t.factors == nil {
			t.factors = q.workOut(b, t.integerWeights, t.packed, in, t.coding)
		}
	}
	if q.conv != nil {
		slides, _ := q.conv.op.Slides(x.Shape.Spatial(), weights.Shape.Spatial())
		name, stack := "integer conv", q.conv.byGroup
		if t.kind == kernel.Along {
			name, stack = "integer depthwise", asMatrix
		}
		q.tail.plan(q.engine, b, in, out[0], head[0].Shape, func(f finish, _ int) {
			begin(f)
			t.slide(q.stage(b, t, x, slides), slides)
			q.emitDot(b, name, t)
		}, stack)
		return nil
	}
	q.tail.plan(q.engine, b, in, out[0], head[0].Shape, func(f finish, stacker int) {
		begin(f)
		x := q.stage(b, t, x, nil)
		t.stack, t.lines = leftRows(x.View, weights.View, head[0].Shape, stacker)
		t.in, t.element, t.offsets = x.Buffer, ir.Width(x.Type), []int{0}
		if t.which = ir.Dense(t.from.Shape[:len(t.from.Shape)-2]); len(t.stack.Shape) > 0 {
			t.which = t.which.Broadcast(t.stack.Shape)
		}
		q.emitDot(b, "integer gemm", t)
	}, productStackers(x.View, weights.View)...)
	return nil
}

// integerPool finds the largest bytes with the kernels of a depthwise convolution.
func (e *engine) integerPool(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Pool)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		slides, _ := op.Slides(x.Shape.Spatial(), nil)
		channels := x.Shape[len(x.Shape)-1]
		t := &dotTask{result: kernel.Codes, coding: &coding{Coding: kernel.Coding{High: 255, Signed: x.Type == tensor.Int8}}}
		t.integerWeights = e.newIntegerWeights(kernel.Greatest, ir.Dense(ir.Shape{0, channels}), x.Type, 1)
		t.depth = 0
		factors := make([]int32, t.factorsLength())
		fill(t.integerWeights.factors(factors, 0, 0).scale[:channels], 1)
		t.factors = b.Constant(tensor.Of(factors, len(factors))).Buffer
		t.finish, _ = new(tail).bind(nil, out[0], asMatrix)
		t.slide(e.stage(b, t, x, slides), slides)
		e.emitDot(b, "integer pool", t)
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Rows}, Writes: backend.Pitched, Plan: plan}
}
