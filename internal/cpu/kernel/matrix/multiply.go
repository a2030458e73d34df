package matrix

import (
	"math/bits"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Call is the operands of a product. With a(i, t) for the elements from A[Starts[i]+Taps[t]] on, it computes
//
//	C[i][j] = Bias[j] + Σ over t and k of a(i, t)[k] · B[Skip + t·Depth + k][j]
//
// With several taps a row of A is the window of a convolution, which is the indirect convolution of Dukhan (2019). In a
// channel-wise format k is j, and Depth is 1. The order of the terms does not depend on how rows and columns are divided
// among calls.
type Call struct {
	A      []byte
	Starts []int // in bytes, one for each row; see also SetEvenRows
	Taps   []int // in bytes
	Depth  int   // a multiple of KR

	B    Panels
	Skip int
	Next []byte // the B of the next call, to prefetch; nil for what follows B in memory

	Bias    []byte // float32, or int32 if C is, and padded as a panel is
	C       kernel.Bytes
	Columns int // an integer kernel also reads and writes the columns that pad these

	// A floating-point kernel then adds the residual, which may be C itself or empty, and clamps.
	Residual kernel.Bytes
	Clamp    kernel.Clamp
	// An integer kernel that CanRequantise can store its tile as bytes instead, to Requantise.Out and not to C.
	Requantise *Requantisation
	// A Float16 kernel can store its totals here instead, with the columns that pad them.
	Totals kernel.Matrix

	recording  *Prepared // that is being made of this call
	core       coreTracker
	tileTotals tileTotals
	args       tileArgs
	even       [MostEvenRows]int // the multiples of a pitch
	evens      int               // how many of them are filled in
}

// Panels is a packed B: panels of NR columns, one after another. The last is only as wide as Kernel.Padded says, and what
// pads it does not matter. A panel holds KR rows at a time, with those of each column side by side.
type Panels struct {
	Data  []byte
	Depth int // the rows of each panel
}

// From returns the panels from a column on, which is a multiple of NR.
func (k *Kernel) From(p Panels, column int) Panels {
	return Panels{p.Data[column*p.Depth*k.B.Size():], p.Depth}
}

// RowsFrom returns panels of so many columns from a row of the first on, to prefetch.
func (k *Kernel) RowsFrom(p Panels, columns, row int) []byte {
	return p.Data[min(row*k.Padded(min(columns, k.NR))*k.B.Size(), len(p.Data)):]
}

// After returns what follows panels of so many columns, to prefetch.
func (k *Kernel) After(p Panels, columns int) []byte {
	return p.Data[min(k.Padded(columns)*p.Depth*k.B.Size(), len(p.Data)):]
}

// biasSize is the bytes in an element of any bias.
const biasSize = 4

// MostEvenRows is the most rows for SetEvenRows.
const MostEvenRows = 240

// SetEvenRows sets Starts to those of rows that lie a pitch of so many bytes apart. That is quicker than listing them, and
// they need less checking.
func (c *Call) SetEvenRows(rows, pitch int) {
	if c.even[1] != pitch {
		c.evens = 0
	}
	for ; c.evens < max(rows, 2); c.evens++ {
		c.even[c.evens] = c.evens * pitch
	}
	c.Starts = c.even[:rows]
}

// Forget drops the operands, so that they can be freed.
func (c *Call) Forget() {
	c.A, c.B.Data, c.Next, c.Bias, c.C.Data, c.Residual.Data = nil, nil, nil, nil, nil, nil
	c.Totals.Data = nil
}

// tileArgs is what the assembly reads, with distances in bytes. It moves starts, out, residual and ahead on as it goes.
type tileArgs struct {
	tiles                     int
	in, starts, taps, tapsEnd uintptr
	unrolled, rest            int // the bytes of a tap in the main loop, and after it
	tail                      int // lanes in the last vector, or 0 for all
	weights, bias, ahead      uintptr
	aheadStep, panelStep      int
	out, residual             uintptr
	pitch, residualPitch      int
	outStep, residualStep     int
	hasLow, hasHigh           int
	low, high                 float32
	tileTotals                uintptr // for a Float16 kernel; 0 if out is the totals

	scale, shift uintptr // of a requantisation; scale is 0 without one
	flip         uint32
	oddRow       [2]int // the start of a last row that fills no RowStep, and is computed twice

	// For a kernel that requantisesAll. It moves rowSums on too.
	stages                            int
	zeroPoints, rowSums               uintptr
	rowSumsPitch                      int
	sumScale, sumShift, residualScale float32
	lowBytes, highBytes               uint32
}

// Multiply computes a call, which has at least one row, tap and column.
func (k *Kernel) Multiply(c *Call) {
	reach := k.reach(c)
	k.checkInputs(c, reach)
	if k.fallback != nil {
		k.fallback(c)
		return
	}

	p := &c.args
	p.in, p.taps, p.tapsEnd = kernel.Address(c.A), kernel.Address(c.Taps), kernel.End(c.Taps)
	p.unrolled, p.rest = reach&^(k.unroll-1), reach&(k.unroll-1)
	outSize := k.aimOutput(c)
	out, residual := p.out, p.residual

	column := 0
	if len(c.Starts) == 1 && k.gemv != nil && c.Columns >= k.gemvPanels*k.NR {
		column = k.multiplyRow(c, outSize)
	}
	if column == c.Columns {
		return
	}

	c.core.track(c)
	var room [3]kernel.TileRun
	runs, ahead := k.coverRows(len(c.Starts), &room), k.planPrefetch(c, reach)
	bSize, stepBits := k.B.Size(), bits.TrailingZeros(uint(k.ColumnStep))
	for ; column < c.Columns; column += k.NR {
		columns := min(k.NR, c.Columns-column)
		width := k.Padded(columns)
		p.starts, p.tail = kernel.Address(c.Starts), columns&(k.ColumnStep-1)
		if outSize == 8 { // whose lanes count as two
			p.tail *= 2
		}
		p.weights = kernel.Address(c.B.Data) + uintptr(bSize*(column*c.B.Depth+c.Skip*width))
		p.bias = kernel.Address(c.Bias) + uintptr(column*biasSize)
		p.out = out + uintptr(column*outSize)
		if residual != 0 {
			p.residual = residual + uintptr(column*outSize)
		}
		if k.Format.IsChannelwise() {
			p.in = kernel.Address(c.A[column:])
		}
		if r := c.Requantise; r != nil {
			p.aimParameters(r, column)
		}
		k.aimPrefetch(c, column, ahead)
		k.multiplyPanel(c, runs, width>>stepBits-1)
	}
}

// reach returns the bytes of A that a call reads at a tap.
func (k *Kernel) reach(c *Call) int {
	if k.Format.IsChannelwise() {
		return k.Padded(c.Columns)
	}
	return c.Depth * k.A.Size()
}

// checkInputs panics unless A, B and the bias hold all that a call reads.
func (k *Kernel) checkInputs(c *Call, reach int) {
	starts, width := c.Starts, k.Padded(c.Columns)
	if &starts[0] == &c.even[0] {
		starts = starts[len(starts)-1:]
	}
	holdsA := reach >= 0 && allWithin(c.Taps, len(c.A)) && allWithin(starts, len(c.A)-slices.Max(c.Taps)-reach)
	holdsB := c.Skip >= 0 && c.Depth&(k.KR-1) == 0 && c.Skip+len(c.Taps)*c.Depth <= c.B.Depth &&
		len(c.B.Data) >= c.B.Depth*width*k.B.Size()
	if !holdsA || !holdsB || len(c.Bias) < width*biasSize {
		panic("matrix: the operands of a product are smaller than their use")
	}
}

// allWithin reports whether every place is from 0 to last. It gathers sign bits, since it is run for every row.
func allWithin(places []int, last int) bool {
	signs := 0
	for _, at := range places {
		signs |= at | (last - at)
	}
	return signs >= 0
}

// aimOutput checks where the results go, and points the arguments there. It returns the bytes in a result.
func (k *Kernel) aimOutput(c *Call) (size int) {
	p, rows := &c.args, len(c.Starts)
	p.residual, p.residualPitch, p.scale = 0, 0, 0
	switch {
	case c.Requantise != nil:
		k.aimRequantised(c)
		return 1
	case k.Format == Float16 && k.aimHalves(c):
		return 4
	case k.C == I32:
		p.out, p.pitch = c.C.Address(rows, 4*k.Padded(c.Columns)), c.C.Pitch
		return 4
	}

	size = k.C.Size()
	p.out, p.pitch = c.C.Address(rows, size*c.Columns), c.C.Pitch
	if c.Residual.Data != nil {
		p.residual, p.residualPitch = c.Residual.Address(rows, size*c.Columns), c.Residual.Pitch
	}
	p.hasLow, p.hasHigh = c.Clamp.Flags()
	p.low, p.high = c.Clamp.Low, c.Clamp.High
	return size
}

// multiplyRow runs the GEMV kernel on as many columns as it can take, and returns their number.
func (k *Kernel) multiplyRow(c *Call, outSize int) int {
	p, group := &c.args, k.gemvPanels*k.NR
	groups := c.Columns / group
	p.tiles, p.starts, p.bias = groups, kernel.Address(c.Starts), kernel.Address(c.Bias)
	p.weights, p.panelStep = kernel.Address(c.B.Data[c.Skip*k.NR*k.B.Size():]), c.B.Depth*k.NR*k.B.Size()
	p.outStep, p.residualStep = group*outSize, 0
	if p.residual != 0 {
		p.residualStep = p.outStep
	}
	if r := c.Requantise; r != nil {
		p.aimParameters(r, 0)
	}
	if k.C == I32 { // whose kernel moves on by the pitch, which one row has no other use for
		p.pitch = p.outStep
	}
	c.launch(k.gemv, 1)
	return groups * group
}

// coverRows divides rows among the kernel's tiles. With a RowStep of 2 it leaves out an odd row.
func (k *Kernel) coverRows(rows int, runs *[3]kernel.TileRun) []kernel.TileRun {
	if k.RowStep == 1 {
		return kernel.CoverRows(rows, k.MR, runs)
	}
	cover := runs[:0]
	if whole := rows / k.MR; whole > 0 {
		cover = append(cover, kernel.TileRun{Count: whole, Height: k.MR})
	}
	if rest := rows % k.MR &^ 1; rest > 0 {
		cover = append(cover, kernel.TileRun{Count: 1, Height: rest})
	}
	return cover
}

// multiplyPanel runs the tiles of one width over all the rows.
func (k *Kernel) multiplyPanel(c *Call, runs []kernel.TileRun, width int) {
	p := &c.args
	for _, run := range runs {
		p.tiles, p.outStep, p.residualStep = run.Count, run.Height*p.pitch, run.Height*p.residualPitch
		c.launch(k.tile(run.Height, width, c.core.pipeline), run.Height)
	}
	if rows := len(c.Starts); rows&(k.RowStep-1) != 0 {
		pitch, residualPitch, rowSumsPitch := p.pitch, p.residualPitch, p.rowSumsPitch
		p.oddRow = [2]int{c.Starts[rows-1], c.Starts[rows-1]}
		p.tiles, p.starts = 1, kernel.Address(p.oddRow[:])
		p.pitch, p.residualPitch, p.rowSumsPitch = 0, 0, 0
		c.launch(k.tiles[0][width], k.RowStep)
		p.pitch, p.residualPitch, p.rowSumsPitch = pitch, residualPitch, rowSumsPitch
	}
}

// A prefetch fetches the next panel while one is in use, a little in each turn of the main loop.
type prefetch struct{ turns, step int }

func (k *Kernel) planPrefetch(c *Call, reach int) prefetch {
	turnsInTap := reach >> bits.TrailingZeros(uint(k.unroll))
	turns := max(1, (len(c.Starts)+k.MR-1)/k.MR*len(c.Taps)*turnsInTap)
	row := k.NR * k.B.Size()
	return prefetch{turns, min(row*k.KR, (row*len(c.Taps)*c.Depth+turns-1)/turns)}
}

// aimPrefetch points at the panel after the one at a column. Prefetching from a page that is not mapped is slow, so after
// the last panel it must not leave the weights.
func (k *Kernel) aimPrefetch(c *Call, column int, ahead prefetch) {
	p, row := &c.args, k.NR*k.B.Size()
	if column+k.NR < c.Columns {
		p.ahead, p.aheadStep = p.weights+uintptr(row*c.B.Depth), ahead.step
		return
	}

	next := c.Next
	if next == nil {
		next = c.B.Data[min(len(c.B.Data), (column+k.NR)*c.B.Depth*k.B.Size()+c.Skip*row):]
	}
	switch {
	case len(next) < 2*row*k.KR:
		p.ahead, p.aheadStep = p.weights, 0
	case len(next) < ahead.step*ahead.turns:
		p.ahead, p.aheadStep = kernel.Address(next), len(next)/ahead.turns
	default:
		p.ahead, p.aheadStep = kernel.Address(next), ahead.step
	}
}

// Peak measures the operations per second of a loop of nothing but multiply-adds, on one core. A kernel that has no such
// loop gives 0.
func (k *Kernel) Peak() (flops float64) {
	const turns = 20_000 // about 50 µs
	args := &tileArgs{tiles: turns}
	for i := 0; i < 200 && k.peak != nil; i++ {
		start := time.Now()
		k.peak(args)
		flops = max(flops, float64(2*turns*k.MR*k.NR)/max(time.Since(start).Seconds(), 1e-6))
	}
	return flops
}
