package ref

import "github.com/anylane/anylane/internal/ir"

func cumulate(op ir.Cumulate, c *call) {
	pick(ir.IsFloat(c.in[0].Type()), cumulateIn[float64], cumulateIn[int64])(op, c)
}

func cumulateIn[T wide](op ir.Cumulate, c *call) {
	combine := shared[T](pick(op.Product, ir.Mul, ir.Add))
	alongAxis(c, int(ir.Integers(c.in[1])[0]), func(line []T) {
		total := truth[T](op.Product)
		for i := range line {
			at, before := pick(op.Reverse, len(line)-1-i, i), total
			total = combine(total, line[at], 0)
			line[at] = pick(op.Exclusive, before, total)
		}
	})
}
