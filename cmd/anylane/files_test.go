package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// numpyFile is a 2×3 array.
func numpyFile(descr, fortran string, order binary.ByteOrder, elements any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (2, 3), }\n", descr, fortran)
	data, _ := binary.Append(fmt.Appendf(nil, "%s\x01\x00%c\x00%s", npy.Magic, len(header), header), order, elements)
	return data
}

func (s *shell) writeCompressed(name string, members map[string][]byte) {
	var contents bytes.Buffer
	archive := zip.NewWriter(&contents)
	for name, data := range members {
		member, err := archive.Create(name)
		s.check(err)
		_, err = member.Write(data)
		s.check(err)
	}
	s.check(archive.Close())
	s.write(name, contents.Bytes())
}

func TestArraysAsPeopleSaveThem(t *testing.T) {
	s, little, big := newShell(t), binary.LittleEndian, binary.BigEndian
	s.write("my modèls/a=1.ONNX", identity(tinyonnx.Float, 2, 3))
	s.write("my modèls/b.onnx", identity(tinyonnx.Int64, 2, 3))
	s.write("fortran.npy", numpyFile("<f4", "True", little, []float32{1, 4, 2, 5, 3, 6}))
	s.write("big.NPY", numpyFile(">f4", "False", big, []float32{1, 2, 3, 4, 5, 6}))
	s.write("lr=0.1/all at once.npy", numpyFile(">f8", "True", big, []float64{1, 4, 2, 5, 3, 6}))
	s.write("données.npy", numpyFile("<i4", "False", little, []int32{1, 2, 3, 4, 5, 6}))
	s.writeCompressed("packed.NPZ", map[string][]byte{
		"x.npy": s.read("big.NPY"), "notes.npy": numpyFile("|O", "False", little, []byte("a pickle")),
	})
	s.writeCompressed("finder.zip", map[string][]byte{"a/": nil, "a/b.npy": s.read("big.NPY"), "__MACOSX/a/._b.npy": {0}})
	for _, input := range []string{
		"fortran.npy", "big.NPY", "lr=0.1/all at once.npy", "x=lr=0.1/all at once.npy", "données.npy", "packed.NPZ", "finder.zip",
	} {
		s.match(s.succeeds("run", "my modèls/a=1.ONNX", input), `\Ay +float32\[2 3\] +1 2 3 4 5 6\n\z`)
		s.succeeds("run", "my modèls/b.onnx", input, "-o", "lr=0.1/résultat 1.NPY")
		if got, err := npy.Read(bytes.NewReader(s.read("lr=0.1/résultat 1.NPY"))); err != nil ||
			!bytes.Equal(got.Bytes(), tensor.Of([]int64{1, 2, 3, 4, 5, 6}, 2, 3).Bytes()) {
			t.Errorf("%s: got %v, %v", input, got, err)
		}
	}
}

func TestFailedDownloadsAreNamedAsInputs(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	s.write("pointer.npy", []byte("version https://git-lfs.github.com/spec/v1\n"))
	s.write("page", []byte("\n<!DOCTYPE html>\n"))
	s.writeCompressed("weights.pt", map[string][]byte{"weights/data.pkl": nil})
	s.refuses(exitFailure, map[string]string{
		"run pair.onnx pointer.npy":   `pointer.npy: it is a Git LFS pointer`,
		"run pair.onnx page":          `page: it is a web page`,
		"run pair.onnx --labels page": `page: it is a web page`,
		"run pair.onnx weights.pt":    `data.pkl", and not of NumPy arrays`,
	})
}

func TestTheLimitOnInputsCanBeChanged(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, "n"))
	s.writeArray("x.npy", tensor.New(tensor.Float32, 1e6))
	s.writeCompressed("x.npz", map[string][]byte{"x.npy": s.read("x.npy")})
	for _, line := range []string{"run model.onnx x.npy", "run model.onnx x.npz", "bench model.onnx --runs 1 --shape n=1000000"} {
		s.refuses(exitFailure, map[string]string{line + " --max-input-bytes 3MB": `3.8 MiB is over the limit of 2.9 MiB`})
		s.succeeds(line + " --max-input-bytes 4MiB")
	}
	s.refuses(exitUsage, map[string]string{"run m --max-input-bytes 0": `such as 500MB`, "run m --max-input-bytes x": `such as 500MB`})
}

func TestTheLimitOnPixelsCanBeChanged(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, 1, 3, 2, 2))
	s.writePhoto("photo.png") // 13×7
	for line, pixels := range map[string]int{
		"run model.onnx photo.png": 91, "demo photo.png": 4 * 91, "filter photo.png median:3 -o out.png": 91,
	} {
		s.refuses(exitFailure, map[string]string{fmt.Sprint(line, " --max-pixels ", pixels-1): `photo.png.* over the limit`})
		s.succeeds(fmt.Sprint(line, " --max-pixels ", pixels))
	}
	s.refuses(exitUsage, map[string]string{"filter photo.png resize:10x10 -o out.png --max-pixels 99": `over the limit`})
}

func TestAModelPastALimitIsToldTheFlag(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	s.write("image.onnx", identity(tinyonnx.Float, 1, 3, 2, 2))
	s.refuses(exitFailure, map[string]string{
		"run pair.onnx --max-file-bytes 10":               `FileBytes of 10; --max-file-bytes changes that$`,
		"run pair.onnx --max-file-bytes 0.02kB":           `FileBytes of 20;`,
		"run pair.onnx --max-nodes 1":                     `Nodes of 1; --max-nodes changes that$`,
		"run image.onnx --max-rank 3":                     `Rank of 3; --max-rank changes that$`,
		"bench pair.onnx --shape n=99 --max-run-bytes 10": `RunBytes of 10; --max-run-bytes changes that$`,
	})
	flags := runCommand().Flags()
	for field := range reflect.TypeFor[anylane.Limits]().Fields() {
		if flags.Lookup(strings.TrimPrefix(limitFlags[field.Name], "--")) == nil {
			t.Errorf("the limit %s has no flag", field.Name)
		}
	}
}

func TestOutputsWithOddNamesAreSavedSafelyAndReadBack(t *testing.T) {
	s := newShell(t)
	s.write("first.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 1), tinyonnx.Output("../up", "Neg", "x"), tinyonnx.Output("z", "Abs", "x")))
	s.write("second.onnx", tinyonnx.Model(tinyonnx.Input("../up", tinyonnx.Float, 1), tinyonnx.Output("y", "Identity", "../up")))
	s.writeArray("x.npy", tensor.Of([]float32{3}, 1))
	_, notes := s.exits(0, "run first.onnx x.npy -o out.npz")
	s.match(notes, `\Aoutput "../up" is saved as "..%2Fup".*\n\z`)
	if bytes.Contains(s.read("out.npz"), []byte("../")) {
		t.Error("the archive has the name itself")
	}
	s.match(s.succeeds("run second.onnx out.npz"), ` -3$`)
}
