package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// The kernels here move elements of any type. They have no Go fallback: each reports whether it could, and the caller has
// the one loop that serves all strides.

// quadSize is as many bytes as every instruction set can shuffle.
const quadSize = 16

// movers are the kernels that store a size in bytes at once.
type movers struct {
	size                int
	copyRows            func(*moveArgs)
	fillRows, transpose byWidth
}

// byWidth has a kernel for each size of element.
type byWidth [9]func(*moveArgs)

// ByteRows are a matrix of bytes whose rows may go either way.
type ByteRows struct {
	Data          []byte
	Offset, Pitch int
}

// address returns where m starts. It panics unless m holds the bytes from first up to end in each row.
func (m *ByteRows) address(rows, first, end int) uintptr {
	last := (rows - 1) * m.Pitch
	if rows < 1 || m.Offset+min(last, 0)+first < 0 || m.Offset+max(last, 0)+end > len(m.Data) {
		panic("vector: a matrix is smaller than its use")
	}
	return kernel.Address(m.Data) + uintptr(m.Offset)
}

// A Move is the operands of a copy, which do not overlap. The output has Rows and Columns of elements of a Width in bytes.
type Move struct {
	Out, In              ByteRows
	Rows, Columns, Width int
	args                 moveArgs
}

// moveArgs is what the assembly reads, with distances in bytes.
type moveArgs struct {
	out, in                 uintptr
	outPitch, inPitch, rows int
	last                    int // the offset of a row's last vector
	outStep, inStep, count  int // along a row
	squarePitch             int
	tables                  uintptr
	windows                 [shuffleWindows]int
}

// moversFor returns the widest kernels for rows of so many bytes, or nil.
func (s *Set) moversFor(length int) *movers {
	for i := range s.movers {
		if s.movers[i].size <= length {
			return &s.movers[i]
		}
	}
	return nil
}

// CanMoveRows reports whether CopyRows and FillRows take rows of so many bytes.
func (s *Set) CanMoveRows(length int) bool { return s.moversFor(length) != nil }

// aimRows is for a kernel that reads so many bytes of each row.
func (m *Move) aimRows(k *movers, read int) *moveArgs {
	p, length := &m.args, m.Columns*m.Width
	p.out, p.in = m.Out.address(m.Rows, 0, length), m.In.address(m.Rows, 0, read)
	p.outPitch, p.inPitch, p.rows, p.last = m.Out.Pitch, m.In.Pitch, m.Rows, length-k.size
	return p
}

// CopyRows sets Out[i][j] to In[i][j].
func (s *Set) CopyRows(m *Move) (ok bool) {
	k := s.moversFor(m.Columns * m.Width)
	if k != nil {
		k.copyRows(m.aimRows(k, m.Columns*m.Width))
	}
	return k != nil
}

// FillRows sets Out[i][j] to In[i][0].
func (s *Set) FillRows(m *Move) (ok bool) {
	k := s.moversFor(m.Columns * m.Width)
	if k != nil {
		k.fillRows[m.Width](m.aimRows(k, m.Width))
	}
	return k != nil
}

// CanTranspose reports whether TransposeElements takes an output of that shape. Transpose is for elements of four bytes.
func (s *Set) CanTranspose(rows, columns, width int) bool {
	return width != 4 && rows*width >= quadSize && s.CanMoveRows(columns*width)
}

// TransposeElements sets Out[i][j] to In[j][i].
func (s *Set) TransposeElements(m *Move) (ok bool) {
	if !s.CanTranspose(m.Rows, m.Columns, m.Width) {
		return false
	}
	k, p := s.moversFor(m.Columns*m.Width), &m.args
	out, in := m.Out.address(m.Rows, 0, m.Columns*m.Width), m.In.address(m.Columns, 0, m.Rows*m.Width)
	side, strip := quadSize/m.Width, k.size/m.Width
	p.outStep, p.inStep, p.squarePitch = m.Out.Pitch, m.In.Pitch, side*m.In.Pitch
	p.outPitch, p.inPitch = k.size, strip*m.In.Pitch

	for _, columns := range wholeBlocks(m.Columns, strip) {
		for _, rows := range wholeBlocks(m.Rows, side) {
			if rows.count == 0 || columns.count == 0 {
				continue
			}
			p.out = out + uintptr(rows.first*m.Out.Pitch+columns.first*m.Width)
			p.in = in + uintptr(columns.first*m.In.Pitch+rows.first*m.Width)
			p.rows, p.count = columns.count/strip, rows.count/side
			k.transpose[m.Width](p)
		}
	}
	return true
}
