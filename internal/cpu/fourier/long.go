package fourier

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
)

// The four-step FFT takes a line as a row-major matrix. It transforms the columns, multiplies by twiddle factors, and transforms
// the rows; the result is the transpose (Bailey, "FFTs in external or hierarchical memory", 1990). One line thus fills the lanes
// and can be shared among threads, and each panel stays in cache.

// planLong emits the steps of that method.
func (p *planner[T]) planLong(m method) error {
	in := p.in
	if !hasContiguousLines(in) {
		in = p.builder.ToLayout(in, backend.Dense)
	}
	if p.window.Buffer != nil {
		var err error
		if in, err = p.emitWindow(in); err != nil {
			return err
		}
	}

	layout, transform := backend.Strided, p.emitFourStep
	if !hasContiguousLines(p.out) {
		layout = backend.Dense
	}
	if m.isBluestein {
		transform = p.emitLongBluestein
	}

	return p.engine.WriteAs(p.builder, p.out, layout, func(out backend.Operand) error {
		from, to := contiguous(in), contiguous(out)
		switch {
		case !p.isPacked:
			transform(to, from, m)
		case p.inverse:
			packed := p.temporaryLines(p.length)
			p.emitUntangle(packed, from)
			transform(to.asPairs(), packed, m)
		default:
			packed := p.temporaryLines(p.length)
			transform(packed, from.asPairs(), m)
			p.emitUntangle(to, packed)
		}
		return nil
	})
}

// emitWindow returns the product of the input and the window.
func (p *planner[T]) emitWindow(in backend.Operand) (backend.Operand, error) {
	product := p.builder.Temporary(in.Type, in.Shape)
	value := func(o backend.Operand) *ir.Value { return &ir.Value{Info: ir.Info{Type: o.Type, Shape: o.Shape}} }
	n := &ir.Node{Op: ir.Map{Func: ir.Mul}, Inputs: []*ir.Value{value(in), value(p.window)}, Outputs: []*ir.Value{value(product)}}

	operands := []backend.Operand{p.builder.ToLayout(in, backend.InnerContiguous), p.window.With(p.window.View)}
	return product, elementwise.Prepare(p.engine, n).Plan(p.builder, operands, []backend.Operand{product})
}

// lines are contiguous, and each has so many real numbers.
type lines struct {
	buffer  *backend.Buffer
	starts  ir.View
	numbers int
	parts   int // of an element
}

func contiguous(o backend.Operand) lines {
	return lines{buffer: o.Buffer, starts: linesOf(o), numbers: elementsOf(o) * partsOf(o), parts: partsOf(o)}
}

// temporaryLines returns as many complex lines as the problem has, of so many real numbers.
func (p *planner[T]) temporaryLines(numbers int) lines {
	return contiguous(p.builder.Temporary(p.in.Type, slices.Concat(linesOf(p.in).Shape, ir.Shape{numbers / 2, 2})))
}

// asPairs takes real lines as complex ones.
func (l lines) asPairs() lines {
	l.parts = 2
	return l
}

// divided returns the starts of so many shorter lines in each, a stride apart.
func (l lines) divided(count, stride int) ir.View {
	return ir.View{
		Shape: append(slices.Clip(l.starts.Shape), count), Strides: append(slices.Clip(l.starts.Strides), stride),
		Offset: l.starts.Offset,
	}
}

// columns takes each line as a matrix with so many columns, and returns those. Its last row may be short.
func (l lines) columns(count int) side {
	step := count * l.parts
	return side{
		buffer: l.buffer, starts: l.divided(count, l.parts), count: task.CeilDiv(l.numbers, step), parts: l.parts,
		rowStep: 2 / l.parts, isAcross: true, step: step, limit: l.numbers,
	}
}

// A fourStep is the matrices between the sweeps, one for each line. They are stored transposed, as the result is.
type fourStep[T vector.Real] struct {
	rows, columns     int
	byRows, byColumns side
}

// newFourStep keeps the matrices in the given lines, or if those have no buffer in a temporary.
func (p *planner[T]) newFourStep(m method, matrices lines) *fourStep[T] {
	f := &fourStep[T]{rows: m.size / m.columns, columns: m.columns}
	pitch, isPadded := 2*f.rows, matrices.buffer == nil
	if isPadded {
		pitch = task.Skewed(2 * task.RoundUp(f.rows, p.kernels.Lanes))
		matrices = p.temporaryLines(f.columns * pitch)
	}

	f.byColumns = side{buffer: matrices.buffer, starts: matrices.divided(f.columns, pitch), count: f.rows, parts: 2, rowStep: 1}
	f.byRows = matrices.columns(f.rows)
	f.byRows.count, f.byRows.step, f.byRows.isPadded = f.columns, pitch, isPadded
	return f
}

// mostTwiddleBytes is the largest table of twiddle factors that is faster to read than to make of two smaller ones.
const mostTwiddleBytes = 256 << 10

// twiddling returns the operation that multiplies a panel of rows by their twiddle factors.
func (p *planner[T]) twiddling(f *fourStep[T], inverse bool) operation[T] {
	roots, lanes := newRoots(f.rows*f.columns, inverse), p.kernels.Lanes
	factor := func(row, column int) complex128 { return roots.at(row * column) }
	if 2*f.rows*f.columns*ir.ElementSize(p.in.Type) <= mostTwiddleBytes {
		return p.timesLanes(f.rows, f.columns, factor)
	}

	// The factor of a row is that of its lane times that of the panel's first row.
	ofLanes := p.laneTable(min(lanes, f.rows), f.columns, factor)
	ofPanels := p.table(task.CeilDiv(f.rows, lanes)*f.columns, func(i int) complex128 {
		return factor(i/f.columns*lanes, i%f.columns)
	})
	size := 2 * f.columns
	return func(x *panel[T]) {
		x.MultiplyLanes(x.data, x.memory(ofLanes))
		x.Multiply(x.data, x.memory(ofPanels)[x.number*size:][:size])
	}
}

// downColumns returns a sweep whose lines are the columns.
func (f *fourStep[T]) downColumns(to, from side, operations ...operation[T]) *sweep[T] {
	return &sweep[T]{
		from: from, to: to, operations: operations, elements: f.rows, runLength: f.columns, size: f.rows, transforms: 1,
	}
}

// alongRows returns a sweep that reads the rows.
func (f *fourStep[T]) alongRows(to side, operations ...operation[T]) *sweep[T] {
	return &sweep[T]{
		from: f.byRows, to: to, operations: operations, elements: f.columns, runLength: f.rows, size: f.columns, transforms: 1,
	}
}

// finishing has the last sweep of an inverse divide by the length.
func (p *planner[T]) finishing(s *sweep[T]) *sweep[T] {
	if p.inverse {
		s.operations = append(s.operations, p.scale(s.to.count))
	}
	return s
}

// leastInPlace is the bytes of a result from which the matrices are kept in its place. Below that, a temporary stays in L2, and
// its padding spares the last panel of each matrix a copy.
const leastInPlace = 128 << 10

func (p *planner[T]) emitFourStep(to, from lines, m method) {
	var matrices lines
	isWhole := to.parts == 2 && to.numbers == 2*m.size
	if isWhole && to.starts.Shape.Len()*to.numbers >= leastInPlace/ir.ElementSize(p.in.Type) {
		matrices = to
	}

	f := p.newFourStep(m, matrices)
	p.emit("fft columns", f.downColumns(f.byColumns, from.columns(f.columns), mixedRadix[T](f.rows, p.inverse)))
	last := f.alongRows(to.columns(f.rows), p.twiddling(f, p.inverse), mixedRadix[T](f.columns, p.inverse))
	p.emit("fft rows", p.finishing(last))
}
