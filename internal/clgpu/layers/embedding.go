package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// lowerEmbedding lowers a look-up in a block-quantised table, which it shares with any product of the same weights.
func lowerEmbedding(d *clruntime.Device, op ops.BlockQuantisedGather, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	table := n.Infos()[1:]
	if err := checkBlockWeights(d, op.Table, table); err != nil {
		return nil, err
	}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		w, err := packBlockWeights(e, op.Table, table, wide)
		plan := func(b backend.Builder, in, out []backend.Operand) error {
			indices, y := in[0], out[0]
			e.ChooseStorage(y, false)
			s := w.describe(kernels.Spec{Kernel: "gather_block_quantised"}, &e.Family)
			l := e.NewGridLaunch(s.WithOperand('Y', clruntime.StorageType(y)), w.op.Depth, indices.Shape.Len(), 1)
			l.Ints(w.columns, indices.Type.Bits()/32)
			l.Operand(indices)
			w.addArguments(l)
			l.Operand(y)
			b.Emit("gather_quantised", l)
			return nil
		}
		reads := []backend.Layout{backend.Dense, backend.Prepacked, backend.Prepacked, backend.Prepacked}
		return backend.Operator{InputLayouts: reads, Plan: plan}, err
	}, nil
}
