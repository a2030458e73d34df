package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func overlapAdd(op ops.OverlapAdd, c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		overlapAddIn[float64](op, c)
	} else {
		overlapAddIn[int64](op, c)
	}
}

func overlapAddIn[T wide](op ops.OverlapAdd, c *call) {
	x, out := load[T](c.in[0]), pages.Make[T](c.out[0].Len())
	for i, at := range op.Places(c.infos[0].Shape, c.out[0].Shape()).All() {
		out[at] += x[i]
	}
	store(c.out[0], out)
}
