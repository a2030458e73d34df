package elementwise

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/tensor"
)

// An Expression is a program with its operands: views of one shape, whose last two axes are rows and columns.
type Expression struct {
	Program *Program // may be nil, for nothing to do
	In      []backend.Operand
	Out     backend.Operand
}

// Temporaries returns task.Step.Temporaries for a step that evaluates the expression.
func (x *Expression) Temporaries() int {
	if x.Program == nil {
		return 0
	}
	return x.Program.slots * slotSize
}

// Evaluate computes a block of the output.
func (x *Expression) Evaluate(w *task.Worker, b task.Block) {
	if x.Program == nil {
		return
	}
	m := interpreters.Of(w)
	m.used = max(m.used, len(x.Program.code))
	for _, i := range x.Program.held {
		m.registers[i] = register{Bytes: kernel.Bytes{Data: x.Program.code[i].row}, isUniform: true}
	}

	planes, contiguous, hasColumn := m.planes[:len(x.In)+1], true, false
	for i := range planes {
		o := &x.Out
		if i < len(x.In) {
			o = &x.In[i]
		}
		p := task.PlaneOf(&o.View, b)
		p.Offset -= w.OriginOf(o)
		planes[i] = p
		contiguous = contiguous && (b.Rows == 1 || p.Row == b.Columns*p.Column)
		hasColumn = hasColumn || p.Column == 0 && p.Row != 0
	}

	switch {
	case contiguous:
		x.evaluateLine(w, m, b.Rows*b.Columns)
	case hasColumn && b.Columns > x.Program.widestTile && b.Columns >= leastLineColumns:
		for range b.Rows {
			x.evaluateLine(w, m, b.Columns)
			for i := range planes {
				planes[i].Offset += planes[i].Row
			}
		}
	default:
		x.evaluateTiles(w, m, &m.planes, task.Block{Rows: b.Rows, Columns: b.Columns})
	}
}

// leastLineColumns is the length from which rows are taken one by one if an operand has a single number for each, as a batch
// norm has with its channels first. That number then fills at most one row of a register, and not all of them.
const leastLineColumns = 3 * tileColumns

// tilesInOnePass are taken at once if no register has to hold them. They are few, since Go goes over them all again when a
// kernel's guard fails.
const tilesInOnePass = 8

// needsNoRegisters reports whether one kernel can compute the result in place, with at most one row of each operand copied.
func (x *Expression) needsNoRegisters(planes *operandPlanes) bool {
	p := x.Program
	last := &p.code[len(p.code)-1]
	if !p.isOnePass || !x.writesInPlace(planes[len(x.In)]) {
		return false
	}

	asRows, asScalars := true, last.takesScalars()
	for i, a := range last.args {
		in := &p.code[a]
		if in.kind == holding {
			continue
		}
		from, operand := planes[in.operand], &x.In[in.operand]
		needsOneRow := from.Row == 0 || readsInPlace(in, operand, from)
		asRows = asRows && needsOneRow
		asScalars = asScalars && (i == 0 && needsOneRow || i > 0 && readsAsColumn(in, operand, from))
	}
	return asRows || asScalars
}

func (x *Expression) writesInPlace(to task.Plane) bool {
	code := x.Program.code
	return to.Column == 1 && to.Row >= 0 && x.Out.Type == code[len(code)-1].typ
}

// isHalved reports whether a float32 operand is stored as halves. Any may be, which a program finds as it runs.
func isHalved(in *instruction, operand *backend.Operand) bool {
	return operand.Type == tensor.Float16 && in.typ == tensor.Float32
}

func readsInPlace(in *instruction, operand *backend.Operand, from task.Plane) bool {
	return from.Column == 1 && from.Row >= 0 && !isHalved(in, operand)
}

// readsAsColumn reports whether an operand has one float32 for each row.
func readsAsColumn(in *instruction, operand *backend.Operand, from task.Plane) bool {
	return from.Column == 0 && from.Row >= 0 && operand.Type == tensor.Float32 && in.typ == tensor.Float32
}

// evaluateLine computes the first row of the interpreter's planes. It cuts that into rows of the length that suits the kernels.
func (x *Expression) evaluateLine(w *task.Worker, m *interpreter, length int) {
	for i, p := range m.planes[:len(x.In)+1] {
		m.cut[i] = task.Plane{Offset: p.Offset, Row: tileColumns * p.Column, Column: p.Column}
	}
	rest := length % tileColumns
	x.evaluateTiles(w, m, &m.cut, task.Block{Rows: length / tileColumns, Columns: tileColumns})
	x.evaluateTiles(w, m, &m.cut, task.Block{Rows: 1, Column: length - rest, Columns: rest})
}

// evaluateTiles computes a block of some planes. It finishes a few rows before it starts the next, which is the
// order that hardware prefetchers follow.
func (x *Expression) evaluateTiles(w *task.Worker, m *interpreter, planes *operandPlanes, b task.Block) {
	if b.Columns == 0 {
		return
	}
	width := b.Columns
	if width > x.Program.widestTile {
		const unit = 64 // the longest block of a kernel
		width = task.RoundUp(task.CeilDiv(width, task.CeilDiv(width, x.Program.widestTile)), unit)
	}

	height := x.Program.tileElements / width
	if b.Rows > height && x.needsNoRegisters(planes) {
		height *= tilesInOnePass
	}
	for row := 0; row < b.Rows; row += height {
		for column := 0; column < b.Columns; column += width {
			x.evaluateTile(w, m, planes, row, b.Column+column, min(height, b.Rows-row), min(width, b.Columns-column))
		}
	}
}
