package anylane_test

import (
	"strings"
	"testing"
)

func TestOnlyTheCommandLinksImageDecoders(t *testing.T) {
	linked := goTool(t, nil, "list", "-deps", ".", "./gpu", "./graph", "./opencl", "./tensor", "./vision",
		"./cmd/libanylane")
	for _, name := range []string{"gen2brain", "wazero", "kovidgoyal"} {
		if strings.Contains(linked, name) {
			t.Errorf("the library links %s", name)
		}
	}
}

// purego makes a program dynamic, and needs cgo on Android.
func TestImageDecodersBringNoLoaderToBuildsWithout(t *testing.T) {
	for _, build := range []struct {
		system, tags string
		decodes      bool
	}{
		{"linux", "noopencl", false},
		{"linux", "noopencl,nodynamic", true},
		{"android", "", false},
		{"android", "nodynamic", true},
	} {
		environment := []string{"CGO_ENABLED=0", "GOARCH=arm64", "GOOS=" + build.system}
		linked := goTool(t, environment, "list", "-tags", build.tags, "-deps", "./cmd/anylane")
		if strings.Contains(linked, "purego") || strings.Contains(linked, "gen2brain") != build.decodes {
			t.Errorf("%+v links:\n%s", build, linked)
		}
	}
}
