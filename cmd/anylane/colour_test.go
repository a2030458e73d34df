package main

import (
	"bytes"
	"image/color"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
)

// newProfileShell has a Display P3 photo, the same values without a profile, and the same colours in sRGB.
func newProfileShell(t *testing.T) *shell {
	files := map[string][]byte{}
	for _, name := range []string{"p3-icc.png", "untagged.png", "p3-in-srgb.png"} {
		data, err := os.ReadFile(filepath.Join("internal", "picture", "testdata", "profiles", name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = data
	}

	s := newShell(t)
	for name, data := range files {
		s.write(name, data)
	}
	s.write("colour.onnx", identity(tinyonnx.Float, 1, 3, "h", "w"))
	return s
}

func TestEveryCommandCarriesTheProfile(t *testing.T) {
	s := newProfileShell(t)
	want := picture.ProfileOf(s.read("p3-icc.png"))
	for _, line := range []string{"filter p3-icc.png gaussian:3", "demo p3-icc.png", "run colour.onnx p3-icc.png"} {
		s.succeeds(line + " -o out.png")
		if got := picture.ProfileOf(s.read("out.png")); !got.IsRGB() || !reflect.DeepEqual(got, want) {
			t.Errorf("%s drops the profile", line)
		}
	}
}

func TestWhatCannotHoldTheProfileIsConverted(t *testing.T) {
	s := newProfileShell(t)
	for _, rest := range []string{"box:3 -o out.ppm", "box:3 -o out.bmp", "box:3 -o out.pgm", "convert:gray box:3 -o out.png"} {
		firstBlock := func(input string) color.RGBA {
			s.succeeds("filter " + input + " " + rest)
			return s.readPhoto(outputOf(rest)).RGBAAt(8, 8)
		}
		want, got := firstBlock("p3-in-srgb.png"), firstBlock("p3-icc.png")
		if got != want || picture.ProfileOf(s.read(outputOf(rest))).IsRGB() {
			t.Errorf("%s: got %v, want %v and no profile", rest, got, want)
		}
	}
}

func TestAModelGetsTheStoredValues(t *testing.T) {
	s := newProfileShell(t)
	s.succeeds("run colour.onnx p3-icc.png -o tagged.npy")
	s.succeeds("run colour.onnx untagged.png -o untagged.npy")
	if !bytes.Equal(s.read("tagged.npy"), s.read("untagged.npy")) {
		t.Error("the profile changes the input")
	}
}

func TestAMaskHasNoProfile(t *testing.T) {
	s := newProfileShell(t)
	axes := tinyonnx.Field(5, tinyonnx.Field(1, "axes"), tinyonnx.Field(8, 1), tinyonnx.Field(20, 7))
	reduce := tinyonnx.Field(1, tinyonnx.Field(1, "x"), tinyonnx.Field(2, "y"), tinyonnx.Field(4, "ReduceMax"), axes)
	s.write("mask.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 1, 3, "h", "w"), reduce, tinyonnx.Field(12, tinyonnx.Field(1, "y"))))
	s.succeeds("run mask.onnx p3-icc.png -o tagged.png")
	s.succeeds("run mask.onnx untagged.png -o untagged-mask.png")
	if !bytes.Equal(s.read("tagged.png"), s.read("untagged-mask.png")) {
		t.Error("the profile changes the mask")
	}
}
