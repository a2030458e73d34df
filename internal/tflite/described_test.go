package tflite_test

import (
	"archive/zip"
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/tflite"
	"github.com/anylane/anylane/tensor"
)

// described returns a model that testdata/described.py has written.
func described(name string) []byte { return must(os.ReadFile("testdata/" + name + ".tflite")) }

func loadDescribed(t *testing.T, data []byte, options ...anylane.Option) *anylane.Model {
	t.Helper()
	model, err := anylane.LoadBytes(data, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = model.Close() })
	return model
}

func expectEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func floatResults(t *testing.T, model *anylane.Model, in anylane.Tensors) map[string][]float32 {
	results := map[string][]float32{}
	for name, value := range must(model.Run(t.Context(), in)) {
		results[name] = must(tensor.Data[float32](value))
	}
	return results
}

func TestSignaturesNameTheirPorts(t *testing.T) {
	data := described("signatures")
	x, y := tensor.Of([]float32{5, 7}, 1, 2), tensor.Of([]float32{1, 4}, 1, 2)

	expectEqual(t, map[string][]float32{"t3": {-5, -7}}, floatResults(t, loadDescribed(t, data), anylane.Tensors{"t0": x}))
	expectEqual(t, map[string][]float32{"flat": {-5, -7}},
		floatResults(t, loadDescribed(t, data, anylane.Signature("negate")), anylane.Tensors{"x": x}))

	want := map[string][]float32{"difference": {4, 3}, "again": {4, 3}, "echo": {5, 7}}
	in := anylane.Tensors{"from": x, "amount": y}
	expectEqual(t, want, floatResults(t, loadDescribed(t, data, anylane.Signature("subtract")), in))
	compiled := must(anylane.Compile(must(anylane.ReadBytes(data, anylane.Signature("subtract")))))
	defer compiled.Close()
	expectEqual(t, want, floatResults(t, compiled, in))
}

func TestAShapeCanBeOverridden(t *testing.T) {
	for _, shape := range [][]int{{2, 1, 2, 3}, {-1, -1, -1, 3}} {
		model := loadDescribed(t, described("colours"), anylane.InputShape("t0", shape...))
		expectEqual(t, shape, model.Inputs()[0].Shape)
		in := anylane.Tensors{"t0": tensor.Of([]float32{1, 2, 3, 3, 4, 5, 10, 20, 30, 30, 40, 50}, 2, 1, 2, 3)}
		expectEqual(t, map[string][]float32{"t2": {2, 3, 4, 20, 30, 40}}, floatResults(t, model, in))
	}

	model := loadDescribed(t, described("signatures"), anylane.Signature("subtract"), anylane.InputShape("from", 3, 2))
	expectEqual(t, []int{3, 2}, model.Outputs()[0].Shape)
}

func TestBadChoicesAreNamed(t *testing.T) {
	data := described("signatures")
	for want, option := range map[string]anylane.Option{
		`no signature "add", expected one of ["negate" "subtract" `: anylane.Signature("add"),
		`"no graph" does not fit the model: it uses graph 2 of 2`:   anylane.Signature("no graph"),
		`"y" is tensor 9 of 4`:                                                   anylane.Signature("no tensor"),
		`its inputs are the tensors [0], expected [0 1]`:                         anylane.Signature("too few"),
		`a shape is given for "x", expected one of the inputs ["t0"]`:            anylane.InputShape("x", 1, 2),
		`it has 1 dimensions, expected 2`:                                        anylane.InputShape("t0", 2),
		`a size is negative`:                                                     anylane.InputShape("t0", 1, -2),
		`the given input shapes, since it may have its own sizes built in: oper`: anylane.InputShape("t0", 4, 2),
	} {
		_, err := anylane.LoadBytes(data, option)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "corrupt") {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	g := must(anylane.ReadBytes(data))
	_, err := anylane.Compile(g, anylane.Signature("negate"))
	for _, err := range []error{err, anylane.Validate(g, anylane.InputShape("t0", 1, 2))} {
		if err == nil || !strings.Contains(err.Error(), "give them to Read") {
			t.Errorf("got %v for an option that a graph cannot take", err)
		}
	}
}

func TestMetadata(t *testing.T) {
	data := described("colours")
	compiled := must(anylane.Compile(must(anylane.ReadBytes(data))))
	defer compiled.Close()
	for _, model := range []*anylane.Model{loadDescribed(t, data), loadDescribed(t, data, anylane.Outputs("t2")), compiled} {
		model.Metadata()["name"] = "changed"
		model.Outputs()[0].Labels[0] = "changed"
		expectEqual(t, map[string]string{"name": "Colours", "version": "v2", "license": "CC0", "min_runtime_version": "1.5.0"},
			model.Metadata())
		expectEqual(t, [][]float32{{10, 20, 30}, {100, 50, 25}}, [][]float32{model.Inputs()[0].Mean, model.Inputs()[0].Std})
		expectEqual(t, []string{"red", "green", "blue"}, model.Outputs()[0].Labels)
	}
}

func TestMetadataOfAPublishedModel(t *testing.T) {
	summary := must(tflite.Describe(must(os.ReadFile(testenv.Shared(t, "models", "mobilenet-v2-uint8", "model.tflite"))), ir.Limits{}))
	labels := summary.Outputs[0].Labels
	if len(labels) != 1001 || labels[1] != "tench, Tinca tinca" || summary.Metadata[ir.MetadataFault] != "" {
		t.Errorf("got %d labels and %q", len(labels), summary.Metadata)
	}
	expectEqual(t, []float32{127.5}, summary.Inputs[0].Mean)
}

// withArchive replaces the archive after a model with one of a single compressed file.
func withArchive(model []byte, name, contents string) []byte {
	file := bytes.NewBuffer(slices.Clone(model[:bytes.Index(model, []byte("PK\x03\x04"))]))
	archive := zip.NewWriter(file)
	must(must(archive.Create(name)).Write([]byte(contents)))
	must(0, archive.Close())
	return file.Bytes()
}

func TestLabelsAsPeoplePackThem(t *testing.T) {
	for _, text := range []string{"é\nb\nc", "\ufeffé\r\nb\r\nc\r\n\r\n", "\xff\xfe\xe9\x00\n\x00b\x00\n\x00c\x00"} {
		model := loadDescribed(t, withArchive(described("colours"), "en.txt", text))
		expectEqual(t, []string{"é", "b", "c"}, model.Outputs()[0].Labels)
	}
}

func TestDamagedMetadataIsReportedAndTheModelLoads(t *testing.T) {
	data := described("colours")
	badRoot := slices.Clone(data)
	badRoot[bytes.Index(data, []byte("M001"))-1] = 0x7f
	for want, damaged := range map[string][]byte{
		"missing or damaged": data[:len(data)-10],
		"no such file":       withArchive(data, "other.txt", "a"),
		"not valid UTF-8":    withArchive(data, "en.txt", "caf\xe9"),
		"checksum":           bytes.Replace(data, []byte("green"), []byte("greed"), 1),
		"they come to over":  withArchive(data, "en.txt", strings.Repeat("a\n", 1<<22)),
		"its metadata needs": badRoot,
		"a deviation is 0":   bytes.Replace(data, []byte("\x00\x00\xc8\x42"), make([]byte, 4), 1),
	} {
		model := loadDescribed(t, damaged)
		if fault := model.Metadata()[ir.MetadataFault]; !strings.Contains(fault, want) {
			t.Errorf("got the fault %q, want %q", fault, want)
		}
		if model.Outputs()[0].Labels != nil && model.Inputs()[0].Mean != nil {
			t.Errorf("%s: the damaged part was used", want)
		}
	}
}

// FuzzSignaturesAndMetadata reads every entry point of a file, with and without other shapes.
func FuzzSignaturesAndMetadata(f *testing.F) {
	for _, name := range []string{"signatures", "colours", "colours-int8"} {
		f.Add(described(name), int8(3))
	}
	f.Add(withArchive(described("colours"), "en.txt", "\xff\xfea\x00\n\x00b\x00"), int8(-1))

	f.Fuzz(func(t *testing.T, data []byte, size int8) {
		summary, err := tflite.Describe(data, ir.Limits{})
		if err != nil {
			return
		}
		for _, entry := range append(summary.Signatures[:min(len(summary.Signatures), 8)], ir.Signature{Inputs: summary.Inputs}) {
			shapes := map[string]ir.Shape{}
			for _, port := range entry.Inputs {
				shapes[port.Name] = slices.Repeat(ir.Shape{int(size)}, len(port.Shape))
			}
			for _, choice := range []ir.ImportChoice{{Signature: entry.Name}, {Signature: entry.Name, Shapes: shapes}} {
				model, err := tflite.Import(ir.Load{Choice: choice}, data, ir.Limits{})
				if err == nil && len(model.Graph.Inputs) < len(model.Inputs) {
					t.Errorf("%d ports for %d inputs", len(model.Inputs), len(model.Graph.Inputs))
				}
			}
		}
	})
}
