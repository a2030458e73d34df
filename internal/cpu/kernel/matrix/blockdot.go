package matrix

// This file multiplies block-quantised weights by activations that are quantised to int8 in the same blocks, as ONNX Runtime
// does at accuracy level 4 (W4A8 and W8A8). The products of a block are summed in int32, and then scaled in float32:
//
//	C[i][j] = Bias[j] + Σ over blocks of aScale[i] · bScale[j] · (Σ a[i][k] · b[k][j] − zeroPoint[j] · Σ a[i][k])
//
// Each operand is one stream, in the order in which a kernel reads it. One packing of the weights serves any number of rows.

import (
	"encoding/binary"
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/x448/float16"
)

const (
	// DotStep is the depth of one turn of a kernel's loop. A block is a multiple of it.
	DotStep = 16
	// MostDotBlock keeps the sum of a block's activations within 16 bits.
	MostDotBlock = 256
	// dotRun is how many activations of a row lie side by side: what I8MM multiplies at once.
	dotRun = 8
	// mostDotTile is the accumulators of the largest tile of any kernel.
	mostDotTile = 6 * 32
)

// A DotLayout describes both operands of a BlockDotInt4 or BlockDotInt8 kernel.
//
// The weights are panels of NR columns, of which the last is padded. For each block, a panel has:
//
//	zero points   if HasZeroPoints: a byte for each column, signed if B is I8
//	weights       KR bytes of each column in turn; a 4-bit weight shares its byte with the one KR further on, which is above it
//	scales        a float32 for each column, or a float16 if HasHalfScales
//
// The activations are tiles of MR rows, of which the last may have fewer. For each block, a tile has:
//
//	sums          an int32 for each row: minus the sum of its activations, times ZeroPoint unless HasZeroPoints
//	activations   8 of each row in turn
//	scales        a float32 for each row
type DotLayout struct {
	Block, Blocks int // the depth of a block, and how many there are
	HasZeroPoints bool
	ZeroPoint     int32 // otherwise, that of every block
	HasHalfScales bool  // only for a kernel that ReadsHalfScales
}

// RowBytes returns the size of a row of activations.
func (l *DotLayout) RowBytes() int { return l.Blocks * (4 + l.Block + 4) }

// A DotBlock is where the parts of a block of weights start within it, and its size, in bytes.
type DotBlock struct{ Weights, Scales, Size int }

// DotBlock returns the parts of one block of a panel.
func (k *Kernel) DotBlock(l *DotLayout) (b DotBlock) {
	if l.HasZeroPoints {
		b.Weights = k.NR
	}
	b.Scales = b.Weights + k.NR*l.Block*k.B.Bits()/8
	b.Size = b.Scales + 4*k.NR
	if l.HasHalfScales {
		b.Size = b.Scales + 2*k.NR
	}
	return b
}

// ScaleAt returns one of the scales that start a slice.
func (l *DotLayout) ScaleAt(scales []byte, column int) float32 {
	if l.HasHalfScales {
		return float16.Frombits(binary.NativeEndian.Uint16(scales[2*column:])).Float32()
	}
	return math.Float32frombits(binary.NativeEndian.Uint32(scales[4*column:]))
}

func (k *Kernel) checkLayout(l *DotLayout) {
	isBlock := l.Block > 0 && l.Block <= MostDotBlock && l.Block%DotStep == 0
	if !isBlock || l.Blocks < 1 || l.HasHalfScales && !k.ReadsHalfScales {
		panic("matrix: the kernel cannot read this layout of blocks")
	}
}

// A DotCall is the operands of a BlockDotInt4 or BlockDotInt8 kernel. The result of a row or a column does not depend on
// which others share its call.
type DotCall struct {
	*DotLayout
	A, B          []byte // from the start of a tile, and of a panel
	Rows, Columns int
	Bias          []float32 // padded as a panel is

	C        kernel.Matrix
	Residual kernel.Matrix // added to the result, unless it is empty
	Clamp    kernel.Clamp

	edge [mostDotTile]float32 // the results of a panel that C has not all the columns of
	args dotArgs
}

// Forget drops the operands, so that they can be freed.
func (c *DotCall) Forget() {
	c.DotLayout, c.A, c.B, c.Bias, c.C.Data, c.Residual.Data = nil, nil, nil, nil, nil, nil
}

// dotArgs is what the assembly reads, with distances in bytes. It moves bias, out and residual on as it goes.
type dotArgs struct {
	in, weights, bias            uintptr
	panels, blocks, steps        int
	hasZeroPoints, hasHalfScales int
	out, residual                uintptr
	pitch, residualPitch         int
	outStep, residualStep        int
	hasLow, hasHigh              int
	low, high                    float32
}

// MultiplyDot computes a call. Each tile of rows goes through all the panels, so that a single row reads the weights as one
// stream.
func (k *Kernel) MultiplyDot(c *DotCall) {
	k.checkLayout(c.DotLayout)
	panelBytes, width := c.Blocks*k.DotBlock(c.DotLayout).Size, k.Padded(c.Columns)
	if len(c.A) < c.Rows*c.RowBytes() || len(c.B) < width/k.NR*panelBytes || len(c.Bias) < width {
		panic("matrix: the operands of a product are smaller than their use")
	}

	whole := c.Columns &^ (k.NR - 1)
	for row := 0; row < c.Rows; row += k.MR {
		rows, column := min(k.MR, c.Rows-row), 0
		if whole > 0 && k.dotTiles != nil {
			k.dotPanels(c, row, rows, whole)
			column = whole
		}
		for ; column < c.Columns; column += k.NR {
			k.dotEdge(c, c.A[row*c.RowBytes():], c.B[column/k.NR*panelBytes:], c.Bias[column:], rows)
			k.storeEdge(c, row, rows, column)
		}
	}
}

// dotPanels runs the assembly on the first columns of a tile, which are whole panels.
func (k *Kernel) dotPanels(c *DotCall, row, rows, columns int) {
	p := c.aim(c.A[row*c.RowBytes():], c.B, c.Bias, columns/k.NR)
	p.out, p.pitch, p.outStep = c.C.From(row, 0).Address(rows, columns), 4*c.C.Pitch, 4*k.NR
	if c.Residual.Data != nil {
		p.residual, p.residualPitch = c.Residual.From(row, 0).Address(rows, columns), 4*c.Residual.Pitch
		p.residualStep = p.outStep
	}
	p.hasLow, p.hasHigh = c.Clamp.Flags()
	p.low, p.high = c.Clamp.Low, c.Clamp.High
	k.dotTiles[rows-1](p)
}

// aim points the arguments at the inputs, with no output and no epilogue.
func (c *DotCall) aim(a, b []byte, bias []float32, panels int) *dotArgs {
	c.args = dotArgs{
		in: kernel.Address(a), weights: kernel.Address(b), bias: kernel.Address(bias),
		panels: panels, blocks: c.Blocks, steps: c.Block / DotStep,
	}
	if c.HasZeroPoints {
		c.args.hasZeroPoints = 1
	}
	if c.HasHalfScales {
		c.args.hasHalfScales = 1
	}
	return &c.args
}

// dotEdge multiplies a tile by one panel, into the call's own memory.
func (k *Kernel) dotEdge(c *DotCall, a, b []byte, bias []float32, rows int) {
	edge := kernel.Matrix{Data: c.edge[:], Pitch: k.NR}
	if k.dotTiles == nil {
		for row := range rows {
			copy(edge.Row(row, k.NR), bias)
			k.addDotRow(c.DotLayout, edge.Row(row, k.NR), tileRow{a, row, rows}, b)
		}
		return
	}

	p := c.aim(a, b, bias, 1)
	p.out, p.pitch = edge.Address(rows, k.NR), 4*k.NR
	k.dotTiles[rows-1](p)
}

// storeEdge applies the epilogue to the results of dotEdge, and stores the columns that C has.
func (k *Kernel) storeEdge(c *DotCall, row, rows, column int) {
	columns := min(k.NR, c.Columns-column)
	for i := range rows {
		out := c.C.From(row+i, column).Row(0, columns)
		for j, total := range c.edge[i*k.NR:][:columns] {
			if c.Residual.Data != nil {
				total += c.Residual.Data[(row+i)*c.Residual.Pitch+column+j]
			}
			out[j] = c.Clamp.Apply(total)
		}
	}
}

// A tileRow is one row of a tile of activations, from the start of some block on.
type tileRow struct {
	data      []byte
	row, rows int
}

func (t tileRow) sum() *int32 { return &kernel.As[int32](t.data)[t.row] }

func (t tileRow) run(depth int) *[dotRun]byte {
	return (*[dotRun]byte)(t.data[(4+depth)*t.rows+dotRun*t.row:])
}

func (t tileRow) scale(block int) *float32 {
	return &kernel.As[float32](t.data[(4+block)*t.rows:])[t.row]
}

func (t tileRow) next(block int) tileRow {
	t.data = t.data[(4+block+4)*t.rows:]
	return t
}

// addDotRow is the kernel in Go, whose KR is a run of activations or, for 4-bit weights, half of one.
func (k *Kernel) addDotRow(l *DotLayout, totals []float32, a tileRow, b []byte) {
	parts := k.DotBlock(l)
	for range l.Blocks {
		var sums [fallbackNR]int32
		for j := range sums {
			sums[j] = *a.sum()
			if l.HasZeroPoints {
				sums[j] *= int32(b[j])
			}
		}

		weights := b[parts.Weights:]
		for depth := 0; depth < l.Block; depth += dotRun {
			if k.B == U4 {
				addNibbleProducts(&sums, a.run(depth), weights)
			} else {
				addByteProducts(&sums, a.run(depth), weights)
			}
			weights = weights[fallbackNR*k.KR:]
		}

		for j, sum := range sums {
			totals[j] += float32(sum) * *a.scale(l.Block) * l.ScaleAt(b[parts.Scales:], j)
		}
		a, b = a.next(l.Block), b[parts.Size:]
	}
}

func addNibbleProducts(sums *[fallbackNR]int32, run *[dotRun]byte, weights []byte) {
	const kr = dotRun / 2
	w := (*[fallbackNR * kr]byte)(weights)
	a, b, c, d := sums[0], sums[1], sums[2], sums[3]
	for k := range kr {
		low, high := int32(int8(run[k])), int32(int8(run[kr+k]))
		a += low*int32(w[k]&15) + high*int32(w[k]>>4)
		b += low*int32(w[kr+k]&15) + high*int32(w[kr+k]>>4)
		c += low*int32(w[2*kr+k]&15) + high*int32(w[2*kr+k]>>4)
		d += low*int32(w[3*kr+k]&15) + high*int32(w[3*kr+k]>>4)
	}
	*sums = [fallbackNR]int32{a, b, c, d}
}

func addByteProducts(sums *[fallbackNR]int32, run *[dotRun]byte, weights []byte) {
	w := (*[fallbackNR * dotRun]byte)(weights)
	a, b, c, d := sums[0], sums[1], sums[2], sums[3]
	for k := range dotRun {
		x := int32(int8(run[k]))
		a, b, c, d = a+x*int32(w[k]), b+x*int32(w[dotRun+k]), c+x*int32(w[2*dotRun+k]), d+x*int32(w[3*dotRun+k])
	}
	*sums = [fallbackNR]int32{a, b, c, d}
}
