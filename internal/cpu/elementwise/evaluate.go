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

// An interpreter is what one worker needs to evaluate an expression.
type interpreter struct {
	// The tiles in the registers. One that is not read in place has its memory in the worker's temporaries.
	registers [mostRegisters]kernel.Bytes
	used      int                      // how many of them have been set in this run
	planes    [mostOperands]task.Plane // of the operands, then the output
	tile      pointwise.Tile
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

	planes, contiguous := m.planes[:len(x.In)+1], true
	for i := range planes {
		o := &x.Out
		if i < len(x.In) {
			o = &x.In[i]
		}
		p := task.PlaneOf(&o.View, b)
		p.Offset -= w.OriginOf(o)
		planes[i] = p
		contiguous = contiguous && (b.Rows == 1 || p.Row == b.Columns*p.Column)
	}

	// Rows that follow each other in every operand are cut afresh, into rows of the length that suits the kernels.
	if contiguous {
		for i := range planes {
			planes[i].Row = tileColumns * planes[i].Column
		}
		size := b.Rows * b.Columns
		x.evaluateTiles(w, m, task.Block{Rows: size / tileColumns, Columns: tileColumns})
		x.evaluateTiles(w, m, task.Block{Rows: 1, Column: size - size%tileColumns, Columns: size % tileColumns})
		return
	}
	x.evaluateTiles(w, m, task.Block{Rows: b.Rows, Columns: b.Columns})
}

// evaluateTiles computes a block of the interpreter's planes. It finishes a few rows before it starts the next, which is the
// order that hardware prefetchers follow.
func (x *Expression) evaluateTiles(w *task.Worker, m *interpreter, b task.Block) {
	if b.Columns == 0 {
		return
	}
	tileRows := x.Program.tileElements / min(b.Columns, tileColumns)
	for row := 0; row < b.Rows; row += tileRows {
		for column := 0; column < b.Columns; column += tileColumns {
			x.evaluateTile(w, m, row, b.Column+column, min(tileRows, b.Rows-row), min(tileColumns, b.Columns-column))
		}
	}
}

func (x *Expression) evaluateTile(w *task.Worker, m *interpreter, row, column, rows, columns int) {
	tileOf := func(operand int) task.Plane {
		p := m.planes[operand]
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
		copyTile(w, t.Out.Data, planeOf(t.Out, in.size), t.In[0].Data, planeOf(t.In[0], in.size), in.size, t.Rows, t.Columns)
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
	copyTile(w, t.Out.Data, task.RowMajor(t.Columns), src, from, in.size, t.Rows, t.Columns)
}

// store writes the register of the last instruction to an output that it could not write itself.
func store(w *task.Worker, out *backend.Operand, to task.Plane, last *instruction, register kernel.Bytes, rows, columns int) {
	dst, from := w.Bytes(out.Buffer), planeOf(register, last.size)
	if out.Type == tensor.Float16 && last.typ == tensor.Float32 {
		w.NarrowFloats(dst, to, register.Floats().Data, from, rows, columns)
		return
	}
	copyTile(w, dst, to, register.Data, from, last.size, rows, columns)
}

func copyTile(w *task.Worker, dst []byte, to task.Plane, src []byte, from task.Plane, size, rows, columns int) {
	switch size {
	case 1:
		task.CopyPlane(dst, to, src, from, rows, columns)
	case 2:
		task.CopyPlane(kernel.As[uint16](dst), to, kernel.As[uint16](src), from, rows, columns)
	case 4:
		w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, rows, columns)
	default:
		task.CopyPlane(kernel.As[uint64](dst), to, kernel.As[uint64](src), from, rows, columns)
	}
}
