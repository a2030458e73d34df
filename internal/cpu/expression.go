package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
)

// An expression is a formula with its operands: views of one shape, whose last two axes are rows and columns.
type expression struct {
	*formula
	in  []backend.Operand
	out backend.Operand
}

func (x *expression) temporaries() int {
	if x.formula == nil {
		return 0
	}
	return x.memories * registerSize
}

// evaluate computes a block of the output.
func (x *expression) evaluate(w *worker, b block) {
	planes, flat := w.planes[:len(x.in)+1], true
	for i := range planes {
		o := &x.out
		if i < len(x.in) {
			o = &x.in[i]
		}
		p := planeOf(&o.View, b)
		p.offset -= w.originOf(o.Buffer)
		planes[i], flat = p, flat && (b.rows == 1 || p.row == b.columns*p.column)
	}
	// Rows that follow each other in every operand are cut afresh, into rows of the length that suits the kernels.
	if size := b.rows * b.columns; flat {
		for i := range planes {
			planes[i].row = chainColumns * planes[i].column
		}
		x.sweep(w, 0, size/chainColumns, chainColumns)
		x.sweep(w, size-size%chainColumns, 1, size%chainColumns)
		return
	}
	for column := 0; column < b.columns; column += chainColumns {
		x.sweep(w, column, b.rows, min(chainColumns, b.columns-column))
	}
}

// sweep computes some columns of the worker's planes, a tile at a time.
func (x *expression) sweep(w *worker, column, height, columns int) {
	for done := 0; done < height && columns > 0; done += chainTile / columns {
		locate := func(operand int) plane {
			p := w.planes[operand]
			p.offset += done*p.row + column*p.column
			return p
		}
		rows, to := min(chainTile/columns, height-done), locate(len(x.in))
		direct := x.direct && to.column == 1
		for i := range x.code {
			in := &x.code[i]
			out := kernel.Matrix{Data: w.temporary[in.memory*registerSize:][:registerSize], Pitch: columns}
			if direct && i == len(x.code)-1 {
				out = kernel.Matrix{Data: w.floats(x.out.Buffer)[to.offset:], Pitch: to.row}
			}
			switch {
			case in.scalar != nil:
				out = kernel.Matrix{Data: in.scalar}
			case in.load != nil:
				out = in.load(w, out, w.bytes(x.in[in.operand].Buffer), locate(in.operand), rows, columns)
			default:
				in.run(w, out, rows, columns)
			}
			w.registers[i] = out
		}
		if !direct {
			x.store(w, w.bytes(x.out.Buffer), to, w.registers[len(x.code)-1], rows, columns)
		}
	}
}

func (in *instruction) run(w *worker, out kernel.Matrix, rows, columns int) {
	r := &w.rows
	for i := range r.In {
		r.In[i] = w.registers[in.args[min(i, len(in.args)-1)]]
	}
	if in.apply != nil {
		in.apply(out, &r.In, rows, columns)
		return
	}
	r.Out, r.Rows, r.Columns, r.X, r.Y = out, rows, columns, in.bounds[0], in.bounds[1]
	w.set.Map(in.f, r)
}
