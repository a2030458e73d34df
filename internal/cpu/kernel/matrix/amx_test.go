package matrix

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

func testAMX(t *testing.T, k *Kernel, r *rand.Rand) {
	if k.amx != nil && !k.isOnTiles() {
		t.Skip("the system does not permit AMX")
	}
	k.BeginAMX()
	defer k.EndAMX()

	for rows := 1; rows <= AMXRows; rows += 1 + r.IntN(3) {
		c := &AMXCall{Rows: rows, Columns: 1 + r.IntN(3*k.NR)}
		size, width := AMXDepthStep*(1+r.IntN(3)), k.Padded(c.Columns)
		c.A, c.C = guarded.Bytes(r, AMXPadded(rows), size, 4), guarded.Bytes(r, AMXPadded(rows), 4*width, 4)
		c.B, c.Bias = Panels{guarded.Bits[byte](r, size*width), size / k.B.Size()}, guarded.Bits[byte](r, 4*width)
		c.Next = guarded.Bits[byte](r, 1+r.IntN(9000))
		if k.C == F32 {
			fillWithPairs(r, c.A.Data, c.B.Data)
			copy(kernel.As[float32](c.Bias), wholeNumbers(r, width))
		}
		k.MultiplyOnAMX(c)

		for i := range rows {
			for j, got := range kernel.As[uint32](c.C.Data[i*c.C.Pitch:])[:c.Columns] {
				want, column := kernel.As[uint32](c.Bias)[j], c.B.Data[j/k.NR*k.NR*size+4*(j%k.NR):]
				for at := 0; at < size; at += 4 {
					want = addLane(k, want, c.A.Data[i*c.A.Pitch+at:][:4], column[at*k.NR:][:4])
				}
				if got != want {
					t.Fatalf("%d×%d×%d: element %d, %d is %#x, want %#x", rows, size, c.Columns, i, j, got, want)
				}
			}
		}

		c.A.Data = c.A.Data[:len(c.A.Data)-1]
		guarded.MustPanic(t, "a product", func() { k.MultiplyOnAMX(c) })
	}
}

// addLane adds to the bits of a sum the products of the elements in four bytes.
func addLane(k *Kernel, sum uint32, a, b []byte) uint32 {
	if k.C == F32 {
		return math.Float32bits(math.Float32frombits(sum) + float32(dotOfPair(a, b)))
	}
	for i, x := range a {
		sum += uint32(int32(x) * int32(int8(b[i])))
	}
	return sum
}
