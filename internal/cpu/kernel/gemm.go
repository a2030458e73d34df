package kernel

import (
	"slices"
	"time"
)

// A Gemm multiplies rows that are read in place by packed weights:
//
//	Out[i][j] = Epilogue(Bias[j] + Σ over t and k of In[Starts[i]+Taps[t]+k] · W[t·Depth+k][j])
//
// With several taps a row is the window of a convolution. The order in which terms are added does not
// depend on how rows and columns were divided among calls.
type Gemm struct {
	In      []float32
	Starts  []int // one for each row; see also Evenly
	Taps    []int
	Depth   int
	Weights Panels
	Skip    int       // rows of the weights before W[0]
	Next    []float32 // the weights of the next call, to fetch early; nil for those that follow in memory
	Bias    []float32 // padded to whole vectors
	Out     Matrix
	Columns int
	Epilogue
	args  tileArgs
	even  [MostEven]int // the multiples of a pitch
	evens int           // how many are filled in
}

// MostEven is the most rows for Evenly.
const MostEven = 240

// Evenly sets the Starts to those of rows that lie a pitch apart. That is quicker than listing them, and they need
// less checking.
func (g *Gemm) Evenly(rows, pitch int) {
	if g.even[1] != pitch {
		g.evens = 0
	}
	for ; g.evens < max(rows, 2); g.evens++ {
		g.even[g.evens] = g.evens * pitch
	}
	g.Starts = g.even[:rows]
}

// Forget drops the operands, so that they can be freed.
func (g *Gemm) Forget() {
	g.In, g.Weights.Data, g.Bias, g.Out.Data, g.Residual.Data = nil, nil, nil, nil, nil
}

// Panels is a matrix that has been cut into panels of Set.Panel columns, each stored whole, row by row. The last is
// only as many vectors wide as it must be; what fills its last vector does not matter.
type Panels struct {
	Data []float32
	Rows int
}

// From returns the panels from a column on, which is a multiple of Set.Panel.
func (p Panels) From(column int) Panels { return Panels{p.Data[column*p.Rows:], p.Rows} }

// gemvPanels is how many panels a single row is multiplied by at once.
const gemvPanels = 4

// Gemm computes g, which has at least one row, tap and column.
func (s *Set) Gemm(g *Gemm) {
	rows, depth := len(g.Starts), len(g.Taps)*g.Depth
	extremes := g.Starts
	if &g.Starts[0] == &g.even[0] {
		extremes = g.Starts[rows-1:]
	}
	if !within(g.Taps, len(g.In)) || !within(extremes, len(g.In)-slices.Max(g.Taps)-g.Depth) || g.Depth < 0 ||
		g.Skip < 0 || g.Skip+depth > g.Weights.Rows || len(g.Bias) < s.Padded(g.Columns) ||
		len(g.Weights.Data) < g.Weights.Rows*s.Padded(g.Columns) {
		panic("kernel: the operands of a product are smaller than their use")
	}
	if s.peak == nil {
		g.plain()
		return
	}
	p := &g.args
	p.aim(g.Out, &g.Epilogue, rows, g.Columns)
	out, residual := p.out, p.residual
	p.in, p.taps, p.unrolled, p.rest = address(g.In), address(g.Taps), 4*(g.Depth&^3), 4*(g.Depth&3)
	p.tapsEnd = p.taps + uintptr(8*len(g.Taps))
	// While a panel is in use the next is fetched, spread over all the turns of the inner loop, a row at most in each.
	turns := max(1, (rows+TileRows-1)/TileRows*len(g.Taps)*(g.Depth/4))
	aheadStep := min(4*s.Panel, (4*s.Panel*depth+turns-1)/turns)
	column := 0
	if group := gemvPanels * s.Panel; rows == 1 && g.Columns >= group {
		p.tiles, p.starts, p.bias, column = g.Columns/group, address(g.Starts), address(g.Bias), g.Columns/group*group
		p.weights, p.inStep = address(g.Weights.Data)+uintptr(4*g.Skip*s.Panel), 4*s.Panel*g.Weights.Rows
		if p.outStep, p.residualStep = 4*group, 0; residual != 0 {
			p.residualStep = p.outStep
		}
		s.gemv(p)
	}
	for ; column < g.Columns; column += s.Panel {
		columns := min(s.Panel, g.Columns-column)
		width := s.Padded(columns)
		p.starts, p.tail = address(g.Starts), columns&(s.Lanes-1)
		p.bias, p.out = address(g.Bias[column:]), out+uintptr(4*column)
		p.weights = address(g.Weights.Data) + uintptr(4*(column*g.Weights.Rows+g.Skip*width))
		if p.ahead = p.weights + uintptr(4*s.Panel*g.Weights.Rows); residual != 0 {
			p.residual = residual + uintptr(4*column)
		}
		if p.aheadStep = aheadStep; column+s.Panel >= g.Columns {
			// A prefetch from a page that is not there is slow, and so none may leave the weights.
			next := g.Next
			if next == nil {
				next = g.Weights.Data[min(len(g.Weights.Data), (column+s.Panel)*g.Weights.Rows+g.Skip*s.Panel):]
			}
			if p.ahead, p.aheadStep = address(next), min(aheadStep, 4*len(next)/turns); len(next) < 2*s.Panel {
				p.ahead, p.aheadStep = p.weights, 0
			}
		}
		variant := width/s.Lanes - 1
		p.cover(rows, func(height int) func(*tileArgs) { return s.gemm[height-1][variant] })
	}
}

// within reports whether every place is from 0 to last. It gathers sign bits, since it is run for every row.
func within(places []int, last int) bool {
	signs := 0
	for _, at := range places {
		signs |= at | (last - at)
	}
	return signs >= 0
}

// plain keeps two rows of a panel's sums in variables, which is as many as the compiler has registers for.
func (g *Gemm) plain() {
	for column := 0; column < g.Columns; column += 4 {
		for row := 0; row < len(g.Starts); row += 2 {
			next := min(row+1, len(g.Starts)-1)
			weights, bias := g.Weights.From(column).Data[4*g.Skip:], g.Bias[column:column+4]
			a0, a1, a2, a3 := bias[0], bias[1], bias[2], bias[3]
			b0, b1, b2, b3 := a0, a1, a2, a3
			for _, tap := range g.Taps {
				second := g.In[g.Starts[next]+tap:][:g.Depth]
				for k, a := range g.In[g.Starts[row]+tap:][:g.Depth] {
					b, w := second[k], (*[4]float32)(weights[4*k:])
					a0, a1, a2, a3 = a0+a*w[0], a1+a*w[1], a2+a*w[2], a3+a*w[3]
					b0, b1, b2, b3 = b0+b*w[0], b1+b*w[1], b2+b*w[2], b3+b*w[3]
				}
				weights = weights[4*g.Depth:]
			}
			sums := [2][4]float32{{a0, a1, a2, a3}, {b0, b1, b2, b3}}
			for i := range next - row + 1 {
				for j, sum := range sums[i][:min(4, g.Columns-column)] {
					g.Out.Data[(row+i)*g.Out.Pitch+column+j] = g.apply(sum, row+i, column+j)
				}
			}
		}
	}
}

// Peak measures the floating-point operations per second of a loop of nothing but multiply-adds, on one core. The set
// "go" has no such loop, and gives 0.
func (s *Set) Peak() (flops float64) {
	const turns = 20_000 // about 50 µs
	args := &tileArgs{tiles: turns}
	for i := 0; i < 200 && s.peak != nil; i++ {
		start := time.Now()
		s.peak(args)
		flops = max(flops, float64(2*turns*TileRows*s.Panel)/max(time.Since(start).Seconds(), 1e-6))
	}
	return flops
}
