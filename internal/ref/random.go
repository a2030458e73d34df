package ref

import (
	"math/rand/v2"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func random(op ops.Random, c *call) {
	infos, _ := op.Infer(c.infos)
	c.out[0] = ir.Zeros(tensor.Float32, infos[0].Shape...)
	source := rand.New(rand.NewPCG(op.Seed, pick(op.Seeded, 0, rand.Uint64())))
	out := ir.Elements[float32](c.out[0])
	for i := range out {
		if op.Normal {
			out[i] = float32(source.NormFloat64())
		} else {
			out[i] = source.Float32()
		}
	}
}
