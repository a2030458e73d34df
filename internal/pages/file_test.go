package pages

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestContentsOutlastEviction(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	for _, repeats := range []int{1, 100_003, ResidentWindow} {
		want := bytes.Repeat([]byte("abc"), repeats)
		if err := os.WriteFile(name, want, 0o600); err != nil {
			t.Fatal(err)
		}
		opened, err := os.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		file := Map(opened, 0, int64(len(want)))
		opened.Close()
		if file == nil && runtime.GOOS != "linux" {
			t.Skip("files are not mapped on this system")
		}
		for range 2 {
			got := make([]byte, len(want))
			Copy(got, file.Data)
			if !bytes.Equal(got, want) {
				t.Errorf("the contents of a file of %d bytes differ", len(want))
			}
			file.Evict()
		}
		last := file.Data[len(want)-1:]
		if !IsMapped(last) || IsMapped(want) {
			t.Error("the file is not told from the heap")
		}
		file.Close()
		if IsMapped(last) {
			t.Error("a closed file is still listed")
		}
	}
}
