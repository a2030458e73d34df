package pointwise

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Operands have at least one row and column. Out may be the same as an input of its type, but must not otherwise overlap one.
type Operands struct {
	Out           kernel.Bytes
	In            [3]kernel.Bytes
	Rows, Columns int
}

// stagedElements is a multiple of every block, and few enough to leave most of L1 to the caller.
const stagedElements = 256

// A Tile is operands with the memory that a kernel needs. Map may change the operands' shape.
type Tile struct {
	Operands
	args  args
	valid [16]uint32 // a vector, whose bits are all set unless a guard failed

	// Rows that are shorter than a block are copied here, end to end. So are those whose inputs must outlive their results.
	staged  Operands
	buffers [4][stagedElements]uint64
}

// args is what the assembly reads, with pitches in bytes.
type args struct {
	out, a, b, c                     uintptr
	outPitch, aPitch, bPitch, cPitch int
	rows, blocks                     int
	valid                            uintptr
}

// Map applies a function.
func (s *Set) Map(f *Function, t *Tile) {
	t.coalesce(f)
	k := s.assemblyFor(f)
	switch {
	case k.run == nil:
		f.compute(&t.Operands, false)
	case t.Columns < k.block, (k.guard != unguarded || t.Columns&(k.block-1) != 0) && t.isInPlace(f):
		s.mapStaged(k, f, t)
	default:
		s.mapBlocks(k, f, t, &t.Operands)
	}
}

// coalesce makes one row of rows that follow each other in every operand.
func (o *Operands) coalesce(f *Function) {
	for i, in := range o.In[:f.arity] {
		if in.Pitch != o.Columns*f.inSizes[i] {
			return
		}
	}
	if o.Out.Pitch == o.Columns*f.outSize {
		o.Rows, o.Columns = 1, o.Rows*o.Columns
	}
}

func (o *Operands) isInPlace(f *Function) bool {
	for _, in := range o.In[:f.arity] {
		if &in.Data[0] == &o.Out.Data[0] {
			return true
		}
	}
	return false
}

// mapBlocks takes rows of at least one block. If they are not whole blocks, the last overlaps the one before.
func (s *Set) mapBlocks(k *assembly, f *Function, t *Tile, o *Operands) {
	hasFailed := s.run(k, f, t, o, 0, o.Columns/k.block)
	if o.Columns&(k.block-1) != 0 {
		hasFailed = s.run(k, f, t, o, o.Columns-k.block, 1) || hasFailed
	}
	if hasFailed {
		f.compute(o, k.guard == marking)
	}
}

// run computes some blocks of each row from a column on, and reports whether the guard failed.
func (s *Set) run(k *assembly, f *Function, t *Tile, o *Operands, column, blocks int) bool {
	start := func(m kernel.Bytes, size int) (uintptr, int) {
		return m.Address(o.Rows, (column+blocks*k.block)*size) + uintptr(column*size), m.Pitch
	}
	p := &t.args
	p.out, p.outPitch = start(o.Out, f.outSize)
	p.a, p.aPitch = start(o.In[0], f.inSizes[0])
	if f.arity > 1 {
		p.b, p.bPitch = start(o.In[1], f.inSizes[1])
	}
	if f.arity > 2 {
		p.c, p.cPitch = start(o.In[2], f.inSizes[2])
	}
	p.rows, p.blocks, p.valid = o.Rows, blocks, kernel.Address(t.valid[:])
	k.run(p)
	return k.guard != unguarded && slices.Min(t.valid[:s.Lanes]) != math.MaxUint32
}

func (s *Set) mapStaged(k *assembly, f *Function, t *Tile) {
	staged := &t.staged
	staged.Out.Data = kernel.As[byte](t.buffers[3][:])
	for column := 0; column < t.Columns; column += stagedElements {
		columns := min(stagedElements, t.Columns-column)
		for row := 0; row < t.Rows; row += stagedElements / columns {
			rows := min(stagedElements/columns, t.Rows-row)
			part := func(m kernel.Bytes, size int) kernel.Bytes {
				return kernel.Bytes{Data: m.Data[row*m.Pitch+column*size:], Pitch: m.Pitch}
			}
			for i, size := range f.inSizes[:f.arity] {
				staged.In[i] = kernel.Bytes{Data: kernel.As[byte](t.buffers[i][:]), Pitch: columns * size}
				copyRows(staged.In[i], part(t.In[i], size), rows, columns*size)
			}

			staged.Rows, staged.Columns, staged.Out.Pitch = 1, rows*columns, columns*f.outSize
			if s.run(k, f, t, staged, 0, (staged.Columns+k.block-1)/k.block) {
				f.compute(staged, k.guard == marking)
			}
			copyRows(part(t.Out, f.outSize), staged.Out, rows, columns*f.outSize)
		}
	}
}

func copyRows(dst, src kernel.Bytes, rows, length int) {
	if dst.Pitch == length && src.Pitch == length {
		rows, length = 1, rows*length
	}
	for row := range rows {
		copy(dst.Data[row*dst.Pitch:][:length], src.Data[row*src.Pitch:][:length])
	}
}
