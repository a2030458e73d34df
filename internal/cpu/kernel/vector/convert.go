package vector

import (
	"encoding/binary"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Conversion is between float32 and halves, or from bytes to uint16. It has at least one row and column.
type Conversion struct {
	Bytes         kernel.Bytes
	Signed        bool // they are int8
	Floats        kernel.Matrix
	Widened       kernel.Bytes // uint16
	Halves        kernel.Bytes
	Rows, Columns int
	args          convertArgs
}

// convertArgs is what the assembly reads and moves on, with distances in bytes.
type convertArgs struct {
	out, in             uintptr
	outPitch, inPitch   int
	rows, vectors, tail int
	flip                uint32 // the sign bits of a lane
}

// WidenBytes sets Widened to Bytes, plus 128 if those are signed.
func (s *Set) WidenBytes(c *Conversion) {
	p, done := &c.args, 0
	p.in, p.inPitch = c.Bytes.Address(c.Rows, c.Columns), c.Bytes.Pitch
	p.out, p.outPitch = c.Widened.Address(c.Rows, 2*c.Columns), c.Widened.Pitch
	p.flip = kernel.SignBits(c.Signed) & 0x00ff00ff
	if s.widenBytes != nil { // which does only whole vectors
		done, p.rows = c.Columns&^(2*s.Lanes-1), c.Rows
		p.vectors, p.tail = s.split(done / 2)
		s.widenBytes(p)
	}

	for i := 0; i < c.Rows && done < c.Columns; i++ {
		out := c.Widened.Data[i*c.Widened.Pitch+2*done:]
		for j, b := range c.Bytes.Data[i*c.Bytes.Pitch:][done:c.Columns] {
			binary.NativeEndian.PutUint16(out[2*j:], uint16(b^byte(p.flip)))
		}
	}
}
