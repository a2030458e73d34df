package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// determinant is Gaussian elimination with partial pivoting.
func determinant(c *call) {
	x, n := ir.ToFloat64(c.in[0]), c.infos[0].Dim(-1)
	out := pages.Make[float64](c.out[0].Len())
	for i := range out {
		rows := make([][]float64, n)
		for r := range rows {
			rows[r] = x[(i*n+r)*n:][:n]
		}

		out[i] = 1
		for k := 0; k < n && out[i] != 0 && c.ctx.Err() == nil; k++ {
			for r := k + 1; r < n; r++ {
				if math.Abs(rows[r][k]) > math.Abs(rows[k][k]) {
					rows[r], rows[k] = rows[k], rows[r]
					out[i] = -out[i]
				}
			}
			out[i] *= rows[k][k]
			for _, row := range rows[k+1:] {
				factor := row[k] / rows[k][k]
				for j := k; j < n; j++ {
					row[j] -= factor * rows[k][j]
				}
			}
		}
	}
	store(c.out[0], out)
}
