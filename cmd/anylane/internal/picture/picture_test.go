package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

var plainLevels = Normalisation{Scale: 1, Std: [3]float64{1, 1, 1}}

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t *testing.T, name string) *image.RGBA {
	t.Helper()
	photo, err := Decode(read(t, name), DefaultLimit)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return photo
}

func values(t *testing.T, layout Layout, photo *image.RGBA, levels Normalisation) ([]float32, []int) {
	t.Helper()
	layout.Size = image.Pt(-1, -1)
	made, err := layout.Tensor(photo, false, levels)
	if err != nil {
		t.Fatal(err)
	}
	return ir.Elements[float32](made), made.Shape()
}

func TestEveryFormGivesTheSamePixels(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.*")
	if len(files) < 20 {
		t.Fatalf("only found %q", files)
	}
	for _, file := range files {
		name, layout, slack := filepath.Base(file), Layout{Channels: 3}, float32(0)
		switch {
		case name == "generate.py", strings.HasPrefix(name, "fax"):
			continue
		case strings.HasPrefix(name, "grey"):
			layout.Channels = 1
		case strings.HasSuffix(name, ".jpg"):
			slack = 2
		case strings.HasPrefix(name, "lossy"):
			slack = 6 // where the wrong range of levels would make 20
		}
		want, wantShape := values(t, layout, decode(t, "clean.png"), plainLevels)
		got, shape := values(t, layout, decode(t, name), plainLevels)
		if !slices.Equal(shape, wantShape) ||
			!slices.EqualFunc(got, want, func(a, b float32) bool { return max(a-b, b-a) <= slack }) {
			t.Errorf("%s: shape %v, starting with %v; want %v and %v", name, shape, got[0], wantShape, want[0])
		}
	}
}

func TestAFaxIsNotInverted(t *testing.T) {
	for _, name := range []string{"fax-black-is-zero.tiff", "fax-white-is-zero.tiff"} {
		if photo := decode(t, name); photo.RGBAAt(12, 12).R != 0 || photo.RGBAAt(20, 12).R != 255 {
			t.Errorf("%s has %v for black and %v for white", name, photo.At(12, 12), photo.At(20, 12))
		}
	}
}

func TestTheLimitHoldsForEveryForm(t *testing.T) {
	const pixels Limit = 24 * 16
	files, _ := filepath.Glob("testdata/*.*")
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, ".py") }) {
		data := read(t, filepath.Base(file))
		for _, limit := range []Limit{pixels - 1, pixels} {
			_, err := Decode(data, limit)
			if early := limit.CheckFile(bytes.NewReader(data)); (err == nil) != (limit == pixels) || (early == nil) != (err == nil) {
				t.Errorf("%s with a limit of %d: %v, and from the header %v", file, limit, err, early)
			}
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	if _, err := Decode([]byte("plain text, long enough for any mark"), DefaultLimit); !errors.Is(err,
		image.ErrFormat) {
		t.Errorf("text: %v", err)
	}
	for _, name := range []string{"clean.png", "colour.bmp", "colour.gif", "colour.tiff", "colour.webp", "cmyk.jpg"} {
		data := read(t, name)
		if _, err := Decode(data[:len(data)/2], DefaultLimit); err == nil ||
			!strings.Contains(err.Error(), "cut short") {
			t.Errorf("half of %s: %v", name, err)
		}
	}
	huge := read(t, "colour.bmp")
	binary.LittleEndian.PutUint64(huge[18:], 100_000<<32|100_000)
	if _, err := Decode(huge, DefaultLimit); err == nil || !strings.Contains(err.Error(), "100000×100000") {
		t.Errorf("a huge image: %v", err)
	}
}

func TestTheLayoutFollowsTheShape(t *testing.T) {
	photo := decode(t, "clean.png") // 24×16
	for _, c := range []struct{ declared, want []int }{
		{[]int{1, 3, 5, 7}, []int{1, 3, 5, 7}},
		{[]int{-1, 5, 7, 3}, []int{1, 5, 7, 3}},
		{[]int{1, 1, 5, 7}, []int{1, 1, 5, 7}},
		{[]int{1, 5, 7, 1}, []int{1, 5, 7, 1}},
		{[]int{3, 5, 7}, []int{3, 5, 7}},
		{[]int{-1, -1, 3}, []int{16, 24, 3}},
		{[]int{-1, -1, -1, -1}, []int{1, 3, 16, 24}},
		{[]int{1, 3, 48, -1}, []int{1, 3, 48, 72}},
		{[]int{1, 3, -1, 12}, []int{1, 3, 8, 12}},
		{[]int{1, 4, 5, 7}, nil},
		{[]int{2, 3, 5, 7}, nil},
		{[]int{1, 3, 0, 7}, nil},
		{[]int{1, 128}, nil},
		{[]int{1, 3, 1 << 20, 1 << 20}, nil},
	} {
		var got []int
		if layout, err := LayoutOf(c.declared); err == nil {
			if fitted, err := layout.Tensor(photo, false, plainLevels); err == nil {
				got = fitted.Shape()
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.declared, got, c.want)
		}
	}
}

func TestCropCutsAtTheCentre(t *testing.T) {
	photo := decode(t, "clean.png")
	cut, err := Layout{Size: image.Pt(4, 8), Channels: 3}.Tensor(photo, true, plainLevels)
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := Image(cut, plainLevels)
	if err != nil {
		t.Fatal(err)
	}
	for x := range 4 {
		if got, want := fitted.RGBAAt(x, 0), photo.RGBAAt(12, 0); got != want {
			t.Errorf("pixel %d is %v, want the middle block's %v", x, got, want)
		}
	}
}

func TestLevelsAreInRGBOrderAndImageUndoesThem(t *testing.T) {
	photo := decode(t, "clean.png") // starts with 200, 30, 40
	levels := Normalisation{Scale: 0.5, Mean: [3]float64{10, 5, 4}, Std: [3]float64{2, 5, 4}, BGR: true}
	for _, layout := range []Layout{{Channels: 3, Batched: true}, {Channels: 3, ChannelsLast: true}} {
		values, shape := values(t, layout, photo, levels)
		step := 24 * 16
		if layout.ChannelsLast {
			step = 1
		}
		if got, want := [3]float32{values[0], values[step], values[2*step]}, [3]float32{4, 2, 45}; got != want {
			t.Errorf("%+v: got %v, want %v", layout, got, want)
		}
		if back, err := Image(tensor.Of(values, shape...), levels); err != nil || !bytes.Equal(back.Pix, photo.Pix) {
			t.Errorf("%+v: the picture did not come back: %v", layout, err)
		}
	}
}
