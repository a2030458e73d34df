package matrix

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// int8Result returns one element of C.
func int8Result(k *Kernel, c *Call, row, j int) int32 {
	result := kernel.As[int32](c.Bias)[j]
	for n, tap := range c.Taps {
		x := c.A[c.Starts[row]+tap:]
		switch k.Format {
		case Int8MaxPool:
			result = max(result, int32(x[j]))
		case Int8Depthwise:
			result += int32(x[j]) * int32(kernel.As[int16](c.B.Data)[placeInB(k, c, n, 0, j)])
		default:
			for depth := range c.Depth {
				result += (int32(x[depth*k.A.Size()]) - k.AOffset) * int32(int8(c.B.Data[placeInB(k, c, n, depth, j)]))
			}
		}
	}
	return result
}

func testInt8(t *testing.T, k *Kernel, r *rand.Rand) {
	for _, rows := range slices.Repeat([]int{1, 4, 6, 9, 17}, 60) {
		c := randomInt8Call(r, k, rows, 1+r.IntN(2*k.NR+1))
		c.core = coreTracker{isa.Pipeline(r.IntN(int(isa.NumPipelines))), math.MaxInt64} // any core can run any schedule
		checkAccumulators(t, k, c)
		for _, output := range []Output{Requantised, RequantisedSum} {
			checkRequantisingInRegisters(t, k, r, c, output)
		}
	}
}

func TestSmallWeights(t *testing.T) {
	eachKernel(t, Int8, func(t *testing.T, usual *Kernel, r *rand.Rand) {
		if usual.ForWeights([]byte{1, smallWeight + 1}, 0) != usual || usual.ForWeights([]byte{128 - smallWeight - 1}, 0x80) != usual {
			t.Error("a large weight is taken for a small one")
		}
		k := usual.ForWeights([]byte{128 - smallWeight, 128 + smallWeight}, 0x80)
		if usual.smallWeights != nil && k == usual {
			t.Error("small weights are taken for large ones")
		}

		for i, rows := range slices.Repeat([]int{1, 4, 6, 9, 17}, 20) {
			c := randomInt8Call(r, k, rows, 1+r.IntN(2*k.NR+1))
			for j, w := range c.B.Data {
				c.B.Data[j] = byte(min(max(int8(w), -smallWeight), smallWeight))
			}
			for j := 0; j < len(c.A) && i%2 == 0; j += k.A.Size() {
				c.A[j] = math.MaxUint8
			}
			checkAccumulators(t, k, c)
			checkRequantisingInRegisters(t, k, r, c, Requantised)
		}
	})
}

func TestRowSums(t *testing.T) {
	eachKernel(t, Int8, func(t *testing.T, k *Kernel, r *rand.Rand) {
		if k.ForRowSums().KR != k.KR || k.ForRowSums().A != k.A {
			t.Fatal("the row sums need another A")
		}
		k = k.ForRowSums()
		for _, rows := range slices.Repeat([]int{1, 4, 6, 9, 17}, 20) {
			c := randomInt8Call(r, k, rows, 1)
			for i := range c.B.Data {
				c.B.Data[i] &= 1
			}
			checkAccumulators(t, k, c)
		}
	})
}

// randomInt8Call has its weights as Panels describes. It has enough depth and taps for every loop of a kernel to turn twice.
func randomInt8Call(r *rand.Rand, k *Kernel, rows, columns int) *Call {
	c, _ := randomCall(r, k, rows, columns)
	width, reach := k.Padded(columns), k.Padded(columns)
	if k.Format.IsChannelwise() {
		c.Taps = r.Perm(20)[:1+r.IntN(12)]
	} else {
		c.Depth = r.IntN(48/k.KR+1) * k.KR
		reach = c.Depth * k.A.Size()
	}
	c.B.Depth = c.Skip + len(c.Taps)*c.Depth

	c.A = guarded.Bits[byte](r, slices.Max(c.Starts)+slices.Max(c.Taps)+reach)
	for i := 1; i < len(c.A) && k.A == U16; i += 2 {
		c.A[i] = 0
	}
	c.B.Data = guarded.Bits[byte](r, c.B.Depth*width*k.B.Size())
	if k.ArrangesDepthwise() {
		weights := kernel.As[int16](c.B.Data)
		for i := range weights {
			weights[i] %= 256
		}
	}
	c.Bias, c.C = guarded.Bits[byte](r, 4*width), guarded.Bytes(r, rows, 4*width, 4)
	return c
}

// arrange puts the weights and the bias of a call in the form that the kernel wants.
func arrange(k *Kernel, c *Call) {
	for column := 0; column < c.Columns && k.ArrangesDepthwise(); column += k.NR {
		corrections := make([]int32, k.Padded(min(k.NR, c.Columns-column)))
		k.ArrangeDepthwise(c.B.Data[2*placeInB(k, c, 0, 0, column):], len(c.Taps), corrections)
		for j, correction := range corrections {
			kernel.As[int32](c.Bias)[column+j] += correction
		}
	}
}

func checkAccumulators(t *testing.T, k *Kernel, c *Call) {
	rows := len(c.Starts)
	wanted := make([]int32, rows*c.Columns)
	for at := range wanted {
		wanted[at] = int8Result(k, c, at/c.Columns, at%c.Columns)
	}

	arrange(k, c)
	k.Multiply(c)
	for at, want := range wanted {
		row, j := at/c.Columns, at%c.Columns
		if got := kernel.As[int32](c.C.Data[row*c.C.Pitch:])[j]; got != want {
			t.Fatalf("%d×%d×%d: row %d, column %d is %d, want %d", rows, c.Columns, c.Depth, row, j, got, want)
		}
	}
}

// randomRequantisation is for the accumulators in C. Some columns are within the bounds, and some are far beyond them.
func randomRequantisation(r *rand.Rand, k *Kernel, c *Call, output Output) *Requantisation {
	rows, width := len(c.Starts), k.Padded(c.Columns)
	low := func() float32 { return float32(9 * r.IntN(2)) }
	high := func() float32 { return float32(255 - 5*r.IntN(2)) }
	add := QuantisedAdd{r.Float32(), r.Float32() * float32(r.IntN(3)), -50 * r.Float32(), low(), high()}
	q := &Requantisation{
		Output: output, Rows: rows, Columns: c.Columns,
		Accumulators: kernel.As[int32](c.C.Data), Pitch: c.C.Pitch / 4,
		Scale: guarded.Normal(r, width), Shift: guarded.Normal(r, width),
		Quantiser: Quantiser{low(), high(), add, r.IntN(2) == 0},
		Out:       guarded.Bytes(r, rows, c.Columns, 1), Residual: guarded.Bytes(r, rows, c.Columns, 3),
	}

	magnitudes := []float32{1e-7, 1e-7, 1e-3, 1e-7, 1e3}
	for j := range q.Scale {
		q.Scale[j] *= magnitudes[j%len(magnitudes)]
		q.Shift[j] *= 100
	}
	if r.IntN(2) == 0 && k.CanRequantise(output, c.Columns, true) {
		q.RowSumsPitch = 1 + r.IntN(2)
		q.ZeroPoints, q.RowSums = guarded.Bits[int32](r, width), guarded.Bits[int32](r, (rows-1)*q.RowSumsPitch+1)
	}
	return q
}

// checkRequantisingInRegisters wants just what Requantise makes of the accumulators in C.
func checkRequantisingInRegisters(t *testing.T, k *Kernel, r *rand.Rand, c *Call, output Output) {
	if !k.CanRequantise(output, c.Columns, false) {
		c.Columns = k.Padded(c.Columns)
	}
	if !k.CanRequantise(output, c.Columns, false) {
		return
	}
	fused := randomRequantisation(r, k, c, output)
	apart := *fused
	apart.Out.Data = slices.Clone(fused.Out.Data)
	k.Requantise(&apart)

	c.Requantise = fused
	k.Multiply(c)
	if !slices.Equal(fused.Out.Data, apart.Out.Data) {
		t.Fatalf("output %d, %d×%d: got %v, want %v", output, fused.Rows, c.Columns, fused.Out.Data, apart.Out.Data)
	}
}

// Halves round to even in registers too. Weights of 0 leave each accumulator its bias.
func TestTiesInRegisters(t *testing.T) {
	eachKernel(t, Int8, func(t *testing.T, k *Kernel, r *rand.Rand) {
		const columns = 640 // halves from −32 to 288
		if !k.CanRequantise(Requantised, columns, false) {
			return
		}
		c := randomInt8Call(r, k, 1, columns)
		clear(c.B.Data)
		for j := range columns {
			kernel.As[int32](c.Bias)[j] = int32(j)
		}
		c.Requantise = &Requantisation{
			Output: Requantised, Quantiser: Quantiser{High: 255}, Out: guarded.Bytes(r, 1, columns, 0),
			Scale: slices.Repeat([]float32{0.5}, columns), Shift: slices.Repeat([]float32{-32}, columns),
		}

		k.Multiply(c)
		for j, got := range c.Requantise.Out.Data {
			if want := min(max(math.RoundToEven(float64(j)/2-32), 0), 255); float64(got) != want {
				t.Fatalf("%v becomes %d", float64(j)/2-32, got)
			}
		}
	})
}

// exactRequantisation has small multiples of powers of two for its numbers, so that every step is exact and ties occur.
func exactRequantisation(r *rand.Rand, k *Kernel, output Output) *Requantisation {
	q := &Requantisation{Output: output, Rows: 1 + r.IntN(3), Columns: 1 + r.IntN(8*k.ColumnStep), RowSumsPitch: 2}
	q.Quantiser = Quantiser{3, 250, QuantisedAdd{0.75, 0.5, -20.25, 7, 241}, r.IntN(2) == 0}
	q.Pitch = k.Padded(q.Columns)

	small := func(n int) []int32 {
		values := guarded.Bits[int32](r, n)
		for i := range values {
			values[i] %= int32(3 + 10*n)
		}
		return values
	}
	q.Accumulators = small(q.Rows * q.Pitch)
	if r.IntN(2) == 0 {
		q.ZeroPoints, q.RowSums = small(q.Pitch), small(2*q.Rows-1)
	}
	q.Scale, q.Shift = guarded.Make[float32](q.Pitch), guarded.Make[float32](q.Pitch)
	for j := range q.Pitch {
		q.Scale[j], q.Shift[j] = float32(r.IntN(9)-4)/8, float32(r.IntN(999))/4
	}

	q.Out, q.Residual = guarded.Bytes(r, q.Rows, 4*q.Columns, 4), guarded.Bytes(r, q.Rows, q.Columns, 1)
	if output >= Requantised {
		q.Out = guarded.Bytes(r, q.Rows, q.Columns, 1)
	}
	return q
}

// storeExpected stores what one element of an exactRequantisation must be, in a row of the output.
func storeExpected(q *Requantisation, out []byte, row, j int) {
	sum := q.Accumulators[row*q.Pitch+j]
	if q.ZeroPoints != nil {
		sum -= q.ZeroPoints[j] * q.RowSums[2*row]
	}
	value := float64(sum)*float64(q.Scale[j]) + float64(q.Shift[j])
	rounded := math.RoundToEven(min(max(value, 3), 250))
	if q.Output == RequantisedSum {
		residual := float64(q.Residual.Data[row*q.Residual.Pitch+j])
		rounded = math.RoundToEven(min(max(rounded*0.75+residual/2-20.25, 7), 241))
	}

	switch {
	case q.Output == Accumulated:
		binary.NativeEndian.PutUint32(out[4*j:], uint32(sum))
	case q.Output == Dequantised:
		binary.NativeEndian.PutUint32(out[4*j:], math.Float32bits(float32(value)))
	case q.Signed:
		out[j] = byte(int(rounded) - 128)
	default:
		out[j] = byte(rounded)
	}
}

func TestRequantise(t *testing.T) {
	eachKernel(t, Int8, func(t *testing.T, k *Kernel, r *rand.Rand) {
		for i := range 240 {
			q := exactRequantisation(r, k, Output(i)%outputs)
			want := slices.Clone(q.Out.Data)
			for at := range q.Rows * q.Columns {
				storeExpected(q, want[at/q.Columns*q.Out.Pitch:], at/q.Columns, at%q.Columns)
			}
			k.Requantise(q)
			if !slices.Equal(q.Out.Data, want) {
				t.Fatalf("output %d, %d×%d: got %v, want %v", q.Output, q.Rows, q.Columns, q.Out.Data, want)
			}
		}
	})
}
