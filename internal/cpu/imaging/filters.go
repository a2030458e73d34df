package imaging

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// A spot is where a filter reads: one of the rows that it is over, and the bytes from that row's start.
type spot struct{ row, offset int }

// over asks for the rows that a filter of some height is over.
func (b *band) over(y, height int) {
	b.near = b.near[:0]
	for i := range height {
		b.near = append(b.near, b.before.row(y+i-height/2))
	}
	if source, next := b.before, y+height/2+1; source.image != nil && next < source.height {
		b.Ahead[0] = source.image[next*source.pitch:]
	}
}

// at sets the operands of a kernel to spots in some rows.
func (b *band) at(out []byte, count int, rows [][]byte, spots []spot) *pixel.Line {
	in := slices.Grow(b.In[:0], len(spots))[:len(spots)]
	for i, s := range spots {
		in[i] = rows[s.row][s.offset:]
	}
	b.In, b.Out, b.Count = in, out, count
	return &b.Line
}

// A sweep is one pass of a convolution.
type sweep struct {
	pixel.Weighing
	spots []spot
}

// spotsOf returns the weights that are not zero, or else one that is, with their spots in rows of elements that are
// step bytes apart.
func spotsOf[T int | float64](weights []T, width, step int) (kept []T, spots []spot) {
	for i, w := range weights {
		if w != 0 || kept == nil && i == len(weights)-1 {
			kept, spots = append(kept, w), append(spots, spot{i / width, i % width * step})
		}
	}
	return kept, spots
}

// wholeWeights returns a kernel, and after it the offset, as multiples of the largest unit fraction that divides them.
func wholeWeights(weights []float64, offset float64) (multiples []int, divisor int) {
	all := append(slices.Clip(weights), offset)
	for divisor = 1; divisor <= 256; divisor++ {
		if !slices.ContainsFunc(all, func(w float64) bool {
			times := w * float64(divisor)
			return math.Abs(times-math.Round(times)) > 1e-6 || math.Abs(times) > math.MaxInt16
		}) {
			for _, w := range all {
				multiples = append(multiples, int(math.Round(w*float64(divisor))))
			}
			return multiples, divisor
		}
	}
	return nil, 0
}

// wordSweeps returns the passes of a kernel whose sums are exact in 16 bits, or nil.
func wordSweeps(op imageops.Filter2D, weights []float64, separate bool, channels int) []sweep {
	multiples, divisor := wholeWeights(weights, op.Offset)
	if multiples == nil {
		return nil
	}
	q := pixel.Quotient{Offset: multiples[len(weights)], Divisor: divisor, Absolute: op.Absolute}
	multiples = multiples[:len(weights)]
	for _, m := range multiples {
		q.Low, q.High = q.Low+255*min(m, 0), q.High+255*max(m, 0)
	}
	var sweeps []sweep
	exact := true
	add := func(pass pixel.Pass, weights []int, width, step int) {
		weights, spots := spotsOf(weights, width, step)
		w, ok := pixel.WeighWords(pass, weights, q)
		sweeps, exact = append(sweeps, sweep{w, spots}), exact && ok
	}
	// Small weights cost half as much in one pass, which then wins up to 3×3.
	separate = separate && (len(multiples) > 9 || max(-q.Low, q.High) > 255*pixel.PairedWeight)
	if column, row := wholeFactors(multiples, op.Width); separate && column != nil {
		add(pixel.FirstPass, column, 1, 0)
		add(pixel.SecondPass, row, op.Width, 2*channels)
	} else {
		add(pixel.OnlyPass, multiples, op.Width, channels)
	}
	if !exact {
		return nil
	}
	return sweeps
}

// wholeFactors returns a column and a row of whole numbers whose product is a kernel, or nil.
func wholeFactors(weights []int, width int) (column, row []int) {
	pivot := slices.IndexFunc(weights, func(w int) bool { return w != 0 })
	if pivot < 0 {
		return nil, nil
	}
	row = slices.Clone(weights[pivot-pivot%width:][:width])
	common := 0
	for _, w := range row {
		for w != 0 {
			common, w = w, common%w
		}
	}
	for i := range row {
		row[i] /= common
	}
	for i, w := range weights {
		if i%width == 0 {
			column = append(column, weights[i+pivot%width]/row[pivot%width])
		}
		if w != column[i/width]*row[i%width] {
			return nil, nil
		}
	}
	return column, row
}

// sweepsOf returns the cheapest passes for a pixel. Storing and loading the sums between two costs about two taps.
func sweepsOf(op imageops.Filter2D, weights []float64, channels int) []sweep {
	taps := func(weights []float64) int { kept, _ := spotsOf(weights, 1, 0); return len(kept) }
	column, row, separate := imageops.SeparateKernel(weights, op.Width)
	separate = separate && taps(column)+taps(row)+2 <= taps(weights)
	if sweeps := wordSweeps(op, weights, separate, channels); sweeps != nil {
		return sweeps
	}
	one := func(pass pixel.Pass, weights []float64, width, step int) sweep {
		weights, spots := spotsOf(weights, width, step)
		return sweep{pixel.WeighFloats(pass, weights, op.Offset, op.Absolute), spots}
	}
	if separate {
		return []sweep{one(pixel.FirstPass, column, 1, 0), one(pixel.SecondPass, row, op.Width, 4*channels)}
	}
	return []sweep{one(pixel.OnlyPass, weights, op.Width, channels)}
}

// longest returns the most bytes that a filter is asked for at once, and the bytes that it reads besides.
func (t *bandTask) longest(n imageops.Neighbourhood) (size, margins int) {
	return max(t.width*t.channels, longestRun), (n.Width - 1) * t.channels
}

func (t *bandTask) conv(op imageops.Filter2D) {
	size, margins := t.longest(op.Neighbourhood)
	var all [][]sweep
	var parts []int // where the result of each kernel goes, if there are several
	operations := 0
	for _, weights := range op.Kernels {
		sweeps := sweepsOf(op, weights, t.channels)
		for _, s := range sweeps {
			operations += s.SumSize() * (1 + len(s.spots))
		}
		if all = append(all, sweeps); len(op.Kernels) > 1 {
			parts = append(parts, t.reserve(size))
		}
	}
	sums := t.reserve(4 * (size + margins))
	t.filter(op.Neighbourhood, operations, func(b *band, out []byte, near [][]byte) {
		for i, sweeps := range all {
			rows, to := near, out
			if parts != nil {
				to = b.memory[parts[i]:]
			}
			if len(sweeps) == 2 {
				t.set.Weigh(b.at(b.memory[sums:], len(out)+margins, rows, sweeps[0].spots), &sweeps[0].Weighing)
				rows = [][]byte{b.memory[sums:]}
			}
			last := &sweeps[len(sweeps)-1]
			t.set.Weigh(b.at(to, len(out), rows, last.spots), &last.Weighing)
		}
		if parts != nil {
			l := b.on(out, len(out))
			for _, at := range parts {
				l.In = append(l.In, b.memory[at:])
			}
			t.set.Choose(l, pixel.Clamped)
		}
	})
}

func (t *bandTask) rank(op imageops.RankFilter) {
	choice := [...]pixel.Choice{pixel.Darkest, pixel.Median, pixel.Brightest}[op.Rank]
	_, spots := spotsOf(slices.Repeat([]int{1}, op.Width*op.Height), op.Width, t.channels)
	if op.Rank == imageops.RankMedian || len(spots) <= 9 {
		t.filter(op.Neighbourhood, 1+len(spots)*len(spots)/8, func(b *band, out []byte, rows [][]byte) {
			t.set.Choose(b.at(out, len(out), rows, spots), choice)
		})
		if t.flat != nil && op.Width == 3 && op.Height == 3 {
			t.flat.twice = func(b *band, out, in []byte) {
				t.set.ChooseTwice(b.on(out, b.size, in), choice, t.channels)
			}
		}
		return
	}
	size, margins := t.longest(op.Neighbourhood)
	columns := t.reserve(size + margins)
	t.filter(op.Neighbourhood, op.Width+op.Height, func(b *band, out []byte, rows [][]byte) {
		t.set.Choose(b.on(b.memory[columns:], len(out)+margins, rows...), choice)
		t.set.Choose(b.at(out, len(out), [][]byte{b.memory[columns:]}, spots[:op.Width]), choice)
	})
}

func (t *bandTask) threshold(op imageops.Threshold) {
	masks := [4]uint8{op.Rest.Keep, op.Rest.Set, op.Above.Keep, op.Above.Set}
	t.each(2, func(b *band, out, in []byte) { t.set.Threshold(b.on(out, len(out), in), op.Value, masks) })
}
