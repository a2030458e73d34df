package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// mostImageLinks is far more than any real pipeline has. Each step copies the chain so far, which would be quadratic.
const mostImageLinks = 64

// fuseImageOps fuses an image op with the ones before it, whose result nothing else reads.
func (f fuser) fuseImageOps(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	after, ok := imageops.ChainOf(op)
	if !ok || len(in) != 1 || in[0].Node == nil || r.uses[in[0]] != 1 {
		return nil
	}
	before, ok := imageops.ChainOf(in[0].Node.Op)
	if !ok || len(before.Links)+len(after.Links) > mostImageLinks {
		return nil
	}

	out, _ := op.Infer(infos(in))
	joined := imageops.Chain{Links: slices.Concat(before.Links, after.Links)}
	if !f(&ir.Node{Name: r.Label, Op: joined, Inputs: in[0].Node.Inputs, Outputs: []*ir.Value{{Info: out[0]}}}) {
		return nil
	}
	return r.emit(joined, in[0].Node.Inputs...)
}
