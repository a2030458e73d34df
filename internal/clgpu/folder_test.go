//go:build linux && amd64

package clgpu

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane/internal/backend"
)

// builds returns how many programs a new driver makes from source to run a small model.
func builds(t *testing.T, p pose, cache string) int64 {
	t.Helper()
	device, b := forwarded(t, p)
	d, s := newDriver(t, device, cache), newSketch()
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
	expect := func(when string, want int64, p pose, cache string) {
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
	flipped, key := slices.Clone(sound), filepath.Base(files[0])
	flipped[len(flipped)/2] ^= 1
	for name, damaged := range map[string][]byte{
		"empty": nil, "cut short": sound[:len(sound)/2], "one bit wrong": flipped,
		"refused by the driver": append(checksum(key, []byte("nonsense")), "nonsense"...),
	} {
		check(t, os.WriteFile(files[0], damaged, 0o600))
		expect(name, 1, nil, cache)
		expect(name+", then mended", 0, nil, cache)
	}
	expect("another driver", 1, pose{driverVersion: "next"}, cache)
	expect("a folder that cannot be made", 1, nil, filepath.Join(files[0], "below"))
}

func TestCacheIsBounded(t *testing.T) {
	f := folder(t.TempDir())
	names := []string{digest("newest"), digest("middle"), digest("oldest"), "a file of the user's"}
	for age, name := range names {
		path := filepath.Join(f.programs(), name)
		check(t, writeWhole(path, make([]byte, 100)))
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	f.prune(250)
	for i, name := range names {
		if _, err := os.Stat(filepath.Join(f.programs(), name)); (err != nil) != (i == 2) {
			t.Errorf("file %d: %v", i, err)
		}
	}
}
