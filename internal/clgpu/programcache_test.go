//go:build linux && amd64

package clgpu

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
)

// builds returns how many programs a new driver makes from source to run a small model.
func builds(t *testing.T, p overrides, cache string) int64 {
	t.Helper()
	device, b := forwarded(t, p)
	d := newDriver(t, device, cache)
	s := newTestGraph()
	s.Out(s.relu(s.In(5)))
	s.verify(t, d, backend.F32)
	check(t, d.Close())
	return b.sources.Load()
}

func TestProgramCache(t *testing.T) {
	if cache := os.Getenv(childVariable); cache != "" {
		if n := builds(t, nil, cache); n != 0 {
			t.Errorf("a second process built %d programs", n)
		}
		return
	}

	cache := t.TempDir()
	expect := func(when string, want int64, p overrides, cache string) {
		t.Helper()
		if got := builds(t, p, cache); got != want {
			t.Errorf("%s: %d programs were built, expected %d", when, got, want)
		}
	}
	expect("cold", 1, nil, cache)
	inChild(t, cache)
	files, _ := filepath.Glob(filepath.Join(cache, "programs", "*"))
	sound, err := os.ReadFile(files[0])
	check(t, err)
	flipped := slices.Clone(sound)
	key := filepath.Base(files[0])
	flipped[len(flipped)/2] ^= 1
	for name, damaged := range map[string][]byte{
		"empty": nil, "cut short": sound[:len(sound)/2], "one bit wrong": flipped,
		"refused by the driver": append(clcache.Checksum(key, []byte("nonsense")), "nonsense"...),
	} {
		check(t, os.WriteFile(files[0], damaged, 0o600))
		expect(name, 1, nil, cache)
		expect(name+", then mended", 0, nil, cache)
	}
	expect("another driver", 1, overrides{driverVersion: "next"}, cache)
	expect("a folder that cannot be made", 1, nil, filepath.Join(files[0], "below"))
}
