package elementwise

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/tensor"
)

// operandPlanes are those of the inputs, and then of the output.
type operandPlanes [mostOperands]task.Plane

// A register is a tile of one value. One that is not read in place has its memory in the worker's temporaries.
type register struct {
	kernel.Bytes
	isUniform bool // each row has a single value
	isColumn  bool // and it is there just once, until an instruction needs the whole row
}

// An interpreter is what one worker needs to evaluate an expression.
type interpreter struct {
	registers   [mostRegisters]register
	used        int           // how many of them have been set in this run
	planes, cut operandPlanes // as they are, and for evaluateLine
	tile        pointwise.Tile
}

var interpreters = task.NewLocal[interpreter]()

func (m *interpreter) Forget() {
	clear(m.registers[:m.used])
	m.used, m.tile.Operands = 0, pointwise.Operands{}
}

// memoryOf returns the part of the worker's temporaries that is behind a register.
func memoryOf(w *task.Worker, in *instruction, columns int) kernel.Bytes {
	return kernel.Bytes{Data: kernel.As[byte](w.Temporaries[in.slot*slotSize:][:slotSize]), Pitch: columns * in.size}
}

func (x *Expression) evaluateTile(w *task.Worker, m *interpreter, planes *operandPlanes, row, column, rows, columns int) {
	tileOf := func(operand int) task.Plane {
		p := planes[operand]
		p.Offset = p.At(row, column)
		return p
	}
	code, t, to := x.Program.code, &m.tile, tileOf(len(x.In))
	last, writesInPlace := len(code)-1, x.writesInPlace(to)

	for _, i := range x.Program.steps {
		in := &code[i]
		if in.kind == loading {
			m.registers[i] = load(w, in, &x.In[in.operand], tileOf(in.operand), rows, columns)
			continue
		}

		t.Rows, t.Columns = rows, columns
		if i == last && writesInPlace {
			t.Out = kernel.Bytes{Data: w.Bytes(x.Out.Buffer)[to.Offset*in.size:], Pitch: to.Row * in.size}
		} else {
			t.Out = memoryOf(w, in, columns)
		}
		if in.kind == mappingFloats {
			m.mapFloats(w, code, in)
		} else {
			m.apply(w, code, in, i != last)
		}
		m.registers[i] = register{Bytes: t.Out}
	}

	if !writesInPlace {
		store(w, &x.Out, to, &code[last], m.registers[last].Bytes, rows, columns)
	}
}

// whole returns a register with all its columns.
func (m *interpreter) whole(w *task.Worker, code []instruction, i int) kernel.Bytes {
	if m.registers[i].isColumn {
		m.expand(w, &code[i], &m.registers[i])
	}
	return m.registers[i].Bytes
}

// expand repeats a column along the rows of the interpreter's tile. It uses the worker's Rows.
func (m *interpreter) expand(w *task.Worker, in *instruction, column *register) {
	r, filled := &w.Rows, memoryOf(w, in, m.tile.Columns)
	r.Rows, r.Columns = m.tile.Rows, m.tile.Columns
	if column.Pitch == 0 {
		r.Rows, filled.Pitch = 1, 0
	}
	r.Out, r.In[0] = filled.Floats(), column.Floats()
	w.Vector.Map(vector.Fill, r)
	column.Bytes, column.isColumn = filled, false
}

// mapFloats computes an instruction of package vector into the interpreter's tile.
func (m *interpreter) mapFloats(w *task.Worker, code []instruction, in *instruction) {
	withScalars := in.takesScalars()
	for _, a := range in.args[1:] {
		withScalars = withScalars && m.registers[a].isUniform
	}
	for i, a := range in.args {
		if m.registers[a].isColumn && (i == 0 || !withScalars) {
			m.expand(w, &code[a], &m.registers[a])
		}
	}

	r := &w.Rows
	for i, a := range in.args {
		r.In[i] = m.registers[a].Floats()
	}
	r.Out, r.Rows, r.Columns = m.tile.Out.Floats(), m.tile.Rows, m.tile.Columns
	if withScalars {
		w.Vector.MapScalars(in.kernel, r)
	} else {
		w.Vector.Map(in.kernel, r)
	}
}

// apply is mapFloats for any other instruction that computes.
func (m *interpreter) apply(w *task.Worker, code []instruction, in *instruction, isIntermediate bool) {
	t := &m.tile
	for i, a := range in.args {
		t.In[i] = m.whole(w, code, a)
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

// load returns a tile of an operand, which it copies only if it must.
func load(w *task.Worker, in *instruction, operand *backend.Operand, from task.Plane, rows, columns int) register {
	src, isColumn := w.Bytes(operand.Buffer), readsAsColumn(in, operand, from)
	if isColumn || readsInPlace(in, operand, from) {
		return register{kernel.Bytes{Data: src[from.Offset*in.size:], Pitch: from.Row * in.size}, isColumn, isColumn}
	}

	copied := register{Bytes: memoryOf(w, in, columns), isUniform: from.Column == 0}
	if from.Row == 0 {
		rows, copied.Pitch = 1, 0
	}
	if isHalved(in, operand) {
		w.WidenHalves(copied.Floats().Data, task.RowMajor(columns), src, from, rows, columns)
	} else {
		w.CopyTile(copied.Data, task.RowMajor(columns), src, from, in.size, rows, columns)
	}
	return copied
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
