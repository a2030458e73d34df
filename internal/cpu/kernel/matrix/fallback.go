package matrix

import "github.com/anylane/anylane/internal/cpu/kernel"

// fallbackNR is the width of a panel in Go. The compiler has registers for the accumulators of two such rows.
const fallbackNR = 4

var fallbacks = [numFormats]Kernel{
	Float32:       newFallback(Float32, F32, F32, F32, multiplyFloat32),
	Int8:          newFallback(Int8, U8, I8, I32, multiplyInt8),
	Int8AMX:       newAMXFallback(Int8AMX, U8, I8, I32),
	BFloat16:      newFallback(BFloat16, U32, U32, F32, multiplyBFloat16),
	BFloat16AMX:   newAMXFallback(BFloat16AMX, U32, U32, F32),
	Int8Depthwise: newFallback(Int8Depthwise, U8, I16, I32, depthwiseInt8),
	Int8MaxPool:   newFallback(Int8MaxPool, U8, None, I32, maxPoolInt8),
	Float16:       newFallback(Float16, F16, F16, F16, multiplyFloat16),
	Float64:       newFallback(Float64, F64, F64, F64, multiplyUniform[float64]),
	Int32:         newFallback(Int32, U32, U32, U32, multiplyUniform[uint32]),
	Int64:         newFallback(Int64, U64, U64, U64, multiplyUniform[uint64]),
	Distances32:   newFallback(Distances32, F32, F32, F32, sumSquaredDifferences[float32]),
	Distances64:   newFallback(Distances64, F64, F64, F64, sumSquaredDifferences[float64]),
	BlockInt4:     newBlockFallback(BlockInt4, U4),
	BlockInt8:     newBlockFallback(BlockInt8, U8),
	BlockCodebook: newBlockFallback(BlockCodebook, U4),
	BlockDotInt4:  newDotFallback(BlockDotInt4, U4),
	BlockDotInt8:  newDotFallback(BlockDotInt8, U8),
}

func newFallback(format Format, a, b, c Element, multiply func(*Call)) Kernel {
	return Kernel{
		Name: "go", Format: format, A: a, B: b, C: c, fallback: multiply,
		MR: 2, NR: fallbackNR, RowStep: 1, ColumnStep: fallbackNR, KR: 1,
	}
}

func newBlockFallback(format Format, b Element) Kernel {
	k := newFallback(format, F32, b, F32, nil)
	k.MR, k.KR = 1, 32/b.Bits()
	return k
}

func newDotFallback(format Format, b Element) Kernel {
	k := newFallback(format, I8, b, F32, nil)
	k.KR = dotRun * b.Bits() / 8
	return k
}

func multiplyFloat32(c *Call) {
	a, b, bias := kernel.As[float32](c.A), kernel.As[float32](c.B.Data), kernel.As[float32](c.Bias)
	for column := 0; column < c.Columns; column += fallbackNR {
		for row := 0; row < len(c.Starts); row += 2 {
			next := min(row+1, len(c.Starts)-1)
			weights := b[column*c.B.Depth+fallbackNR*c.Skip:]
			u0, u1, u2, u3 := bias[column], bias[column+1], bias[column+2], bias[column+3]
			v0, v1, v2, v3 := u0, u1, u2, u3
			for _, tap := range c.Taps {
				second := a[(c.Starts[next]+tap)/4:][:c.Depth]
				for k, x := range a[(c.Starts[row]+tap)/4:][:c.Depth] {
					y, w := second[k], (*[fallbackNR]float32)(weights[fallbackNR*k:])
					u0, u1, u2, u3 = u0+x*w[0], u1+x*w[1], u2+x*w[2], u3+x*w[3]
					v0, v1, v2, v3 = v0+y*w[0], v1+y*w[1], v2+y*w[2], v3+y*w[3]
				}
				weights = weights[fallbackNR*c.Depth:]
			}

			c.storeFloats(row, column, [fallbackNR]float32{u0, u1, u2, u3})
			if next > row {
				c.storeFloats(next, column, [fallbackNR]float32{v0, v1, v2, v3})
			}
		}
	}
}

// storeFloats applies the epilogue to one row of a tile, and stores it.
func (c *Call) storeFloats(row, column int, sums [fallbackNR]float32) {
	out := kernel.As[float32](c.C.Data[row*c.C.Pitch:])[column:]
	for j, sum := range sums[:min(fallbackNR, c.Columns-column)] {
		if c.Residual.Data != nil {
			sum += kernel.As[float32](c.Residual.Data[row*c.Residual.Pitch:])[column+j]
		}
		out[j] = c.Clamp.Apply(sum)
	}
}

// startInt32 sets one row of a tile of C to the bias, and returns it.
func (c *Call) startInt32(row, column int) *[fallbackNR]int32 {
	sums := (*[fallbackNR]int32)(kernel.As[int32](c.C.Data[row*c.C.Pitch:])[column:])
	*sums = [fallbackNR]int32(kernel.As[int32](c.Bias)[column:])
	return sums
}

func multiplyInt8(c *Call) {
	for column := 0; column < c.Columns; column += fallbackNR {
		for row, start := range c.Starts {
			sums, weights := c.startInt32(row, column), c.B.Data[column*c.B.Depth+fallbackNR*c.Skip:]
			for t, tap := range c.Taps {
				addInt8Products(sums, c.A[start+tap:][:c.Depth], weights[fallbackNR*t*c.Depth:])
			}
		}
	}
}

func addInt8Products(sums *[fallbackNR]int32, inputs, weights []byte) {
	a, b, c, d := sums[0], sums[1], sums[2], sums[3]
	for k, input := range inputs {
		x, w := int32(input), (*[fallbackNR]byte)(weights[fallbackNR*k:])
		a, b, c, d = a+x*int32(int8(w[0])), b+x*int32(int8(w[1])), c+x*int32(int8(w[2])), d+x*int32(int8(w[3]))
	}
	*sums = [fallbackNR]int32{a, b, c, d}
}

func depthwiseInt8(c *Call) {
	for column := 0; column < c.Columns; column += fallbackNR {
		weights := kernel.As[int16](c.B.Data)[column*c.B.Depth+fallbackNR*c.Skip:]
		for row, start := range c.Starts {
			sums := c.startInt32(row, column)
			for t, tap := range c.Taps {
				for j, x := range c.A[start+tap+column:][:fallbackNR] {
					sums[j] += int32(x) * int32(weights[fallbackNR*t+j])
				}
			}
		}
	}
}

func maxPoolInt8(c *Call) {
	for column := 0; column < c.Columns; column += fallbackNR {
		for row, start := range c.Starts {
			largest := c.startInt32(row, column)
			for _, tap := range c.Taps {
				for j, x := range c.A[start+tap+column:][:fallbackNR] {
					largest[j] = max(largest[j], int32(x))
				}
			}
		}
	}
}
