//go:build linux && amd64

package clgpu

import (
	"os"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestSoak(t *testing.T) {
	device, b := forwarded(t, nil)
	suite.Soak(t, b.live.Load, anylane.On(backend.NewDevice[anylane.Device](newDriver(t, device, sharedCache()))))
}

// A program is cached by a digest of its source, so that a name in one would have it built again.
func TestNamesNeverReachTheSource(t *testing.T) {
	device, b := forwarded(t, nil)
	cache := t.TempDir()
	for i, name := range []string{"plain", "*/ }\n#error \"%s\x00\\"} {
		s := newTestGraph()
		s.Label = name
		x := s.Add(ops.MatMul{}, s.In(5, 9), s.Weights(9, 7))
		x.Name = name
		s.Out(s.Add(ops.Softmax{}, s.Map(ir.Exp, x)), s.Add(ops.Gather{}, x, s.InputOf(tensor.Of([]int64{1}, 1))))
		built := during(&b.sources, func() { s.verify(t, newDriver(t, device, cache), backend.F32) })
		if (built > 0) != (i == 0) {
			t.Errorf("with the name %q, %d programs were built", name, built)
		}
	}
}

// FuzzTuningFile runs a product with whatever the file says. It must be right.
func FuzzTuningFile(f *testing.F) {
	device := mainDevice(f)
	cache := f.TempDir()
	d := newDriver(f, device, cache)
	for _, m := range []gemm.Config{
		{M0: 3, N0: 8, K0: 8, Right: gemm.Layout{Lines: 8, Depth: 8, Run: 3, Deep: true}, Splits: 2},
		{M0: 4, N0: 4, K0: 8, LocalM: 4, LocalN: 8, Right: gemm.Layout{Lines: 4, Depth: 4, Run: 1}},
		{M0: 2, N0: 4, K0: 4, Group: 4, Image: true, Left: gemm.Layout{Lines: 2, Depth: 4, Run: 2, Deep: true}},
	} {
		check(f, d.Tuning.Record(map[gemm.Problem]gemm.Config{matrices(13, 28, 19): m}))
		sound, err := os.ReadFile(d.Tuning.Path())
		check(f, err)
		f.Add(sound)
	}

	tried := map[gemm.Config]bool{}
	f.Fuzz(func(t *testing.T, file []byte) {
		check(t, os.WriteFile(d.Tuning.Path(), file, 0o600))
		d.Tuning = clcache.NewTuning(&device.Info, clcache.Dir(cache))
		fresh := false
		for p, m := range d.Tuning.Read() {
			_, _ = p.String(), p.Flops()
			fresh = fresh || !tried[m]
			tried[m] = true
		}
		d.Tuning.WeightFormat(gemm.WeightShape{})
		if fresh { // building takes too long to repeat
			oneProduct().verify(t, d, backend.F32)
		}
	})
}
