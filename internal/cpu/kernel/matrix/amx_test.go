package matrix

import (
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

func testAMX(t *testing.T, k *Kernel, r *rand.Rand) {
	if k.amx != nil && !k.HasAMX() {
		t.Skip("the system does not permit AMX")
	}
	k.BeginAMX()
	defer k.EndAMX()

	for rows := 1; rows <= AMXRows; rows += 1 + r.IntN(3) {
		c := &AMXCall{Rows: rows, Columns: 1 + r.IntN(3*k.NR)}
		depth, width := AMXDepthStep*(1+r.IntN(3)), k.Padded(c.Columns)
		c.A, c.C = guarded.Bytes(r, AMXPadded(rows), depth, 1), guarded.Bytes(r, AMXPadded(rows), 4*width, 4)
		c.B, c.Bias = Panels{guarded.Bits[byte](r, depth*width), depth}, guarded.Bits[int32](r, width)
		c.Next = guarded.Bits[byte](r, 1+r.IntN(9000))
		k.MultiplyOnAMX(c)

		for i := range rows {
			for j, got := range kernel.As[int32](c.C.Data[i*c.C.Pitch:])[:c.Columns] {
				want, panel := c.Bias[j], c.B.Data[j/k.NR*k.NR*depth:]
				for at, x := range c.A.Data[i*c.A.Pitch:][:depth] {
					want += int32(x) * int32(int8(panel[(at/k.KR*k.NR+j%k.NR)*k.KR+at%k.KR]))
				}
				if got != want {
					t.Fatalf("%d×%d×%d: element %d, %d is %d, want %d", rows, depth, c.Columns, i, j, got, want)
				}
			}
		}

		c.A.Data = c.A.Data[:len(c.A.Data)-1]
		guarded.MustPanic(t, "a product", func() { k.MultiplyOnAMX(c) })
	}
}
