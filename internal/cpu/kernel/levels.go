package kernel

import (
	"encoding/binary"
	"math"
)

// Bytes is rows that start Pitch bytes apart.
type Bytes struct {
	Data  []byte
	Pitch int
}

func (b Bytes) address(rows, length int) uintptr {
	if b.Pitch < 0 || rows < 1 || length < 1 || (rows-1)*b.Pitch+length > len(b.Data) {
		panic("kernel: a matrix is smaller than its use")
	}
	return address(b.Data)
}

// A Result is what becomes of an integer sum.
type Result uint8

// The results. Each builds on the one before.
const (
	Sums    Result = iota // int32: the sum, less Zeros[j] · Totals[i] if there are any
	Reals                 // float32: that · Scale[j] + Bias[j]
	Codes                 // a byte: that, held between Low and High and rounded to even
	Recodes               // a byte: that · Gain + Residual · ResidualGain + Shift, between Least and Most, rounded
	results
)

// A Coding has the constants of Codes and Recodes. Its bounds are whole numbers from 0 to 255.
type Coding struct {
	Low, High                 float32
	Gain, ResidualGain, Shift float32
	Least, Most               float32
	Signed                    bool // the byte is stored as int8, 128 less
}

// Levels are the operands for finishing the sums of a Dot. Out may be the sums themselves, if it is as wide.
type Levels struct {
	Result        Result
	Rows, Columns int
	Sums          []int32 // padded to whole vectors, as are Zeros, Scale and Bias
	Pitch         int
	Zeros, Totals []int32
	TotalsPitch   int
	Scale, Bias   []float32
	Coding
	Out, Residual Bytes
	args          levelArgs
}

// levelArgs is what the assembly reads and moves on, with distances in bytes.
type levelArgs struct {
	out, in, residual, totals                     uintptr
	outPitch, inPitch, residualPitch, totalsPitch int
	scale, bias, zeros                            uintptr
	rows, vectors, tail                           int
	low, high, gain, residualGain, shift          float32
	least, most                                   float32
	flip                                          uint32
}

func (s *Set) extent(p *levelArgs, rows, columns int) {
	p.rows, p.vectors, p.tail = rows, int(uint32(columns)/uint32(s.Lanes)), columns&(s.Lanes-1)
}

// signs returns a pattern of bits for signed bytes, and none for unsigned ones.
func signs(signed bool, pattern uint32) uint32 {
	if signed {
		return pattern
	}
	return 0
}

// Level computes l, which has at least one row and column.
func (s *Set) Level(l *Levels) {
	p, width, size, centred := &l.args, s.Padded(l.Columns), 4, 0
	if l.Result >= Codes {
		size = 1
	}
	if p.out, p.outPitch = l.Out.address(l.Rows, size*l.Columns), l.Out.Pitch; l.Result == Recodes {
		p.residual, p.residualPitch = l.Residual.address(l.Rows, l.Columns), l.Residual.Pitch
	}
	if l.Pitch < 0 || len(l.Sums) < (l.Rows-1)*l.Pitch+width || l.Result > Sums && min(len(l.Scale), len(l.Bias)) < width ||
		l.Zeros != nil && (len(l.Zeros) < width || l.TotalsPitch < 0 || len(l.Totals) <= (l.Rows-1)*l.TotalsPitch) {
		panic("kernel: the sums or their factors are smaller than their use")
	}
	if s.decode == nil {
		l.plain()
		return
	}
	if l.Zeros != nil {
		centred, p.zeros, p.totals, p.totalsPitch = 1, address(l.Zeros), address(l.Totals), 4*l.TotalsPitch
	}
	p.in, p.inPitch, p.scale, p.bias = address(l.Sums), 4*l.Pitch, address(l.Scale), address(l.Bias)
	p.low, p.high, p.least, p.most, p.flip = l.Low, l.High, l.Least, l.Most, signs(l.Signed, 0x80808080)
	p.gain, p.residualGain, p.shift = l.Gain, l.ResidualGain, l.Shift
	s.extent(p, l.Rows, l.Columns)
	s.levels[l.Result][centred](p)
}

// rounded holds v within bounds from 0 to 255, and rounds it to even by adding a number whose last place is 1.
func rounded(v, low, high float32) float32 {
	if !(v > low) {
		return low
	}
	return float32(min(v, high)+1<<23) - 1<<23
}

func (l *Levels) plain() {
	flip := byte(signs(l.Signed, 0x80))
	for i := range l.Rows {
		out := l.Out.Data[i*l.Out.Pitch:]
		for j, sum := range l.Sums[i*l.Pitch:][:l.Columns] {
			if l.Zeros != nil {
				sum -= l.Zeros[j] * l.Totals[i*l.TotalsPitch]
			}
			if l.Result == Sums {
				binary.NativeEndian.PutUint32(out[4*j:], uint32(sum))
				continue
			}
			v := float32(sum)*l.Scale[j] + l.Bias[j]
			if l.Result == Reals {
				binary.NativeEndian.PutUint32(out[4*j:], math.Float32bits(v))
				continue
			}
			if v = rounded(v, l.Low, l.High); l.Result == Recodes {
				v = rounded(v*l.Gain+l.Shift+float32(l.Residual.Data[i*l.Residual.Pitch+j])*l.ResidualGain, l.Least, l.Most)
			}
			out[j] = byte(v) ^ flip
		}
	}
}

// A Conversion is between bytes and float32, or bytes and uint16. It has at least one row and column.
type Conversion struct {
	Codes         Bytes
	Signed        bool
	Reals         Matrix
	Shorts        Bytes
	Rows, Columns int
	args          levelArgs
}

// Decode sets Reals to Codes.
func (s *Set) Decode(c *Conversion) {
	p := &c.args
	p.in, p.inPitch = c.Codes.address(c.Rows, c.Columns), c.Codes.Pitch
	p.out, p.outPitch = c.Reals.address(c.Rows, c.Columns), 4*c.Reals.Pitch
	p.flip = signs(c.Signed, 0x80)
	if p.shift = -float32(p.flip); s.decode != nil {
		s.extent(p, c.Rows, c.Columns)
		s.decode(p)
		return
	}
	for i := range c.Rows {
		for j, out := 0, c.Reals.Row(i, c.Columns); j < len(out); j++ {
			out[j] = float32(c.Codes.Data[i*c.Codes.Pitch+j]^byte(p.flip)) + p.shift
		}
	}
}

// Encode sets Codes to Reals, which are whole numbers that fit.
func (s *Set) Encode(c *Conversion) {
	p := &c.args
	p.out, p.outPitch = c.Codes.address(c.Rows, c.Columns), c.Codes.Pitch
	p.in, p.inPitch = c.Reals.address(c.Rows, c.Columns), 4*c.Reals.Pitch
	if p.flip, p.shift = signs(c.Signed, 0x80808080), float32(signs(c.Signed, 128)); s.encode != nil {
		s.extent(p, c.Rows, c.Columns)
		s.encode(p)
		return
	}
	for i := range c.Rows {
		for j, v := range c.Reals.Row(i, c.Columns) {
			c.Codes.Data[i*c.Codes.Pitch+j] = byte(int32(v))
		}
	}
}

// Widen sets Shorts to Codes, plus 128 if those are signed.
func (s *Set) Widen(c *Conversion) {
	p, done := &c.args, 0
	p.in, p.inPitch = c.Codes.address(c.Rows, c.Columns), c.Codes.Pitch
	p.out, p.outPitch = c.Shorts.address(c.Rows, 2*c.Columns), c.Shorts.Pitch
	if p.flip = signs(c.Signed, 0x800080); s.widen != nil {
		done = c.Columns &^ (2*s.Lanes - 1)
		s.extent(p, c.Rows, done/2)
		s.widen(p)
	}
	for i := 0; i < c.Rows && done < c.Columns; i++ {
		out := c.Shorts.Data[i*c.Shorts.Pitch+2*done:]
		for j, code := range c.Codes.Data[i*c.Codes.Pitch:][done:c.Columns] {
			binary.NativeEndian.PutUint16(out[2*j:], uint16(code^byte(p.flip)))
		}
	}
}
