package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func cumulative(op ops.Cumulative, c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		cumulativeIn[float64](op, c)
	} else {
		cumulativeIn[int64](op, c)
	}
}

func cumulativeIn[T wide](op ops.Cumulative, c *call) {
	combine, identity := commonFormula[T](ir.Add), T(0)
	if op.Product {
		combine, identity = commonFormula[T](ir.Mul), 1
	}
	alongAxis(c, int(ir.ToInt64(c.in[1])[0]), func(line []T) {
		total := identity
		for i := range line {
			at := pick(op.Reverse, len(line)-1-i, i)
			before := total
			total = combine(total, line[at], 0)
			line[at] = pick(op.Exclusive, before, total)
		}
	})
}

func logCumSumExp(op ops.LogCumSumExp, c *call) {
	alongAxis(c, op.Axis, func(line []float64) {
		total := math.Inf(-1)
		for i, v := range line {
			if v == total { // the difference of equal infinities would be NaN
				total += math.Ln2
			} else {
				total = max(total, v) + math.Log1p(math.Exp(-math.Abs(total-v)))
			}
			line[i] = total
		}
	})
}
