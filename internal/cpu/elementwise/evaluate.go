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

// An interpreter is what one worker needs to evaluate an expression.
type interpreter struct {
	// The tiles in the registers. One that is not read in place has its memory in the worker's temporaries.
	registers [mostRegisters]kernel.Matrix
	used      int                           // how many of them have been set in this run
	planes    [mostRegisters / 2]task.Plane // of the operands, then the output
}

var interpreters = task.NewLocal[interpreter]()

func (m *interpreter) Forget() {
	clear(m.registers[:m.used])
	m.used = 0
}

// Temporaries returns task.Step.Temporaries for a step that evaluates the expression.
func (x *Expression) Temporaries() int {
	if x.Program == nil {
		return 0
	}
	return x.Program.slots * registerSize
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
		x.evaluateColumns(w, m, 0, size/tileColumns, tileColumns)
		x.evaluateColumns(w, m, size-size%tileColumns, 1, size%tileColumns)
		return
	}
	for column := 0; column < b.Columns; column += tileColumns {
		x.evaluateColumns(w, m, column, b.Rows, min(tileColumns, b.Columns-column))
	}
}

// evaluateColumns computes some columns of the interpreter's planes, a tile at a time.
func (x *Expression) evaluateColumns(w *task.Worker, m *interpreter, column, height, columns int) {
	code, store, writesInPlace := x.Program.code, x.Program.store, x.Program.writesInPlace
	if x.Out.Type == tensor.Float16 {
		store, writesInPlace = storeHalves, false
	}
	for row := 0; row < height && columns > 0; row += tileElements / columns {
		tileOf := func(operand int) task.Plane {
			p := m.planes[operand]
			p.Offset += row*p.Row + column*p.Column
			return p
		}
		rows, to := min(tileElements/columns, height-row), tileOf(len(x.In))
		inPlace := writesInPlace && to.Column == 1

		for i := range code {
			in := &code[i]
			out := kernel.Matrix{Data: w.Temporaries[in.slot*registerSize:][:registerSize], Pitch: columns}
			if inPlace && i == len(code)-1 {
				out = kernel.Matrix{Data: w.Floats(x.Out.Buffer)[to.Offset:], Pitch: to.Row}
			}
			switch {
			case in.scalar != nil:
				out = kernel.Matrix{Data: in.scalar}
			case in.load != nil && x.In[in.operand].Type == tensor.Float16:
				out = loadHalves(w, out, w.Bytes(x.In[in.operand].Buffer), tileOf(in.operand), rows, columns)
			case in.load != nil:
				out = in.load(w, out, w.Bytes(x.In[in.operand].Buffer), tileOf(in.operand), rows, columns)
			default:
				m.apply(w, in, out, rows, columns)
			}
			m.registers[i] = out
		}

		if !inPlace {
			store(w, w.Bytes(x.Out.Buffer), to, m.registers[len(code)-1], rows, columns)
		}
	}
}

func (m *interpreter) apply(w *task.Worker, in *instruction, out kernel.Matrix, rows, columns int) {
	r := &w.Rows
	for i := range r.In {
		r.In[i] = m.registers[in.args[min(i, len(in.args)-1)]]
	}
	if in.roundsToHalf {
		roundToHalves(w, out, r.In[0], rows, columns)
		return
	}
	if in.goFunc != nil {
		in.goFunc(out, &r.In, rows, columns)
		return
	}
	r.Out, r.Rows, r.Columns, r.X, r.Y = out, rows, columns, in.low, in.high
	w.Vector.Map(in.kernel, r)
}
