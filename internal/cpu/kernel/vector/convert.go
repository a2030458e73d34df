package vector

import (
	"encoding/binary"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Conversion is between float32 and bytes, int16 or halves, or from bytes to uint16. It has at least one row and column.
type Conversion struct {
	Bytes         kernel.Bytes
	Signed        bool // they are int8
	Floats        kernel.Matrix
	Widened       kernel.Bytes // uint16
	Shorts        kernel.Bytes // int16
	Halves        kernel.Bytes
	Rows, Columns int
	args          convertArgs
}

// convertArgs is what the assembly reads and moves on, with distances in bytes.
type convertArgs struct {
	out, in             uintptr
	outPitch, inPitch   int
	rows, vectors, tail int
	shift               float32
	flip                uint32 // the sign bits of a lane
}

// BytesToFloats sets Floats to Bytes.
func (s *Set) BytesToFloats(c *Conversion) {
	p := &c.args
	p.in, p.inPitch = c.Bytes.Address(c.Rows, c.Columns), c.Bytes.Pitch
	p.out, p.outPitch = c.Floats.Address(c.Rows, c.Columns), 4*c.Floats.Pitch
	p.flip = kernel.SignBits(c.Signed) & 0xff
	p.shift = -float32(p.flip)
	if s.bytesToFloats != nil {
		p.rows = c.Rows
		p.vectors, p.tail = s.split(c.Columns)
		s.bytesToFloats(p)
		return
	}

	for i := range c.Rows {
		out := c.Floats.Row(i, c.Columns)
		for j := range out {
			out[j] = float32(c.Bytes.Data[i*c.Bytes.Pitch+j]^byte(p.flip)) + p.shift
		}
	}
}

// FloatsToBytes sets Bytes to Floats, which are whole numbers that fit.
func (s *Set) FloatsToBytes(c *Conversion) {
	p := &c.args
	p.out, p.outPitch = c.Bytes.Address(c.Rows, c.Columns), c.Bytes.Pitch
	p.in, p.inPitch = c.Floats.Address(c.Rows, c.Columns), 4*c.Floats.Pitch
	p.flip = kernel.SignBits(c.Signed)
	p.shift = float32(p.flip & 0xff)
	if s.floatsToBytes != nil {
		p.rows = c.Rows
		p.vectors, p.tail = s.split(c.Columns)
		s.floatsToBytes(p)
		return
	}

	for i := range c.Rows {
		for j, v := range c.Floats.Row(i, c.Columns) {
			c.Bytes.Data[i*c.Bytes.Pitch+j] = byte(int32(v))
		}
	}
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

// ShortsToFloats sets Floats to Shorts.
func (s *Set) ShortsToFloats(c *Conversion) {
	p, done := &c.args, 0
	p.in, p.inPitch = c.Shorts.Address(c.Rows, 2*c.Columns), c.Shorts.Pitch
	p.out, p.outPitch = c.Floats.Address(c.Rows, c.Columns), 4*c.Floats.Pitch
	if s.shortsToFloats != nil { // which does only whole vectors
		done, p.rows = c.Columns&^(s.Lanes-1), c.Rows
		p.vectors, p.tail = s.split(done)
		s.shortsToFloats(p)
	}

	for i := 0; i < c.Rows && done < c.Columns; i++ {
		out := c.Floats.Row(i, c.Columns)[done:]
		for j, v := range kernel.As[int16](c.Shorts.Data[i*c.Shorts.Pitch:])[done:c.Columns] {
			out[j] = float32(v)
		}
	}
}
