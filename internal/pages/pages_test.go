package pages

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestContentsOutlastShed(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	if Map(name).Data != nil {
		t.Error("a missing file was mapped")
	}
	for _, repeats := range []int{0, 1, 100_003} {
		want := bytes.Repeat([]byte("abc"), repeats)
		if err := os.WriteFile(name, want, 0o600); err != nil {
			t.Fatal(err)
		}
		file := Map(name)
		if file.Data == nil && runtime.GOOS != "linux" {
			t.Skip("files are not mapped on this system")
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
