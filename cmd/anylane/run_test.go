package main

import (
	"bytes"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestClassifiersAnswer(t *testing.T) {
	s := newShell(t)
	s.match(s.succeeds("run", testenv.Shared(t, "models", "squeezenet", "model.onnx"),
		testenv.Shared(t, "images", "coffee.png"), "--bgr", "--scale", "1", "--mean",
		"123.68,116.779,103.939", "--crop",
		"--labels", testenv.Shared(t, "models", "imagenet-1000.txt")), `\An07920052 espresso +#967 +0\.9`)
	s.match(s.succeeds("run --top 1", testenv.Shared(t, "models", "mnist", "model.onnx"),
		testenv.Shared(t, "images", "digit7.png")), `\A#7 .*\(softmax 1\.000\)\n\z`)
}

func TestArchivesInAndOut(t *testing.T) {
	s, c := newShell(t), suite.ReadCase(t, "silero-vad")
	s.succeeds("run -o OUT.NPZ --threads 1", c.Path, testenv.Shared(t, "models", "silero-vad", "inputs.npz"))
	got, err := npy.ReadArchive(s.path("OUT.NPZ"))
	s.check(err)
	for name, want := range c.Expected {
		s.check(suite.Compare(got[name], want, c.Tolerance))
	}
}

func TestEveryWayToGiveInputs(t *testing.T) {
	s, a, b := newShell(t), tensor.Of([]float32{5, 7}, 2), tensor.Of([]float32{1, 2}, 2)
	s.write("pair.onnx", tinyonnx.Pair())
	s.writeArray("a.npy", a)
	s.writeArray("b.npy", b)
	s.writeArray("b=é 1.NPY", a) // a file, although b is an input
	s.writeArray("double.npy", tensor.Of([]float64{5.00000000001, 7}, 2))
	s.writeArray("whole.npy", tensor.Of([]int32{1, 2}, 2))
	s.writeArchive("both.npz", anylane.Tensors{"a": a, "b": b, "spare": a})
	s.writeArchive("lone.npz", anylane.Tensors{"arr_0": b})
	s.write("b.PB", slices.Concat(tinyonnx.Field(1, 2), tinyonnx.Field(2, tinyonnx.Float), tinyonnx.Field(8, "b"), tinyonnx.Field(9, b.Bytes())))
	for _, args := range [][]string{
		{"a.npy", "b.npy"}, {"b=b.npy", "a=a.npy"}, {"b.npy", "a=a.npy"}, {"both.npz"}, {"b=both.npz", "a.npy"},
		{"a.npy", "lone.npz"}, {"b.PB", "a.npy"}, {"double.npy", "whole.npy"},
		{"b=é 1.NPY", "b.npy"}, {"a=b=é 1.NPY", "b.npy"},
	} {
		s.match(s.succeeds("run pair.onnx", args...), `\Adifference +float32\[2\] +4 5\nsum +float32\[2\] +6 9\n\z`)
	}
}

func TestChoosingOutputs(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	s.writeArray("a.npy", tensor.Of([]float32{5, 7}, 2))
	s.match(s.succeeds("run pair.onnx a.npy a.npy --only sum"), `\Asum +float32\[2\] +10 14\n\z`)
	s.refuses(1, map[string]string{"bench pair.onnx --only product": `no output "product"`})

	s.write("same.onnx", identity(tinyonnx.Float, 1, "positions", 2))
	s.writeArray("x.npy", tensor.Of([]float32{1, 2, 3, 4}, 1, 2, 2))
	s.match(s.succeeds("run same.onnx x.npy --last-position y"), `float32\[1 1 2\] +3 4\n\z`)
}

func TestImagesFollowTheInput(t *testing.T) {
	s := newShell(t)
	s.writePhoto("photo.PNG")
	for _, c := range []struct {
		model       []byte
		flags, want string
	}{
		{identity(tinyonnx.Float, "n", 3, 1, 2), "", `\[1 3 1 2\] +1 1 0.4 0.4 0.2 0.2$`},
		{identity(tinyonnx.Float, 1, 2, 1, 3), "--bgr --mean 0,0.4,1 --std 2", `\[1 2 1 3\] +-0.4 \S+ 0.5 -0.4 `},
		{identity(tinyonnx.Uint8, 1, 2, 1, 3), "--crop", `uint8\[1 2 1 3\] +255 102 51 255 102 51$`},
		{identity(tinyonnx.Float, 1, 1, 2, 2), "--scale 1/2", ` 71 71 71 71$`},
		{identity(tinyonnx.Float, 1, 3, "h", "w"), "", `\[1 3 7 13\] +1 1 1 1 \.\.\. from 0.2 to 1$`},
		{identity(tinyonnx.Float, 1, 3, "h", "w"), "--shape h=14", `\[1 3 14 26\]`},
	} {
		s.write("model.onnx", c.model)
		s.match(s.succeeds("run model.onnx photo.PNG "+c.flags), c.want)
	}
	s.succeeds("run model.onnx photo.PNG --bgr --mean 0.1,0.2,0.3 -o same.png")
	if !bytes.Equal(s.readPhoto("same.png").Pix, s.readPhoto("photo.PNG").Pix) {
		t.Error("the picture changed on its way through the model")
	}
}

func TestLabelsAsPeopleSaveThem(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, "n", 3))
	s.writeArray("x.npy", tensor.Of([]float32{0.7, 0.1, 0.2, 0, 0, 1}, 2, 3))
	for _, labels := range []string{
		"é\nb\nc", "\ufeffé\r\nb\r\nc\r\n\r\n", "é \rb\rc\r", "\xff\xfe\xe9\x00\n\x00b\x00\n\x00c\x00",
	} {
		s.write("labels.txt", []byte(labels))
		s.match(s.succeeds("run model.onnx x.npy --labels labels.txt --top 2"),
			`\Aé  #0  0.7\nc  #2  0.2\n\nc  #2  1\né  #0  0\n\z`)
	}
}

func TestBadInputsAreNamed(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	s.write("bytes.onnx", identity(tinyonnx.Uint8, 1, 3, 2, 2))
	s.writePhoto("photo.png")
	s.writeArray("a.npy", tensor.Of([]float32{1.5, 2}, 2))
	s.writeArray("square.npy", tensor.New(tensor.Float32, 2, 2))
	s.writeArray("huge.npy", tensor.Of([]float64{1e300}, 1))
	s.writeArchive("other.npz", anylane.Tensors{"p": tensor.New(tensor.Bool), "q": tensor.New(tensor.Bool)})
	for name, contents := range map[string][]byte{
		"half.npy": s.read("a.npy")[:130], "half.png": s.read("photo.png")[:50], "half.npz": s.read("other.npz")[:99],
		"empty": nil, "three.txt": []byte("a\nb\nc\n"), "bad.pb": {0xff},
	} {
		s.write(name, contents)
	}
	s.refuses(exitFailure, map[string]string{
		"run absent.onnx":                              `absent.onnx`,
		"run pair.onnx a.npy":                          `"b".*float32\[n\]`,
		"run pair.onnx a.npy absent.npy":               `absent.npy`,
		"run pair.onnx a.npy square.npy":               `"b".*float32\[2 2\].*float32\[n\]`,
		"run pair.onnx huge.npy":                       `huge.npy, for input "a".*1e\+300 does not fit in float32`,
		"run pair.onnx photo.png":                      `photo.png.*is an image, but the input is float32\[n\]`,
		"run pair.onnx other.npz":                      `named \["p" "q"\], but the model has "a"`,
		"run pair.onnx half.npy":                       `half.npy: it is cut short`,
		"run pair.onnx half.npz":                       `half.npz: it is cut short`,
		"run pair.onnx half.png":                       `half.png: the image is cut short`,
		"run pair.onnx bad.pb":                         `bad.pb: .*not an ONNX tensor`,
		"run pair.onnx empty":                          `empty: the file is empty`,
		"run pair.onnx three.txt":                      `three.txt: it is not .npy`,
		"run bytes.onnx photo.png --mean 128":          `-26 does not fit in uint8; set --scale`,
		"run pair.onnx a.npy a.npy --labels three.txt": `three.txt has 3 lines.*float32\[2\]`,
		"run pair.onnx a.npy a.npy --labels empty":     `empty: the file is empty`,
		"run pair.onnx a.npy a.npy -o absent/out.npz":  `absent.out.npz`,
	})
	s.set("ANYLANE_ISA", "go") // which has no half arithmetic
	s.refuses(exitFailure, map[string]string{"run pair.onnx --precision f16": `use mixed`})
	s.refuses(exitUsage, map[string]string{
		"run pair.onnx c=a.npy":              `no input "c"; the model has "a" float32\[n\], "b"`,
		"run pair.onnx a=a.npy a=a.npy":      `"a" is given twice`,
		"run pair.onnx a.npy a.npy a.npy":    `no input is left`,
		"run pair.onnx a.npy --shape a=3":    `--shape says \[3\]`,
		"run pair.onnx a.npy a.npy -o y.npy": `use .npz`,
	})
}

func TestConvertKeepsEveryValue(t *testing.T) {
	for _, c := range []struct {
		from *tensor.Tensor
		to   tensor.Type
		fits bool
	}{
		{tensor.Of([]int32{-5, math.MaxInt32}, 2), tensor.Int64, true},
		{tensor.Of([]int64{1 << 31}), tensor.Int32, false},
		{tensor.Of([]int64{-1}), tensor.Uint64, false},
		{tensor.Of([]uint64{1 << 63}), tensor.Int64, false},
		{tensor.Of([]int64{1<<24 + 1}), tensor.Float32, false},
		{tensor.Of([]int64{1<<60 + 1}), tensor.Float64, false},
		{tensor.Of([]int64{1 << 60, -7}, 2), tensor.Float32, true},
		{tensor.Of([]int64{0, 1}, 2), tensor.Bool, true},
		{tensor.Of([]int64{2}), tensor.Bool, false},
		{tensor.Of([]float64{0.1, math.NaN(), math.Inf(-1)}, 3), tensor.Float32, true},
		{tensor.Of([]float32{70000}), tensor.Float16, false},
		{tensor.Of([]float64{101, -3}, 2), tensor.Int64, true},
		{tensor.Of([]float64{1.5}), tensor.Int64, false},
		{tensor.Of([]float64{math.NaN()}), tensor.Int64, false},
	} {
		if got, err := convert(c.from, c.to); (err == nil) != c.fits || c.fits && got.Type() != c.to {
			t.Errorf("%v to %v: got %v, %v", c.from, c.to, got, err)
		}
	}
}

func TestAnOutputIsReplacedOnlyBySuccess(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, 2))
	s.writeArray("x.npy", tensor.Of([]float32{1, 2}, 2))
	s.write("old.png", []byte("old"))
	s.refuses(exitFailure, map[string]string{"run model.onnx x.npy -o old.png": `not one image`})
	if got := s.read("old.png"); string(got) != "old" {
		t.Errorf("the file became %q", got)
	}
	output := "old.png"
	if runtime.GOOS != "windows" {
		s.check(os.Symlink("old.png", s.path("y.npy")))
	} else {
		output = "y.npy"
	}
	s.succeeds("run model.onnx x.npy -o y.npy")
	if got := s.read(output); !bytes.Equal(got, s.read("x.npy")) {
		t.Errorf("the file became %q", got)
	}
}
