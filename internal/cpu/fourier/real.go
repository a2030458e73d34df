package fourier

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// A real signal of length n = 2h is packed: each pair of its numbers is taken as a complex one. If those have the spectrum Z, of
// period h, the signal's is
//
//	X[k] = b̄ + w·(Z[k] − b̄), where b = Z[h − k] and w = (1 − i·exp(−2πi·k/n))/2
//
// The same formula with the conjugate of w gives Z from X. The method is from Cooley, Lewis and Welch, "The fast Fourier
// transform algorithm: programming considerations in the calculation of sine, cosine and Laplace transforms", 1970.
//
// Two signals never share a complex transform, since each would get the other's rounding errors and NaNs.

// leastPackedInverse is the length below which packing an inverse saves little, and rounds sums that are otherwise exact.
const leastPackedInverse = 32

// stateRealInverse completes the problem of an inverse from half of a spectrum.
func (p *planner[T]) stateRealInverse() {
	given, parts := elementsOf(p.in), partsOf(p.in)
	p.isPacked = p.length%2 == 0 && p.length >= leastPackedInverse && parts == 2 && given == p.length/2+1
	if p.isPacked {
		return
	}

	// The other half is the conjugate, so the signal is the real part of the inverse of this half with its elements doubled,
	// except those that are their own mirror images.
	weights := pages.Make[T](given * parts)
	for i := range weights {
		weights[i] = 2
		if k := i / parts; k == 0 || 2*k == p.length {
			weights[i] = 1
		}
	}
	p.window = backend.Operand{View: ir.Dense(ir.Shape{given, parts}), Type: p.in.Type, Buffer: p.constant(weights)}
}

// untanglingFactors returns the w for each element that is made.
func (p *planner[T]) untanglingFactors() *backend.Buffer {
	count, turn := elementsOf(p.out), -0.5i
	if p.inverse {
		count, turn = p.length/2, 0.5i
	}
	roots := newRoots(p.length, p.inverse)
	return p.table(count, func(k int) complex128 { return 0.5 + turn*roots.at(k) })
}

// unpackSpectrum returns the operation that makes X from Z.
func (p *planner[T]) unpackSpectrum() operation[T] {
	half, table := p.length/2, p.untanglingFactors()
	return func(x *panel[T]) {
		factors := x.memory(table)
		copy(x.elements(half, half+1), x.data)
		x.Untangle(x.spare, x.data, x.data, factors[:2*(half+1)])
		if upper := factors[2*(half+1):]; len(upper) > 0 {
			x.Untangle(x.spare[2*x.Lanes*(half+1):], x.elements(1, half), x.elements(1, half), upper)
		}
		x.swap()
	}
}

// packSpectrum returns the operation that makes Z from X. It ignores the imaginary parts that a real signal cannot have.
func (p *planner[T]) packSpectrum() operation[T] {
	half, table := p.length/2, p.untanglingFactors()
	return func(x *panel[T]) {
		clear(x.elements(0, 1)[x.Lanes:])
		clear(x.elements(half, half+1)[x.Lanes:])
		x.Untangle(x.spare, x.data, x.elements(1, half+1), x.memory(table))
		x.swap()
	}
}

// An untangleTask does the same along contiguous lines.
type untangleTask[T vector.Real] struct {
	task.Grid // whose columns are the elements from 1 up to h
	from, to  lines
	factors   *backend.Buffer
	inverse   bool
}

// untangleRun is the most elements in a block. That is enough for several to share among threads, and keeps each above a vector.
const untangleRun = 4 << 10

func (p *planner[T]) emitUntangle(to, from lines) {
	t := &untangleTask[T]{from: from, to: to, factors: p.untanglingFactors(), inverse: p.inverse}
	inner := p.length/2 - 1
	t.Matrices, t.Rows, t.Columns = from.starts.Shape.Len(), task.Whole(1, 1), task.SplitBy(inner, 1, untangleRun)
	t.Tiles = p.engine.CountTiles(moveCost*float64(t.Matrices)*float64(to.numbers), t.CountBlocks())
	isScalar := !p.kernels.HasAssembly() || inner < p.kernels.Lanes
	p.builder.Emit("fft untangle", &task.Step{Task: t, Tiles: t.Tiles, Scalar: isScalar})
}

// Tile implements task.Task.
func (t *untangleTask[T]) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	x, rank := panelOf[T](w), len(t.from.starts.Shape)
	factors, n := x.memory(t.factors), 2*(t.Columns.Length+1)

	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		in := x.memory(t.from.buffer)[t.from.starts.OffsetOf(b.Matrix, rank):]
		out := x.memory(t.to.buffer)[t.to.starts.OffsetOf(b.Matrix, rank):]

		first, size := 2*(1+b.Column), 2*b.Columns
		for period := 0; period+n <= t.to.numbers; period += n {
			x.UntangleLine(out[period+first:], in[first:], in[n-first-size+2:], factors[period+first:][:size])
		}

		switch {
		case b.Column > 0:
		case t.inverse:
			out[0], out[1] = (in[0]+in[n])/2, (in[0]-in[n])/2
		default:
			out[0], out[1], out[n], out[n+1] = in[0]+in[1], 0, in[0]-in[1], 0
		}
	}
}
