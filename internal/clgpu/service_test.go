//go:build linux && amd64

package clgpu

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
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
		s := newSketch()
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
	d := newDriver(f, device, f.TempDir())
	for _, m := range []method{
		{M0: 3, N0: 8, K0: 8, Right: blocks{Lines: 8, Depth: 8, Run: 3, Deep: true}, Splits: 2},
		{M0: 4, N0: 4, K0: 8, Down: 4, Across: 8, Right: blocks{Lines: 4, Depth: 4, Run: 1}},
		{M0: 2, N0: 4, K0: 4, Group: 4, Image: true, Left: blocks{Lines: 2, Depth: 4, Run: 2, Deep: true}},
	} {
		check(f, d.tuning.record(map[problem]method{matrices(13, 28, 19): m}))
		sound, err := os.ReadFile(d.tuning.path())
		check(f, err)
		f.Add(sound)
	}
	tried := map[method]bool{}
	f.Fuzz(func(t *testing.T, file []byte) {
		check(t, os.WriteFile(d.tuning.path(), file, 0o600))
		d.tuning.methods = nil
		fresh := false
		for p, m := range d.tuning.read() {
			_, _ = p.String(), p.flops()
			fresh, tried[m] = fresh || !tried[m], true
		}
		if d.tuning.form(weightShape{}); fresh { // building takes too long to repeat
			oneProduct().verify(t, d, backend.F32)
		}
	})
}

// FuzzProgramCache wants any file but the sound one to count as none. A driver trusts the binaries that it is given.
func FuzzProgramCache(f *testing.F) {
	cache, key, binary := folder(f.TempDir()), digest("key"), []byte("what a driver has built")
	sound := append(checksum(key, binary), binary...)
	check(f, os.Mkdir(cache.programs(), 0o700))
	f.Add(sound)
	f.Add(append(checksum(digest("another"), binary), binary...))
	f.Add(checksum(key, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		check(t, os.WriteFile(filepath.Join(cache.programs(), key), file, 0o600))
		if got := cache.loadProgram(key); slices.Equal(file, sound) != (got != nil) || got != nil && !slices.Equal(got, binary) {
			t.Errorf("got %q", got)
		}
		cache.prune(int64(len(sound)))
	})
}
