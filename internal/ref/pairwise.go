package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func squaredDistances(c *call) {
	a, b := load[float64](c.in[0]), load[float64](c.in[1])
	columns, depth := c.infos[1].Dim(0), c.infos[1].Dim(1)
	out := pages.Make[float64](c.out[0].Len())
	for i := 0; i < len(out) && c.ctx.Err() == nil; i++ {
		for k := range depth {
			difference := a[i/columns*depth+k] - b[i%columns*depth+k]
			out[i] += difference * difference
		}
	}
	store(c.out[0], out)
}

func pairwiseCoupling(op ops.PairwiseCoupling, c *call) {
	in, out := ir.Elements[float32](c.in[0]), ir.Elements[float32](c.out[0])
	scratch := pages.Make[float64](CouplingScratch(op.Classes))
	for row := 0; row < c.infos[0].Dim(0) && c.ctx.Err() == nil; row++ {
		Couple(out[row*op.Classes:][:op.Classes], in[row*c.infos[0].Dim(1):], scratch)
	}
}

// CouplingScratch returns the elements of scratch that Couple needs.
func CouplingScratch(classes int) int { return classes * (classes + 2) }

// Couple is ops.PairwiseCoupling for one row. It minimises pᵀQp over the p that sum to 1, a coordinate at a time. At the
// minimum, every element of Qp is pᵀQp.
func Couple(out, pairs []float32, scratch []float64) {
	// These two are LIBSVM's. The second is divided by the number of classes.
	const mostSweeps, tolerance = 100, 0.005

	k := len(out)
	clear(scratch[:CouplingScratch(k)])
	p, qp, q := scratch[:k], scratch[k:2*k], scratch[2*k:]
	for i := range k {
		p[i] = 1 / float64(k)
		for j := i + 1; j < k; j++ {
			wins := float64(pairs[0])
			losses := 1 - wins
			pairs = pairs[1:]
			q[i*k+i] += losses * losses
			q[j*k+j] += wins * wins
			q[i*k+j], q[j*k+i] = -wins*losses, -wins*losses
		}
	}

	for range mostSweeps {
		for i := range k {
			qp[i] = dot(q[i*k:][:k], p)
		}
		objective, worst := dot(qp, p), 0.0
		for _, v := range qp {
			worst = max(worst, math.Abs(v-objective))
		}
		if worst < tolerance/float64(k) {
			break
		}

		for i := range k {
			step := (objective - qp[i]) / q[i*k+i]
			shrink := 1 / (1 + step) // which makes p sum to 1 again
			objective = (objective + step*(2*qp[i]+step*q[i*k+i])) * shrink * shrink
			p[i] += step
			for j := range k {
				p[j] *= shrink
				qp[j] = (qp[j] + step*q[i*k+j]) * shrink
			}
		}
	}

	for i, v := range p {
		out[i] = float32(v)
	}
}
