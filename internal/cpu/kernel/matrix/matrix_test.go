package matrix

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// The kernels are compared with loops that are written here from their descriptions. Being in the table is what gets one
// tested: each format has a test, which is given every kernel of that format that the processor can run.

var formatTests = [numFormats]func(*testing.T, *Kernel, *rand.Rand){
	Float32: testFloat32, Int8: testInt8, Int8AMX: testAMX, Int8Depthwise: testInt8, Int8MaxPool: testInt8,
	BlockInt4: testBlocks, BlockInt8: testBlocks, BlockCodebook: testBlocks,
	BlockDotInt4: testBlockDot, BlockDotInt8: testBlockDot,
	Float16: testFloat16, BFloat16: testBFloat16, BFloat16AMX: testAMX,
	Float64: testUniform[float64], Int32: testUniform[uint32], Int64: testUniform[uint64],
	Distances32: testUniform[float32], Distances64: testUniform[float64],
}

func eachKernel(t *testing.T, format Format, test func(*testing.T, *Kernel, *rand.Rand)) {
	for k := range Usable(format, isa.Available()[0]) {
		t.Run(fmt.Sprint(k.Name, "/format", format), func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func TestKernels(t *testing.T) {
	for format, test := range formatTests {
		eachKernel(t, Format(format), test)
	}
}

func TestSelectKeepsToTheFeatures(t *testing.T) {
	for _, features := range isa.Available() {
		set := Select(features)
		for format, k := range set {
			if k.Format != Format(format) || !features.Has(k.Needs) {
				t.Errorf("%v: the kernel for format %d is of format %d, and needs %v", features, format, k.Format, k.Needs)
			}
		}
		for i := range accelerated {
			if k := &accelerated[i]; k.Needs == features && set[k.Format] != k {
				t.Errorf("%v has its own kernel for format %d, but takes that for %s", features, k.Format, set[k.Format].Name)
			}
		}
		// A panel of block-quantised weights is dequantised into one panel for the float32 kernel.
		if max(set[BlockInt4].NR, set[BlockInt8].NR, set[BlockCodebook].NR) > set[Float32].NR {
			t.Errorf("%v: block-quantised panels are wider than float32 ones", features)
		}
	}
}

// randomCall returns a call without its operands, whose rows and taps start at random elements of A. It also returns the
// elements of A that it reads.
func randomCall(r *rand.Rand, k *Kernel, rows, columns int) (c *Call, elements int) {
	c = &Call{Starts: r.Perm(40)[:rows], Taps: r.Perm(9)[:1+r.IntN(3)], Columns: columns}
	for _, places := range [][]int{c.Starts, c.Taps} {
		for i := range places {
			places[i] *= k.A.Size()
		}
	}
	if r.IntN(2) == 0 {
		c.SetEvenRows(rows, r.IntN(12)*k.A.Size())
	}

	c.Depth, c.Skip = r.IntN(11)*k.KR, r.IntN(3)*k.KR
	reach := c.Depth
	if k.Format.IsChannelwise() {
		c.Depth, reach = 1, k.Padded(columns)
	}
	c.B.Depth = c.Skip + len(c.Taps)*c.Depth
	return c, (slices.Max(c.Starts)+slices.Max(c.Taps))/k.A.Size() + reach
}

// placeInB returns the element of the panels that a term of a column is multiplied by.
func placeInB(k *Kernel, c *Call, tap, depth, column int) int {
	first, row := column/k.NR*k.NR, c.Skip+tap*c.Depth+depth
	width := k.Padded(min(k.NR, c.Columns-first))
	return first*c.B.Depth + (row/k.KR*width+column-first)*k.KR + row%k.KR
}

func testFloat32(t *testing.T, k *Kernel, r *rand.Rand) {
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 13, 17} {
		panels := 2
		if rows == 1 {
			panels = 10 // for the GEMV kernel
		}
		for columns := 1; columns <= panels*k.NR+1; columns += 1 + r.IntN(2) {
			c, elements := randomCall(r, k, rows, columns)
			a, b := guarded.Normal(r, elements), guarded.Normal(r, c.B.Depth*k.Padded(columns))
			bias, out := guarded.Normal(r, k.Padded(columns)), guarded.Matrix(r, rows, columns)
			residual, clamp, epilogue := guarded.Epilogue(r, rows, columns)
			c.A, c.B.Data, c.Bias = kernel.As[byte](a), kernel.As[byte](b), kernel.As[byte](bias)
			c.C, c.Residual, c.Clamp = out.Bytes(), residual.Bytes(), clamp

			guarded.Check(t, fmt.Sprintf("%d×%d×%d", rows, columns, c.Depth), out, rows, columns, func(i, j int) float64 {
				sum := float64(bias[j])
				for n, tap := range c.Taps {
					for depth := range c.Depth {
						sum += float64(a[(c.Starts[i]+tap)/4+depth]) * float64(b[placeInB(k, c, n, depth, j)])
					}
				}
				return epilogue(sum, i, j)
			}, func() { k.Multiply(c) })
		}
	}
}

func testBlocks(t *testing.T, k *Kernel, r *rand.Rand) {
	bits := k.B.Bits()
	for i := range 10 {
		c := &BlockCall{Blocks: 1 + r.IntN(3), Words: 1 + r.IntN(3)}
		c.Quantised, c.Scales = guarded.Bits[uint32](r, c.Blocks*c.Words*k.NR), guarded.Normal(r, c.Blocks*k.NR)
		for j := range c.Scales {
			c.Scales[j] /= float32(int(1) << bits)
		}
		c.ZeroPoints.Pitch = i % 2 * k.NR
		c.ZeroPoints.Data = guarded.Normal(r, (c.Blocks-1)*c.ZeroPoints.Pitch+k.NR)
		c.Codebook = guarded.Normal(r, 16)
		rows := c.Blocks * c.Words * k.KR
		weight := func(row, j int) float64 {
			block, quantised := row/k.KR/c.Words, c.Quantised[row/k.KR*k.NR+j]>>(row%k.KR*bits)%(1<<bits)
			value := float64(quantised)
			if k.Format == BlockCodebook {
				value = float64(c.Codebook[quantised])
			}
			return (value - float64(c.ZeroPoints.Row(block, k.NR)[j])) * float64(c.Scales[block*k.NR+j])
		}

		c.Out = guarded.Matrix(r, rows, k.NR)
		guarded.Check(t, fmt.Sprint("dequantising ", i), c.Out, rows, k.NR, weight, func() { k.Dequantise(c) })

		x := guarded.Normal(r, rows)
		c.A, c.NegatedSums, c.Out = guarded.Make[float32](rows), guarded.Make[float32](c.Blocks), guarded.Matrix(r, 1, k.NR)
		clear(c.NegatedSums)
		for row, v := range x {
			c.A[row] = v * k.PlaceValue(row)
			c.NegatedSums[row/k.KR/c.Words] -= v
		}
		guarded.Check(t, fmt.Sprint("multiplying ", i), c.Out, 1, k.NR, func(_, j int) (sum float64) {
			for row, v := range x {
				sum += float64(v) * weight(row, j)
			}
			return sum
		}, func() { k.MultiplyBlocks(c) })
	}
}

func TestShortSlicesNeverReachAssembly(t *testing.T) {
	for _, format := range []Format{Float32, Int8} {
		eachKernel(t, format, func(t *testing.T, k *Kernel, r *rand.Rand) {
			row, width := 8*k.A.Size(), k.Padded(1)
			for name, spoil := range map[string]func(*Call){
				"A":           func(c *Call) { c.A = c.A[1:] },
				"even rows":   func(c *Call) { c.SetEvenRows(3, row+k.A.Size()) },
				"a tap":       func(c *Call) { c.Taps[0] = k.A.Size() },
				"B":           func(c *Call) { c.B.Data = c.B.Data[1:] },
				"rows of B":   func(c *Call) { c.Skip = k.KR },
				"the bias":    func(c *Call) { c.Bias = c.Bias[1:] },
				"the results": func(c *Call) { c.C.Pitch += 8 * width },
			} {
				c := &Call{
					A: make([]byte, 3*row), Starts: []int{0, row, 2 * row}, Taps: []int{0}, Depth: 8, Columns: 1,
					B: Panels{make([]byte, 8*width*k.B.Size()), 8}, Bias: make([]byte, 4*width), C: guarded.Bytes(r, 3, 4*width, 0),
				}
				k.Multiply(c)
				spoil(c)
				guarded.MustPanic(t, name, func() { k.Multiply(c) })
			}
		})
	}
}
