package elementwise

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/tensor"
)

// An Expression is a program with its operands: views of one shape, whose last two axes are rows and columns.
type Expression struct {
	Program *Program // may be nil, for nothing to do
	In      []backend.Operand
	Out     backend.Operand
}

// operandPlanes are those of the inputs, and then of the output.
type operandPlanes [mostOperands]task.Plane

// An interpreter is what one worker needs to evaluate an expression.
type interpreter struct {
	// The tiles in the registers. One that is not read in place has its memory in the worker's temporaries.
	registers   [mostRegisters]kernel.Bytes
	used        int           // how many of them have been set in this run
	planes, cut operandPlanes // as they are, and for evaluateLine
	tile        pointwise.Tile
}

var interpreters = task.NewLocal[interpreter]()

func (m *interpreter) Forget() {
	clear(m.registers[:m.used])
	m.used, m.tile.Operands = 0, pointwise.Operands{}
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
	case hasColumn && b.Columns >= leastLineColumns:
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
// norm has with its channels first. That number then fills one row of a register, and not all of them.
const leastLineColumns = 3 * tileColumns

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
	tileRows := x.Program.tileElements / min(b.Columns, tileColumns)
	for row := 0; row < b.Rows; row += tileRows {
		for column := 0; column < b.Columns; column += tileColumns {
			x.evaluateTile(w, m, planes, row, b.Column+column, min(tileRows, b.Rows-row), min(tileColumns, b.Columns-column))
		}
	}
}

func (x *Expression) evaluateTile(w *task.Worker, m *interpreter, planes *operandPlanes, row, column, rows, columns int) {
	tileOf := func(operand int) task.Plane {
		p := planes[operand]
		p.Offset = p.At(row, column)
		return p
	}
	code, t, to := x.Program.code, &m.tile, tileOf(len(x.In))
	last := len(code) - 1
	writesInPlace := to.Column == 1 && to.Row >= 0 && x.Out.Type == code[last].typ

	for i := range code {
		in := &code[i]
		if in.kind == holding {
			m.registers[i] = kernel.Bytes{Data: in.row}
			continue
		}

		t.Out = kernel.Bytes{Data: kernel.As[byte](w.Temporaries[in.slot*slotSize:][:slotSize]), Pitch: columns * in.size}
		t.Rows, t.Columns = rows, columns
		if i == last && writesInPlace {
			t.Out = kernel.Bytes{Data: w.Bytes(x.Out.Buffer)[to.Offset*in.size:], Pitch: to.Row * in.size}
		}
		if in.kind == loading {
			load(w, in, &x.In[in.operand], tileOf(in.operand), &t.Operands)
		} else {
			m.apply(w, in, i != last)
		}
		m.registers[i] = t.Out
	}

	if !writesInPlace {
		store(w, &x.Out, to, &code[last], m.registers[last], rows, columns)
	}
}

// apply computes an instruction into the interpreter's tile.
func (m *interpreter) apply(w *task.Worker, in *instruction, isIntermediate bool) {
	t := &m.tile
	if in.kind == mappingFloats {
		r := &w.Rows
		for i, a := range in.args {
			r.In[i] = m.registers[a].Floats()
		}
		r.Out, r.Rows, r.Columns = t.Out.Floats(), t.Rows, t.Columns
		w.Vector.Map(in.kernel, r)
		return
	}

	for i, a := range in.args {
		t.In[i] = m.registers[a]
	}
	if in.mayRepeat && isIntermediate && t.In[0].Pitch == 0 {
		t.Rows, t.Out.Pitch = 1, 0
	}
	c := &w.Conversion
	switch in.kind {
	case mapping:
		w.Pointwise.Map(in.function, t)
	case wideningHalves:
		c.Halves, c.Floats, c.Rows, c.Columns = t.In[0], t.Out.Floats(), t.Rows, t.Columns
		w.Vector.WidenHalves(c)
	case narrowingFloats:
		c.Halves, c.Floats, c.Rows, c.Columns = t.Out, t.In[0].Floats(), t.Rows, t.Columns
		w.Vector.NarrowFloats(c)
	default:
		w.CopyTile(t.Out.Data, planeOf(t.Out, in.size), t.In[0].Data, planeOf(t.In[0], in.size), in.size, t.Rows, t.Columns)
	}
}

func planeOf(register kernel.Bytes, size int) task.Plane { return task.RowMajor(register.Pitch / size) }

// load fills the output of a tile from an operand, or points it at the operand itself. Any float32 operand may be stored
// as halves, which a program finds from its type as it runs.
func load(w *task.Worker, in *instruction, operand *backend.Operand, from task.Plane, t *pointwise.Operands) {
	src, isHalved := w.Bytes(operand.Buffer), operand.Type == tensor.Float16 && in.typ == tensor.Float32
	if from.Column == 1 && from.Row >= 0 && !isHalved {
		t.Out = kernel.Bytes{Data: src[from.Offset*in.size:], Pitch: from.Row * in.size}
		return
	}

	if from.Row == 0 {
		t.Rows, t.Out.Pitch = 1, 0
	}
	if isHalved {
		w.WidenHalves(t.Out.Floats().Data, task.RowMajor(t.Columns), src, from, t.Rows, t.Columns)
		return
	}
	w.CopyTile(t.Out.Data, task.RowMajor(t.Columns), src, from, in.size, t.Rows, t.Columns)
}

// store writes the register of the last instruction to an output that it could not write itself.
func store(w *task.Worker, out *backend.Operand, to task.Plane, last *instruction, register kernel.Bytes, rows, columns int) {
	dst, from := w.Bytes(out.Buffer), planeOf(register, last.size)
	if out.Type == tensor.Float16 && last.typ == tensor.Float32 {
		w.NarrowFloats(dst, to, register.Floats().Data, from, rows, columns)
		return
	}
	w.CopyTile(dst, to, register.Data, from, last.size, rows, columns)
}
