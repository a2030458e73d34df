package algebra

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A determinantTask factorises each matrix in the scratch, in float64.
type determinantTask[T float32 | float64] struct {
	x, out backend.Operand
	tiles  int
}

// Determinant prepares an ops.Determinant of float32 or float64.
func Determinant(e *task.Engine, _ *ir.Node) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		side := in[0].Shape.Dim(-1)
		operations := ops.Determinant{}.Flops(backend.Infos(in), nil) + 4*float64(in[0].Shape.Len())
		tiles := e.CountTiles(operations*float64(e.Vector.Lanes), out[0].Shape.Len())
		step := &task.Step{Task: &determinantTask[float64]{in[0], out[0], tiles}, Tiles: tiles, Scratch: 2 * side * side, Scalar: true}
		if in[0].Type == tensor.Float32 {
			step.Task = &determinantTask[float32]{in[0], out[0], tiles}
		}
		b.Emit("determinant", step)
		return nil
	}}
}

func (t *determinantTask[T]) Tile(w *task.Worker, tile int) {
	x, out, side := task.Elements[T](w, t.x), task.Elements[T](w, t.out), t.x.Shape.Dim(-1)
	m := kernel.As[float64](w.Scratch)[:side*side]
	for i, end := task.Span(len(out), t.tiles, tile); i < end; i++ {
		for j, v := range x[i*len(m):][:len(m)] {
			m[j] = float64(v)
		}
		out[i] = T(eliminate(w, m, side))
	}
}

// longSide is that of a matrix whose elimination looks at the context.
const longSide = 64

// eliminate returns the determinant of a matrix, by Gaussian elimination with partial pivoting.
func eliminate(w *task.Worker, m []float64, side int) float64 {
	product := 1.0
	for k := 0; k < side && product != 0; k++ {
		if side >= longSide && w.Cancelled() {
			break
		}
		diagonal := k*side + k
		best, largest := diagonal, math.Abs(m[diagonal])
		for at := diagonal + side; at < len(m); at += side {
			if size := math.Abs(m[at]); size > largest {
				best, largest = at, size
			}
		}

		pivots := m[diagonal:][:side-k]
		if best != diagonal {
			for j, v := range m[best:][:len(pivots)] {
				m[best+j], pivots[j] = pivots[j], v
			}
			product = -product
		}
		product *= pivots[0]

		for at := diagonal + side; at < len(m); at += side {
			row := m[at:][:len(pivots)]
			factor := row[0] / pivots[0]
			for j := 1; j < len(row); j++ {
				row[j] -= factor * pivots[j]
			}
		}
	}
	return product
}
