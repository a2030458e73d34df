package kernel

import "slices"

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
	Starts         []int // one for each row, of which there is an even number
	Taps           []int
	Steps          int
	Weights        []byte
	Initial, Out   []int32
	Pitch, Columns int
	args           dotArgs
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
	if !within(d.Taps, len(d.In)) || !within(d.Starts, len(d.In)-slices.Max(d.Taps)-reach) || reach < 0 || rows%2 != 0 ||
		len(d.Weights) < depth*width || len(d.Initial) < width || d.Pitch < 0 || len(d.Out) < (rows-1)*d.Pitch+width {
		panic("kernel: the operands of an integer product are smaller than their use")
	}
	tiles := &s.Dots.tiles[d.Kind]
	if tiles[0] == nil {
		d.plain(depth)
		return
	}
	p := &d.args
	p.in, p.taps, p.pitch = address(d.In), address(d.Taps), 4*d.Pitch
	p.tapsEnd, p.unrolled, p.rest = p.taps+uintptr(8*len(d.Taps)), reach&^(dotUnroll-1), reach&(dotUnroll-1)
	// As in Gemm, the next panel is fetched while this one is in use.
	turns := max(1, (rows+TileRows-1)/TileRows*len(d.Taps)*(reach/dotUnroll))
	p.aheadStep = min(s.Panel*s.Dots.Group, (s.Panel*depth+turns-1)/turns)
	for column := 0; column < width; column += s.Panel {
		p.starts, p.initial, p.out = address(d.Starts), address(d.Initial[column:]), address(d.Out[column:])
		p.weights = address(d.Weights) + uintptr(column*depth)
		if p.ahead = p.weights + uintptr(s.Panel*depth); d.Kind != Across {
			p.in = address(d.In[column:])
		}
		variant := int(uint32(min(s.Panel, width-column))/uint32(s.Dots.Unit)) - 1
		if p.tiles = rows / TileRows; p.tiles > 0 {
			tiles[TileRows/2-1][variant](p)
		}
		if p.tiles = 1; rows%TileRows > 0 {
			tiles[rows%TileRows/2-1][variant](p)
		}
	}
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
