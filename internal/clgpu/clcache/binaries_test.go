package clcache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestCacheIsBounded(t *testing.T) {
	f := Dir(t.TempDir())
	names := []string{Digest("newest"), Digest("middle"), Digest("oldest"), "a file of the user's"}
	for age, name := range names {
		path := filepath.Join(f.programsPath(), name)
		check(t, WriteAtomically(path, make([]byte, 100)))
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	f.prune(250)
	for i, name := range names {
		if _, err := os.Stat(filepath.Join(f.programsPath(), name)); (err != nil) != (i == 2) {
			t.Errorf("file %d: %v", i, err)
		}
	}
}

// FuzzProgramCache wants any file but the sound one to count as none. A driver trusts the binaries that it is given.
func FuzzProgramCache(f *testing.F) {
	cache := Dir(f.TempDir())
	key := Digest("key")
	binary := []byte("what a driver has built")
	sound := append(Checksum(key, binary), binary...)
	check(f, os.Mkdir(cache.programsPath(), 0o700))
	f.Add(sound)
	f.Add(append(Checksum(Digest("another"), binary), binary...))
	f.Add(Checksum(key, nil))
	f.Fuzz(func(t *testing.T, file []byte) {
		check(t, os.WriteFile(filepath.Join(cache.programsPath(), key), file, 0o600))
		if got := cache.loadProgram(key); slices.Equal(file, sound) != (got != nil) || got != nil && !slices.Equal(got, binary) {
			t.Errorf("got %q", got)
		}
		cache.prune(int64(len(sound)))
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
