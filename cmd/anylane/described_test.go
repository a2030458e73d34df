package main

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func uniformPhoto() *image.RGBA {
	photo := image.NewRGBA(image.Rect(0, 0, 2, 2))
	draw.Draw(photo, photo.Rect, image.NewUniform(color.RGBA{110, 120, 130, 255}), image.Point{}, draw.Src)
	return photo
}

// newDescribedShell has the models that carry metadata or signatures, and that photo.
func newDescribedShell(t *testing.T) *shell {
	s := newShell(t)
	for _, name := range []string{"colours", "colours-int8", "colours-uint8", "signatures"} {
		data, err := os.ReadFile("../../internal/tflite/testdata/" + name + ".tflite")
		s.check(err)
		s.write(name+".tflite", data)
	}

	var file bytes.Buffer
	s.check(png.Encode(&file, uniformPhoto()))
	s.write("photo.png", file.Bytes())
	return s
}

func TestRunUsesTheModelsLabelsAndNormalisation(t *testing.T) {
	s := newDescribedShell(t)
	s.write("other.txt", []byte("r\ng\nb"))
	s.write("cut.tflite", bytes.TrimSuffix(s.read("colours.tflite"), []byte{0, 0}))
	for line, want := range map[string]string{
		"colours.tflite photo.png":                    `\At2 +float32\[1 3\] +1 2 4\n\nblue +#2 +4 .*\ngreen +#1 +2 .*\nred +#0 +1 `,
		"colours.tflite photo.png --top 1":            `\Ablue +#2 +4 .*\n\z`,
		"colours.tflite photo.png --labels other.txt": `\Ab +#2 +4 `,
		"colours.tflite photo.png --bgr":              `\At2 .* 1.2 2 3.2\n`,
		"colours.tflite photo.png --scale 1":          `\At2 .* 110 120 130\n`,
		"colours.tflite photo.png --std 1/255":        `\At2 .* 110 120 130\n`,
		"colours.tflite photo.png --shape t0=1x8x6x3": `\At2 .* 1 2 4\n`,
		"colours-int8.tflite photo.png":               `\At2 .* -9 -4 1\n`,
		"colours-uint8.tflite photo.png":              `\At2 .* 110 120 130\n`,
		"cut.tflite photo.png":                        `\At2 .* 1 2 4\n\z`,
	} {
		s.match(s.succeeds("run "+line), want)
	}

	_, notes := s.exits(0, "run cut.tflite photo.png")
	s.match(notes, `ignoring a part of the model's metadata: the labels "en.txt"`, `pixels become \(value - \[10 20 30\]\)`)
}

func TestScoresOfZeroAndOneAreNotClasses(t *testing.T) {
	s := newDescribedShell(t)
	s.writeArray("x.npy", tensor.Of(slices.Repeat([]float32{0, 0, 1}, 5), 5, 1, 1, 3))
	s.match(s.succeeds("run colours.tflite x.npy --shape 5x1x1x3"), `\At2 +float32\[5 3\] +0 0 1 0 ... from 0 to 1\n\z`)
}

func TestAnImageOutputUndoesTheModelsNormalisation(t *testing.T) {
	var flags preprocessFlags
	cmd := &cobra.Command{}
	cmd.SetErr(io.Discard)
	flags.addFlags(cmd)
	port := anylane.Port{Type: tensor.Float32, Shape: []int{1, 2, 2, 3}, Mean: []float32{127.5}, Std: []float32{127.5}}
	photo := uniformPhoto()
	in, err := flags.tensorOf(cmd, inputFile{photo: photo}, port, 4)
	if err != nil {
		t.Fatal(err)
	}

	normalisation, _ := flags.forOutput(anylane.Port{Type: tensor.Float32}, in)
	back, err := picture.Image(in, normalisation)
	if err != nil || color.RGBAModel.Convert(back.At(0, 0)) != photo.At(0, 0) {
		t.Errorf("got %v, %v", back, err)
	}
}

func TestSignatureFlag(t *testing.T) {
	s := newDescribedShell(t)
	s.writeArchive("in.npz", anylane.Tensors{"from": tensor.Of([]float32{5, 7}, 1, 2), "amount": tensor.Of([]float32{1, 4}, 1, 2)})
	s.match(s.succeeds("run signatures.tflite in.npz --signature subtract"), `^difference .* 4 3$`)
	s.match(s.succeeds("bench signatures.tflite --signature subtract --shape from=3x2 --runs 1"), `^input +from float32\[3 2\]`)
	s.match(s.succeeds("inspect signatures.tflite"), `^input +t0 `, `^signature subtract\n +input +amount +float32\[1 2\]`)
	s.match(s.succeeds("inspect signatures.tflite --signature subtract --shape from=3x2"), `^output +echo +float32\[3 2\]`)

	s.write("pair.onnx", tinyonnx.Pair())
	s.refuses(exitFailure, map[string]string{
		"run signatures.tflite --signature add":  `no signature "add", expected one of \["negate"`,
		"run pair.onnx --signature add":          `only TFLite files have them`,
		"bench signatures.tflite --shape t0=4x2": `may have its own sizes built in`,
	})
}

func TestInspectShowsMetadata(t *testing.T) {
	s := newDescribedShell(t)
	s.match(s.succeeds("inspect colours.tflite"), `^metadata +name +Colours$`, `mean \[10 20 30\], std \[100 50 25\]$`,
		`3 labels: red, green, blue$`)

	field := func(number protowire.Number, contents string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), contents))
	}
	properties := field(14, field(1, "stride")+field(2, "32")) + field(6, "Copies its input.")
	s.write("model.onnx", slices.Concat(identity(tinyonnx.Float, 1, 3), []byte(properties)))
	s.match(s.succeeds("inspect model.onnx"), `^metadata +description +Copies its input.\nmetadata +stride +32$`)
	s.match(s.succeeds("inspect model.onnx --shape 5x3"), `^output .* float32\[5 3\]`)

	model, err := anylane.Load(s.path("model.onnx"))
	s.check(err)
	defer model.Close()
	if got := model.Metadata(); len(got) != 2 || got["stride"] != "32" {
		t.Errorf("got %q", got)
	}
}

func TestAnArchiveOfSeveralRuns(t *testing.T) {
	s := newDescribedShell(t)
	first, second := tensor.Of([]float32{1, 2}, 1, 2), tensor.Of([]float32{3, 4}, 1, 2)
	s.writeArchive("runs.npz", anylane.Tensors{"0/from": first, "1/from": second})
	s.writeArchive("gap.npz", anylane.Tensors{"0/from": first, "2/from": second})
	s.writeArray("amount.npy", first)

	const run = "run signatures.tflite --signature subtract --only difference amount.npy "
	s.match(s.succeeds(run+"runs.npz -o out.npz"), `\A0/difference .* 0 0\n1/difference .* 2 2\n\z`)
	saved, err := npy.OpenArchive(s.read("out.npz"))
	s.check(err)
	_, err = saved.Read("1/difference")
	s.check(err)
	s.refuses(exitFailure, map[string]string{run + "gap.npz": `no input for run 1`})
	s.refuses(exitUsage, map[string]string{run + "runs.npz -o out.npy": `there are 2 runs; use .npz`})
}

func TestAModelWithStateRunsThroughAStream(t *testing.T) {
	folder := testenv.Shared(t, "cases", "keras-stateful-lstm")
	s := newShell(t)
	model := filepath.Join(folder, "model.tflite")
	s.match(s.succeeds("inspect", model), `^state +\S+ +float32\[1 \d+\]\nstate `)
	s.match(s.succeeds("bench --runs 2", model), `^runs +2$`)
	s.succeeds("run -o out.npz", model, filepath.Join(folder, "inputs.npz"))

	expected, err := os.ReadFile(filepath.Join(folder, "expected.npz"))
	s.check(err)
	want, err := npy.OpenArchive(expected)
	s.check(err)
	got, err := npy.OpenArchive(s.read("out.npz"))
	s.check(err)
	for name := range want {
		theirs, err := want.Read(name)
		s.check(err)
		ours, err := got.Read(name)
		s.check(err)
		s.check(suite.Compare(ours, theirs, 1e-4))
	}
}
