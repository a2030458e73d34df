package matrix

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/x448/float16"
)

func randomLayout(r *rand.Rand, k *Kernel) *DotLayout {
	blocks := []int{16, 32, 32, 48, 128, MostDotBlock}
	return &DotLayout{
		Block: blocks[r.IntN(len(blocks))], Blocks: 1 + r.IntN(3),
		HasZeroPoints: r.IntN(2) == 0, ZeroPoint: weightOf(k, byte(r.Uint32())), HasHalfScales: k.ReadsHalfScales && r.IntN(2) == 0,
	}
}

// weightOf returns the weight in the low bits of a byte.
func weightOf(k *Kernel, b byte) int32 {
	if k.B == I8 {
		return int32(int8(b))
	}
	return int32(b) & (1<<k.B.Bits() - 1)
}

// dotWeights are random panels, with the numbers that they stand for.
type dotWeights struct {
	packed []byte
	real   [][]float64 // by column
}

// randomDotWeights has random bytes, or else only the given one beside the scales.
func randomDotWeights(r *rand.Rand, k *Kernel, l *DotLayout, columns int, only ...byte) dotWeights {
	parts, bits := k.DotBlock(l), k.B.Bits()
	w := dotWeights{guarded.Bits[byte](r, k.Padded(columns)/k.NR*l.Blocks*parts.Size), make([][]float64, columns)}
	for i := 0; i < len(w.packed) && only != nil; i++ {
		w.packed[i] = only[0]
	}

	for column := range k.Padded(columns) {
		for block := range l.Blocks {
			data, j, zeroPoint := w.packed[(column/k.NR*l.Blocks+block)*parts.Size:], column%k.NR, l.ZeroPoint
			if l.HasZeroPoints {
				data[j] = byte(weightOf(k, byte(r.Uint32())))
				zeroPoint = weightOf(k, data[j])
			}
			scale := float32(r.NormFloat64()) / float32(l.Block<<bits)
			if l.HasHalfScales {
				half := float16.Fromfloat32(scale)
				binary.NativeEndian.PutUint16(data[parts.Scales+2*j:], half.Bits())
				scale = half.Float32()
			} else {
				binary.NativeEndian.PutUint32(data[parts.Scales+4*j:], math.Float32bits(scale))
			}

			for depth := 0; depth < l.Block && column < columns; depth++ {
				group := depth / k.KR
				b := data[parts.Weights+(group*bits/8*k.NR+j)*k.KR+depth%k.KR] >> (group * bits % 8)
				w.real[column] = append(w.real[column], float64(weightOf(k, b)-zeroPoint)*float64(scale))
			}
		}
	}
	return w
}

// roundedRow returns what a row stands for once it is quantised.
func roundedRow(row []float32, block int) (rounded []float64) {
	for part := range slices.Chunk(row, block) {
		largest := max(slices.Max(part), -slices.Min(part), leastMagnitude)
		for _, x := range part {
			rounded = append(rounded, math.RoundToEven(float64(x*(127/largest)))*float64(largest)/127)
		}
	}
	return rounded
}

// newDotCall quantises the rows, and returns a call without a bias or an epilogue.
func newDotCall(r *rand.Rand, k *Kernel, l *DotLayout, rows [][]float32, w dotWeights) *DotCall {
	c := &DotCall{DotLayout: l, A: guarded.Bits[byte](r, len(rows)*l.RowBytes()), B: w.packed, Rows: len(rows), Columns: len(w.real)}
	c.Bias, c.C = make([]float32, k.Padded(c.Columns)), guarded.Matrix(r, c.Rows, c.Columns)
	in := guarded.Make[float32](len(rows[0]))
	for i, row := range rows {
		first := i / k.MR * k.MR
		copy(in, row)
		k.Quantise(&Quantisation{DotLayout: l, In: in, Tile: c.A[first*l.RowBytes():], Row: i - first, Rows: min(k.MR, c.Rows-first)})
	}
	return c
}

func checkDot(t *testing.T, r *rand.Rand, k *Kernel, l *DotLayout, rows [][]float32, w dotWeights) {
	t.Helper()
	c := newDotCall(r, k, l, rows, w)
	residual, clamp, epilogue := guarded.Epilogue(r, c.Rows, c.Columns)
	c.Bias, c.Residual, c.Clamp = guarded.Normal(r, len(c.Bias)), residual, clamp

	var rounded [][]float64
	for _, row := range rows {
		rounded = append(rounded, roundedRow(row, l.Block))
	}
	guarded.Check(t, fmt.Sprintf("%d×%d with %+v", c.Rows, c.Columns, *l), c.C, c.Rows, c.Columns, func(i, j int) float64 {
		sum := float64(c.Bias[j])
		for depth, x := range rounded[i] {
			sum += x * w.real[j][depth]
		}
		return epilogue(sum, i, j)
	}, func() { k.MultiplyDot(c) })
}

func normalRows(r *rand.Rand, count, depth int) (rows [][]float32) {
	for range count {
		rows = append(rows, slices.Clone(guarded.Normal(r, depth)))
	}
	return rows
}

func testBlockDot(t *testing.T, k *Kernel, r *rand.Rand) {
	for rows := 1; rows <= 2*k.MR+1; rows++ {
		for _, columns := range []int{1, k.NR - 1, k.NR, k.NR + 1, 2 * k.NR, 3*k.NR + 2} {
			l := randomLayout(r, k)
			depth := l.Blocks*l.Block - r.IntN(2)*r.IntN(l.Block)
			checkDot(t, r, k, l, normalRows(r, rows, depth), randomDotWeights(r, k, l, columns))
		}
	}
}

func eachDotKernel(t *testing.T, test func(*testing.T, *Kernel, *rand.Rand)) {
	eachKernel(t, BlockDotInt4, test)
	eachKernel(t, BlockDotInt8, test)
}

// Some kernels add products in 16 bits, and all take the sum of a block as 16 bits.
func TestDotProductsDoNotSaturate(t *testing.T) {
	eachDotKernel(t, func(t *testing.T, k *Kernel, r *rand.Rand) {
		rows := [][]float32{slices.Repeat([]float32{1}, MostDotBlock), slices.Repeat([]float32{-1}, MostDotBlock)}
		for _, weight := range []byte{0xff, 0x80, 0x7f} {
			for _, hasZeroPoints := range []bool{false, true} {
				l := &DotLayout{Block: MostDotBlock, Blocks: 1, HasZeroPoints: hasZeroPoints, ZeroPoint: weightOf(k, ^weight)}
				checkDot(t, r, k, l, rows, randomDotWeights(r, k, l, k.NR, weight))
			}
		}
	})
}

func TestActivationsRoundTiesToEven(t *testing.T) {
	eachDotKernel(t, func(t *testing.T, k *Kernel, r *rand.Rand) {
		l := &DotLayout{Block: 16, Blocks: 1}
		row := []float32{127, 0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 126.5, -125.5, 0.49, -0.51}
		checkDot(t, r, k, l, [][]float32{row}, randomDotWeights(r, k, l, k.NR))
	})
}

func TestSpecialActivationsKeepToTheirRow(t *testing.T) {
	eachDotKernel(t, func(t *testing.T, k *Kernel, r *rand.Rand) {
		l := &DotLayout{Block: 32, Blocks: 2, ZeroPoint: 8}
		for _, special := range []float32{0, 1e-39, 1e-37, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())} {
			rows := normalRows(r, 3, 64)
			clear(rows[1])
			rows[1][r.IntN(64)] = special
			c := newDotCall(r, k, l, rows, randomDotWeights(r, k, l, k.NR))
			k.MultiplyDot(c)

			for i := range rows {
				for _, y := range c.C.Row(i, c.Columns) {
					wantsNaN, wantsZero := i == 1 && !kernel.IsFinite(special), i == 1 && kernel.IsFinite(special)
					if math.IsNaN(float64(y)) != wantsNaN || wantsZero && math.Abs(float64(y)) > 1e-30 {
						t.Fatalf("with %v in row 1, row %d has %v", special, i, y)
					}
				}
			}
		}
	})
}

func TestShortBlocksNeverReachAssembly(t *testing.T) {
	eachDotKernel(t, func(t *testing.T, k *Kernel, r *rand.Rand) {
		for name, spoil := range map[string]func(*DotCall){
			"A":            func(c *DotCall) { c.A = c.A[1:] },
			"B":            func(c *DotCall) { c.B = c.B[1:] },
			"the bias":     func(c *DotCall) { c.Bias = c.Bias[1:] },
			"the results":  func(c *DotCall) { c.C.Pitch += k.NR },
			"the residual": func(c *DotCall) { c.Residual = c.C.From(0, 1) },
			"the block":    func(c *DotCall) { c.Block-- },
		} {
			l := &DotLayout{Block: 32, Blocks: 1}
			c := newDotCall(r, k, l, normalRows(r, 2, 32), randomDotWeights(r, k, l, k.NR))
			spoil(c)
			guarded.MustPanic(t, name, func() { k.MultiplyDot(c) })
		}

		l := &DotLayout{Block: 32, Blocks: 1}
		for name, q := range map[string]*Quantisation{
			"the tile": {DotLayout: l, In: make([]float32, 32), Tile: make([]byte, 2*l.RowBytes()-1), Rows: 2},
			"the row":  {DotLayout: l, In: make([]float32, 32), Tile: make([]byte, l.RowBytes()), Row: 1, Rows: 1},
			"a block":  {DotLayout: l, In: make([]float32, 33), Tile: make([]byte, l.RowBytes()), Rows: 1},
		} {
			guarded.MustPanic(t, name, func() { k.Quantise(q) })
		}
	})
}
