package pages

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestContentsOutlastShed(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	if _, err := Open(name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	for _, repeats := range []int{0, 1, 100_003} {
		want := bytes.Repeat([]byte("abc"), repeats)
		if err := os.WriteFile(name, want, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := Open(name)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if !bytes.Equal(file.Data, want) {
				t.Errorf("the contents of a file of %d bytes differ", len(want))
			}
			file.Shed()
		}
		file.Close()
	}
}
