package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Quantised are the operands of a function from bytes to bytes, with at least one row and column. Out must not overlap an
// input.
type Quantised struct {
	Out           kernel.Bytes
	In            [2]kernel.Bytes
	Rows, Columns int
	args          quantisedArgs
	table         *ByteTable // which keeps it alive
}

// quantisedArgs is what the assembly reads and moves on, with distances in bytes.
type quantisedArgs struct {
	out, in, other                uintptr
	outPitch, inPitch, otherPitch int
	rows, vectors, tail           int

	toFloat, toInteger, flip    uint32
	inZeroPoint, otherZeroPoint float32
	inScale, otherScale         float32
	low, high                   float32
}

// A QuantisedPair is the sum or the product of two quantised values. With a and b for the inputs less their zero points, it is
// a·Scales[0] + b·Scales[1], or a·b·Scales[0]. That is rounded to even, raised by ZeroPoint, and held between Low and High.
// All those integers are as for unsigned bytes, and so 128 greater than in int8.
type QuantisedPair struct {
	IsProduct            bool
	SignedIn, SignedOut  bool
	ZeroPoints           [2]int
	Scales               [2]float32 // finite, as are their products with 255²
	ZeroPoint, Low, High int
}

// These float32 have a last place of 1. The second keeps that when a number of either sign is added.
const wholeNumbers, rounder float32 = 1 << 23, 3 << 22

// MapPair computes a function of two inputs.
func (s *Set) MapPair(f *QuantisedPair, q *Quantised) {
	run := s.quantisedSum
	if f.IsProduct {
		run = s.quantisedProduct
	}
	if run == nil {
		q.pairFallback(f)
		return
	}

	p := q.aim()
	p.other, p.otherPitch = q.In[1].Address(q.Rows, q.Columns), q.In[1].Pitch
	p.vectors, p.tail = s.split(q.Columns)
	p.toFloat, p.flip = math.Float32bits(wholeNumbers)|kernel.SignBits(f.SignedIn)&0xff, kernel.SignBits(f.SignedOut)
	p.inZeroPoint, p.otherZeroPoint = wholeNumbers+float32(f.ZeroPoints[0]), wholeNumbers+float32(f.ZeroPoints[1])
	p.inScale, p.otherScale = f.Scales[0], f.Scales[1]
	p.low, p.high = float32(f.Low-f.ZeroPoint), float32(f.High-f.ZeroPoint)
	p.toInteger = math.Float32bits(rounder) - uint32(f.ZeroPoint)
	run(p)
}

// aim checks the output and the first input, and points the arguments at them.
func (q *Quantised) aim() *quantisedArgs {
	p := &q.args
	p.out, p.outPitch, p.rows = q.Out.Address(q.Rows, q.Columns), q.Out.Pitch, q.Rows
	p.in, p.inPitch = q.In[0].Address(q.Rows, q.Columns), q.In[0].Pitch
	return p
}

func (q *Quantised) pairFallback(f *QuantisedPair) {
	inFlip, outFlip := byte(kernel.SignBits(f.SignedIn)), byte(kernel.SignBits(f.SignedOut))
	low, high := float32(f.Low-f.ZeroPoint), float32(f.High-f.ZeroPoint)
	for row := range q.Rows {
		first, second := q.In[0].Data[row*q.In[0].Pitch:], q.In[1].Data[row*q.In[1].Pitch:]
		out := q.Out.Data[row*q.Out.Pitch:][:q.Columns]
		for j := range out {
			a, b := float32(int(first[j]^inFlip)-f.ZeroPoints[0]), float32(int(second[j]^inFlip)-f.ZeroPoints[1])
			y := a*f.Scales[0] + b*f.Scales[1]
			if f.IsProduct {
				y = a * b * f.Scales[0]
			}
			out[j] = byte(int(float32(min(max(y, low), high)+rounder)-rounder)+f.ZeroPoint) ^ outFlip
		}
	}
}

// A ByteTable is any function of one byte.
type ByteTable struct {
	entries, arranged [256]byte // the second is for the assembly
}

// NewByteTable returns the table with an entry for each unsigned byte, for this set.
func (s *Set) NewByteTable(entries [256]byte) *ByteTable {
	t := &ByteTable{entries, entries}
	for i := range entries {
		if s.isTableDifferenced && i%128 >= 16 {
			t.arranged[i] ^= entries[i-16]
		}
	}
	return t
}

// CanLookUp reports whether LookUp has a kernel for rows of so many columns.
func (s *Set) CanLookUp(columns int) bool { return s.lookUpBytes != nil && columns >= 4*s.Lanes }

// LookUp sets Out to the entries of the first input.
func (s *Set) LookUp(t *ByteTable, q *Quantised) {
	if !s.CanLookUp(q.Columns) {
		for row := range q.Rows {
			out := q.Out.Data[row*q.Out.Pitch:][:q.Columns]
			for j, b := range q.In[0].Data[row*q.In[0].Pitch:][:len(out)] {
				out[j] = t.entries[b]
			}
		}
		return
	}

	q.table = t
	for _, columns := range wholeBlocks(q.Columns, 4*s.Lanes) {
		if columns.count > 0 {
			p := q.aim()
			p.out, p.in, p.other = p.out+uintptr(columns.first), p.in+uintptr(columns.first), kernel.Address(t.arranged[:])
			p.vectors, p.tail = columns.count/(4*s.Lanes), 0
			s.lookUpBytes(p)
		}
	}
}
