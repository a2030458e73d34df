package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// These keep a chain's temporaries inside L1 on a CPU, and its operands within any GPU's limit on arguments.
const (
	mostLinks    = 16
	mostOperands = 8  // in memory
	mostValues   = 16 // with the constants of one element
)

// A fuser says whether a device runs a node.
type fuser func(*ir.Node) bool

// An expression is a chain with the values that it reads, none of them twice in the list.
type expression struct {
	ir.Chain
	in []*ir.Value
}

// extend appends a chain that reads the given values, of which any that is inside stands for the result so far.
// While the list of values grows, link i is referred to as ^i.
func (e *expression) extend(c ir.Chain, in []*ir.Value, inside *ir.Value) {
	base := len(e.Links)
	for _, link := range c.Links {
		args := make([]int, len(link.Args))
		for i, a := range link.Args {
			switch {
			case a >= len(in):
				args[i] = ^(base + a - len(in))
			case in[a] == inside:
				args[i] = ^(base - 1)
			default:
				if !slices.Contains(e.in, in[a]) {
					e.in = append(e.in, in[a])
				}
				args[i] = slices.Index(e.in, in[a])
			}
		}
		e.Links = append(e.Links, ir.Link{Map: link.Map, Args: args})
	}
}

// after returns e with the chain that makes v put in front of it. The first value of the result is first, if given.
func (e expression) after(v *ir.Value, c ir.Chain, in []*ir.Value, first ...*ir.Value) expression {
	joined := expression{in: first}
	if joined.extend(c, in, nil); len(c.Links) == 0 {
		v = nil
	}
	joined.extend(e.Chain, e.in, v)
	for _, link := range joined.Links {
		for i, a := range link.Args {
			if a < 0 {
				link.Args[i] = len(joined.in) + ^a
			}
		}
	}
	return joined
}

func (e expression) reads(v *ir.Value) (count int) {
	for _, link := range e.Links {
		for _, a := range link.Args {
			if a < len(e.in) && e.in[a] == v {
				count++
			}
		}
	}
	return count
}

func (f fuser) fuse(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	chain, ok := ir.ChainOf(op)
	if !ok {
		return nil
	}
	inferred, _ := op.Infer(infos(in))
	out := &ir.Value{Info: inferred[0]}
	if !ir.IsFloat(out.Type) && out.Rank() <= 1 && out.Len() != ir.Unknown && out.Len() <= 2*ir.MaxRank {
		return nil // shape arithmetic, which the planner follows node by node
	}
	accepts := func(e expression, op ir.Op, in []*ir.Value) bool {
		operands := slices.DeleteFunc(slices.Clone(e.in), func(v *ir.Value) bool { return v.Const.Len() == 1 })
		return len(e.Links) <= mostLinks && len(operands) <= mostOperands && len(e.in) <= mostValues &&
			f(&ir.Node{Name: r.Label, Op: op, Inputs: in, Outputs: []*ir.Value{out}})
	}
	e := expression{chain, in}.after(nil, ir.Chain{}, nil)
	inner := func(v *ir.Value) bool {
		return v.Node != nil && r.uses[v] == e.reads(v) && !stretches(v.Info, out.Info)
	}
	for i := 0; i < len(e.in); i++ {
		if v := e.in[i]; inner(v) {
			if before, ok := ir.ChainOf(v.Node.Op); ok {
				if joined := e.after(v, before, v.Node.Inputs); accepts(joined, joined.Chain, joined.in) {
					e, i = joined, -1
				}
			}
		}
	}
	// The anchor with the shortest epilogue so far is tried first: a sum of two branches then follows a bare product.
	// A value that is only dequantised waits for its reader, which may then take it from memory in 8 bits.
	heads := slices.DeleteFunc(slices.Clone(e.in), func(v *ir.Value) bool {
		return !inner(v) || !isHead(v.Node) || is(op, ir.Dequantised)
	})
	slices.SortStableFunc(heads, func(a, b *ir.Value) int {
		return len(ir.AsFused(a.Node).Epilogue.Links) - len(ir.AsFused(b.Node).Epilogue.Links)
	})
	for _, v := range heads {
		fused := ir.AsFused(v.Node)
		product := v
		if len(fused.Epilogue.Links) > 0 {
			product = new(ir.Value)
		}
		tail := e.after(v, fused.Epilogue, append([]*ir.Value{product}, v.Node.Inputs[fused.AnchorInputs:]...), product)
		fused.Epilogue = tail.Chain
		if all := slices.Concat(v.Node.Inputs[:fused.AnchorInputs], tail.in[1:]); accepts(tail, fused, all) {
			r.Label = v.Node.Name
			return r.emit(fused, all...)
		}
	}
	if len(e.Links) == len(chain.Links) {
		return nil
	}
	return r.emit(e.Chain, e.in...)
}

func isHead(n *ir.Node) bool {
	head := ir.AsFused(n).Anchor
	switch head.(type) {
	case ops.Conv, ops.MatMul, ops.IntegerProduct, ops.BlockQuantisedMatMul:
		return true
	}
	return false
}

// stretches reports whether v looks to be broadcast on its way to out. Fusing would then repeat the work of making it.
func stretches(v, out ir.Info) bool {
	for axis := -1; axis >= -out.Rank() && !v.Unranked; axis-- {
		if (axis < -v.Rank() || v.Dim(axis) == 1) && out.Dim(axis) != 1 {
			return true
		}
	}
	return false
}
