//go:build linux && amd64

package clgpu

import (
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// Each step reads what the one before it has written, with other work-items.
func TestSmallStepsShareALaunch(t *testing.T) {
	for _, c := range []struct {
		name                     string
		heads, rotations, tables int
		launches                 int64
	}{
		{"one launch", 14, 3, 1, 1}, {"too many steps", 2, 6, 1, 2}, {"too many buffers", 2, 3, 3, 2}, {"too large", 70, 3, 1, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			device, b := forwarded(t, nil)
			s := newTestGraph()
			x, position := s.In(1, c.heads, 1, 64), s.InputOf(tensor.Of([]int64{0}, 1, 1))
			var cosines, sines *ir.Value
			for i := range c.rotations {
				if i < c.tables {
					cosines, sines = s.Weights(3, 32), s.Weights(3, 32)
				}
				x = s.Add(ops.Rotary{Interleaved: i%2 == 1}, x, cosines, sines, position)
			}
			starts := s.Add(ops.Reshape{}, position, ir.Ints(1))
			s.Out(s.Add(ops.CacheWrite{}, s.In(1, c.heads, 0, 64), x, starts, ir.Ints(1), ir.Ints(2)))

			m := s.compile(t, withFamily(newDriver(t, device, sharedCache()), opencl.NVIDIA))
			s.run(t, m)
			if got := during(&b.launches, func() { s.run(t, m) }); got != c.launches {
				t.Errorf("got %d launches, expected %d", got, c.launches)
			}
		})
	}
}
