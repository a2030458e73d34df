package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A tail is the chain of a fused node, taken apart. As far as it begins with a bias, a residual and a clamp, in that
// order, the kernel does it in registers. The rest is applied to each block of the output while that is in cache.
type tail struct {
	split    int         // the inputs of the head
	head     tensor.Type // of the head's own result, if that may be other than float32
	bias     []float32   // for the head to add to its own, or nil
	residual int         // among the inputs of the chain, or 0
	clamp    kernel.Epilogue
	rest     *formula // nil when nothing is left
	separate *formula // all but the bias, for operands that do not suit
	reads    []backend.Layout
}

// tailInfos describes the inputs of a fused node's chain.
func tailInfos(n *ir.Node) []ir.Info {
	fused, in := ir.Unfuse(n), n.Infos()
	head, _ := fused.Head.Infer(in[:fused.Split])
	return append(head[:1:1], in[fused.Split:]...)
}

// finishes reports whether a node's tail, if it has one, can be applied in place.
func finishes(n *ir.Node) bool {
	chain := ir.Unfuse(n).Tail
	return len(chain.Links) == 0 || n.Outputs[0].Type == tensor.Float32 && evaluates(chain, tailInfos(n))
}

// wholeTail returns a node's tail with nothing taken into the kernel of its head.
func wholeTail(n *ir.Node) *tail {
	fused, in := ir.Unfuse(n), tailInfos(n)
	t := &tail{split: fused.Split, head: in[0].Type, reads: chainReads(in[1:])}
	if len(fused.Tail.Links) > 0 {
		t.rest = compile(fused.Tail, in, 0)
		t.separate = t.rest
	}
	return t
}

// newTail takes a node's tail apart. A bias is looked for only if the head has packed so many columns of its own.
func newTail(n *ir.Node, columns int) *tail {
	fused, in := ir.Unfuse(n), tailInfos(n)
	t := &tail{split: fused.Split, reads: chainReads(in[1:])}
	links, done := fused.Tail.Links, 0
	// others returns the further arguments of the next link, if it is f and the only reader of the result so far. A
	// constant with a denormal number must stay out of the kernel, which would flush it.
	others := func(f ir.Func) []int {
		current := 0
		if done > 0 {
			current = len(in) + done - 1
		}
		if done == len(links) || links[done].Func != f ||
			slices.ContainsFunc(links[done+1:], func(l ir.Link) bool { return slices.Contains(l.Args, current) }) {
			return nil
		}
		args := slices.Clone(links[done].Args)
		if f != ir.Clamp && args[1] == current {
			slices.Reverse(args)
		}
		unsuited := func(a int) bool { return a == 0 || a >= len(in) || ir.HasDenormal(in[a].Const) }
		if args[0] != current || slices.ContainsFunc(args[1:], unsuited) {
			return nil
		}
		return args[1:]
	}
	if a := others(ir.Add); a != nil && in[a[0]].Const != nil && in[a[0]].Len() == columns && in[a[0]].Dim(-1) == columns {
		t.bias, done = slices.Clone(ir.Elements[float32](in[a[0]].Const)), done+1
	}
	if done < len(links) {
		t.separate = compile(fused.Tail, in, done)
	}
	if a := others(ir.Add); a != nil && !isScalar(in[a[0]]) {
		t.residual, done = a[0], done+1
	}
	for _, f := range []ir.Func{ir.Clamp, ir.Max, ir.Min} {
		if clamp, ok := clampOf(f, ir.Permuted(in, others(f))); ok {
			t.clamp, done = clamp, done+1
			break
		}
	}
	if done < len(links) {
		t.rest = compile(fused.Tail, in, done)
	}
	return t
}

func clampOf(f ir.Func, bounds []ir.Info) (kernel.Epilogue, bool) {
	var values []float32
	for _, v := range bounds {
		if !isNumber(v) {
			return kernel.Epilogue{}, false
		}
		values = append(values, ir.Elements[float32](v.Const)[0])
	}
	if values == nil {
		return kernel.Epilogue{}, false
	}
	e := kernel.Epilogue{Clamps: true, Low: values[0], High: values[len(values)-1]}
	switch f {
	case ir.Max:
		e.High = float32(math.Inf(1))
	case ir.Min:
		e.Low = float32(math.Inf(-1))
	}
	return e, true
}

// layouts returns the layouts for all the inputs of a fused node, given those for its head.
func (t *tail) layouts(head ...backend.Layout) []backend.Layout {
	return append(head[:t.split:t.split], t.reads...)
}

// A finish is a tail with the operands of one plan, as stacks of matrices.
type finish struct {
	expression
	clamp    kernel.Epilogue
	residual *backend.Operand
}

// A stacker turns a view with the shape of a head's output into the stack of matrices that the head works on.
type stacker func(ir.View) (ir.View, bool)

// bind returns the finish for an output, if all its operands can be stacked.
func (t *tail) bind(extra []backend.Operand, out backend.Operand, stack stacker) (finish, bool) {
	f := finish{expression: expression{formula: t.rest}, clamp: t.clamp}
	for _, o := range append([]backend.Operand{out}, extra...) {
		view, ok := stack(o.Broadcast(out.Shape))
		if !ok {
			return f, false
		}
		if last := len(view.Shape) - 1; view.Shape[last] == 1 {
			view.Strides = append(view.Strides[:last:last], 1)
		}
		f.in = append(f.in, o.With(view))
	}
	if f.out = f.in[0]; t.residual > 0 {
		f.residual = &f.in[t.residual]
	}
	contiguous := func(o *backend.Operand) bool { return o == nil || o.Strides[len(o.Strides)-1] == 1 }
	return f, contiguous(&f.out) && contiguous(f.residual)
}

// plan lets a head emit its steps, with the first of its stackers that suits. If none does, the head writes to a
// temporary and the tail follows as a step of its own.
func (t *tail) plan(
	e *engine, b backend.Builder, in []backend.Operand, out backend.Operand, shape ir.Shape,
	head func(f finish, stacker int), stackers ...stacker,
) {
	attempt := func(t *tail, extra []backend.Operand, out backend.Operand) bool {
		for i, stack := range stackers {
			if f, ok := t.bind(extra, out, stack); ok {
				head(f, i)
				return true
			}
		}
		return false
	}
	if slices.Equal(shape, out.Shape) && attempt(t, in[t.split:], out) {
		return
	}
	temporary := b.Temporary(cmp.Or(t.head, tensor.Float32), shape)
	if attempt(new(tail), nil, temporary); t.separate == nil {
		_ = e.Copy(b, out, temporary.With(temporary.Broadcast(out.Shape)))
		return
	}
	e.emitChain(b, t.separate, append([]backend.Operand{temporary}, in[t.split:]...), out)
}

// place returns where a block of the output is, and the part of the epilogue that adds the residual to it.
func (f *finish) place(w *worker, b block) (out, residual kernel.Matrix) {
	if f.residual != nil {
		residual = w.view(f.residual, b)
	}
	return w.view(&f.out, b), residual
}

// complete applies the rest of the tail to a block.
func (f *finish) complete(w *worker, b block) {
	if f.formula != nil {
		f.evaluate(w, b)
	}
}

// asMatrix stacks a view as one matrix with a row for each place along all axes but the last.
func asMatrix(v ir.View) (ir.View, bool) {
	last := len(v.Shape) - 1
	pitch, ok := v.Stride(0, last)
	v.Shape, v.Strides = ir.Shape{v.Shape[:last].Len(), v.Shape[last]}, []int{pitch, v.Strides[last]}
	return v, ok
}
