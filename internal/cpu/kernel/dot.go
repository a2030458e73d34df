package kernel

import (
	"math/bits"
	"slices"
)

// Dots says how an instruction set multiplies bytes.
type Dots struct {
	Group  int   // the terms that one step adds to a sum
	Step   int   // the bytes of a row that they take: twice as many if the row must be widened to 16 bits first
	Offset int32 // what Across takes from each element of a row, where there are only products of signed bytes
	Unit   int   // columns are padded to a multiple of this

	tiles [dotKinds][TileRows / 2][]func(*dotArgs) // by pairs of rows, and units
}

// Width rounds a count of columns up to whole units.
func (d *Dots) Width(n int) int { return (n + d.Unit - 1) &^ (d.Unit - 1) }

// extended returns the set with the integer products of an extension.
func (s Set) extended(extension Set) Set {
	for kind, tiles := range extension.Dots.tiles {
		if tiles[0] == nil {
			extension.Dots.tiles[kind] = s.Dots.tiles[kind]
		}
	}
	s.Name, s.Base, s.Dots = extension.Name, s.Name, extension.Dots
	return s
}

// A DotKind says what a Dot does with x, the unsigned elements that start at In[Starts[i]+Taps[t]].
type DotKind uint8

// The kinds.
const (
	Across   DotKind = iota // Σ over t and k of (x[k] − Offset) · W[t][k][j], with Steps·Group int8 weights to a tap
	Along                   // Σ over t of x[j] · W[t][j], with int16 weights; x is bytes in every set
	Greatest                // the largest x[j] over t
	dotKinds
)

// A Dot combines Initial[j] with a sum or a maximum of bytes into Out[i·Pitch+j], exactly but for wrapping round. It
// reads and writes the columns that pad Columns to whole units too.
//
// Weights are in panels of Set.Panel columns, the last only as wide as it must be. A panel holds tap after tap. For
// Across it holds step after step of those, and in a step the Group weights of each column are side by side.
type Dot struct {
	Kind           DotKind
	In             []byte
	Starts         []int // one for each row
	Taps           []int
	Steps          int
	Weights        []byte
	Initial, Out   []int32
	Pitch, Columns int
	// Then, if set, has the Scale, Bias, Coding and Out with which the sums become Codes while they are in registers.
	// That needs Set.CodesAtOnce, and takes the place of Out.
	Then *Levels
	args dotArgs
}

// dotArgs is what the assembly reads, with distances in bytes. It moves starts, out and ahead on as it goes.
type dotArgs struct {
	tiles                     int
	in, starts, taps, tapsEnd uintptr
	unrolled, rest            int
	weights, initial, ahead   uintptr
	aheadStep                 int
	out                       uintptr
	pitch                     int
	scale, bias               uintptr
	hasLow                    int
	low, high                 float32
	flip                      uint32
	last                      [2]int // the start of a row that is left over, which is computed twice
}

// CodesAtOnce reports whether a Dot of so many columns can have Then.
func (s *Set) CodesAtOnce(columns int) bool {
	return s.decode != nil && columns == s.Dots.Width(columns)
}

// dotUnroll is the bytes of a row in one turn of the main loop.
const dotUnroll = 16

// Dot computes d, which has at least one row, tap and column.
func (s *Set) Dot(d *Dot) {
	rows, width := len(d.Starts), s.Dots.Width(d.Columns)
	reach, depth := width, len(d.Taps)*[dotKinds]int{Across: d.Steps * s.Dots.Group, Along: 2}[d.Kind]
	if d.Kind == Across {
		reach = d.Steps * s.Dots.Step
	}
	if !within(d.Taps, len(d.In)) || !within(d.Starts, len(d.In)-slices.Max(d.Taps)-reach) || reach < 0 ||
		len(d.Weights) < depth*width || len(d.Initial) < width {
		panic("kernel: the operands of an integer product are smaller than their use")
	}
	p, tiles := &d.args, &s.Dots.tiles[d.Kind]
	out, pitch, size := d.aim(s, width)
	if tiles[0] == nil {
		d.plain(depth)
		return
	}
	p.in, p.taps, p.last = address(d.In), address(d.Taps), [2]int{d.Starts[rows-1], d.Starts[rows-1]}
	p.tapsEnd, p.unrolled, p.rest = p.taps+uintptr(8*len(d.Taps)), reach&^(dotUnroll-1), reach&(dotUnroll-1)
	// As in Gemm, the next panel is fetched while this one is in use.
	turns := max(1, (rows+TileRows-1)/TileRows*len(d.Taps)*(reach/dotUnroll))
	p.aheadStep = min(s.Panel*s.Dots.Group, (s.Panel*depth+turns-1)/turns)
	for column := 0; column < width; column += s.Panel {
		p.starts, p.initial, p.out, p.pitch = address(d.Starts), address(d.Initial[column:]), out+uintptr(size*column), pitch
		p.weights = address(d.Weights) + uintptr(column*depth)
		if p.ahead = p.weights + uintptr(s.Panel*depth); d.Kind != Across {
			p.in = address(d.In[column:])
		}
		if d.Then != nil {
			p.scale, p.bias = address(d.Then.Scale[column:]), address(d.Then.Bias[column:])
		}
		variant := min(s.Panel, width-column)>>bits.TrailingZeros(uint(s.Dots.Unit)) - 1
		if p.tiles = rows / TileRows; p.tiles > 0 {
			tiles[TileRows/2-1][variant](p)
		}
		if p.tiles = 1; rows%TileRows > 1 {
			tiles[rows%TileRows/2-1][variant](p)
		}
		if p.tiles, p.starts, p.pitch = 1, address(p.last[:]), 0; rows%2 == 1 {
			tiles[0][variant](p)
		}
	}
}

// aim checks where the results go, and returns that with the bytes in a row and in a result.
func (d *Dot) aim(s *Set, width int) (out uintptr, pitch, size int) {
	p, l, rows := &d.args, d.Then, len(d.Starts)
	if l == nil {
		if p.scale = 0; d.Pitch < 0 || rows < 1 || len(d.Out) < (rows-1)*d.Pitch+width {
			panic("kernel: the sums are smaller than their use")
		}
		return address(d.Out), 4 * d.Pitch, 4
	}
	if !s.CodesAtOnce(d.Columns) || min(len(l.Scale), len(l.Bias)) < width {
		panic("kernel: these sums cannot become codes at once")
	}
	if p.low, p.high, p.flip, p.hasLow = l.Low, l.High, signs(l.Signed, 0x80808080), 0; l.Low > 0 {
		p.hasLow = 1
	}
	return l.Out.address(rows, width), l.Out.Pitch, 1
}

// plain has panels of four columns, and groups of one.
func (d *Dot) plain(depth int) {
	for column := 0; column < d.Columns; column += 4 {
		for row, start := range d.Starts {
			sums, weights := (*[4]int32)(d.Out[row*d.Pitch+column:]), d.Weights[column*depth:]
			*sums = [4]int32(d.Initial[column:])
			end := min(column+4, d.Columns)
			for _, tap := range d.Taps {
				switch x := d.In[start+tap:]; d.Kind {
				case Across:
					addProducts(sums, x[:d.Steps], weights)
					weights = weights[4*d.Steps:]
				case Along:
					for j, v := range x[column:end] {
						sums[j] += int32(v) * int32(int16(weights[2*j])|int16(weights[2*j+1])<<8)
					}
					weights = weights[8:]
				default:
					for j, v := range x[column:end] {
						sums[j] = max(sums[j], int32(v))
					}
				}
			}
		}
	}
}

func addProducts(sums *[4]int32, x, weights []byte) {
	a, b, c, d := sums[0], sums[1], sums[2], sums[3]
	for k, code := range x {
		v, w := int32(code), (*[4]byte)(weights[4*k:])
		a, b, c, d = a+v*int32(int8(w[0])), b+v*int32(int8(w[1])), c+v*int32(int8(w[2])), d+v*int32(int8(w[3]))
	}
	*sums = [4]int32{a, b, c, d}
}
