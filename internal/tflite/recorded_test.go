package tflite_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/tflite"
	"github.com/anylane/anylane/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// recorded returns the cases that testdata/record.py made and that have a given part. A "model" comes with its inputs
// and LiteRT's outputs by name. A "rejected" one comes with inputs for which LiteRT fails, and the "cause" that an error
// must name. A "file" is not meant to run.
func recorded(part string) map[string]anylane.Tensors { return recordedIn("cases.npz.gz", part) }

func recordedIn(archive, part string) map[string]anylane.Tensors {
	file := must(os.Open(filepath.Join("testdata", archive)))
	defer file.Close()
	cases := map[string]anylane.Tensors{}
	for key, array := range must(npy.DecodeArchive(must(io.ReadAll(must(gzip.NewReader(file)))))) {
		name, port, _ := strings.Cut(key, ":")
		if cases[name] == nil {
			cases[name] = anylane.Tensors{}
		}
		cases[name][port] = array
	}
	maps.DeleteFunc(cases, func(_ string, c anylane.Tensors) bool { return c[part] == nil })
	return cases
}

// agree holds quantised outputs to one quantum. LiteRT rounds the activations of a dynamic-range model to 8 bits, where
// anylane keeps them as they are.
func agree(name string, port ir.Port, got, want *tensor.Tensor) error {
	switch {
	case strings.Contains(name, "dynamic"):
		return suite.Compare(got, want, 0.02)
	case port.Scale == 0 || got.String() != want.String():
		return suite.Compare(got, want, 1e-5)
	}
	for i, a, b := 0, ir.ToFloat64(got), ir.ToFloat64(want); i < len(a); i++ {
		if math.Abs(a[i]-b[i]) > 1 {
			return fmt.Errorf("element %d of %v is %v, want %v", i, want, a[i], b[i])
		}
	}
	return nil
}

// check runs a model as it is written and then compiled.
func check(t *testing.T, name string, model *ir.Model, arrays anylane.Tensors, options ...anylane.Option) {
	in, list := anylane.Tensors{}, []*tensor.Tensor{}
	for _, port := range model.Inputs {
		in[port.Name], list = arrays[port.Name], append(list, arrays[port.Name])
	}
	for _, v := range model.Variables {
		list = append(list, v.Initial)
	}
	plain, err := ref.Run(t.Context(), model.Graph, list...)
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := anylane.Compile(bridge.NewGraph[graph.Graph](model), options...)
	if err != nil {
		t.Fatal(err)
	}
	defer compiled.Close()
	out, err := compiled.Run(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	for i, port := range model.Outputs {
		if err := agree(name, port, plain[i], arrays[port.Name]); err != nil {
			t.Errorf("output %d: %v", i, err)
		} else if err := agree(name, port, out[port.Name], arrays[port.Name]); err != nil {
			t.Errorf("output %d, compiled: %v", i, err)
		}
	}
}

// readers import a model with its own shapes, and with dynamic ones.
var readers = map[string]func(ir.Load, []byte, ir.Limits) (*ir.Model, error){
	"": tflite.Import, "/open": tflite.ImportOpen,
}

func TestAgreesWithLiteRT(t *testing.T) {
	cases, seen := recorded("model"), map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		data := cases[name]["model"].Bytes()
		maps.Copy(seen, must(tflite.Describe(data, ir.Limits{})).Operators)
		for sizes, read := range readers {
			t.Run(name+sizes, func(t *testing.T) {
				model, err := read(ir.Load{}, data, ir.Limits{})
				if err != nil {
					t.Fatal(err)
				}
				check(t, name, model, cases[name])
			})
		}
	}
	for _, m := range suite.ReadStatefulModels(t) {
		if len(m.Inputs) > 0 {
			maps.Copy(seen, must(tflite.Describe(m.File, ir.Limits{})).Operators)
		}
	}
	for _, c := range recurrentCases("model") {
		maps.Copy(seen, must(tflite.Describe(c["model"].Bytes(), ir.Limits{})).Operators)
	}
	for _, family := range tflite.Families() {
		for _, name := range family.Operators {
			if seen[name] == 0 {
				t.Errorf("testdata/record.py has no case of %s", name)
			}
		}
	}
}

func TestThePageListsEveryOperator(t *testing.T) {
	var table strings.Builder
	for _, family := range tflite.Families() {
		fmt.Fprintf(&table, "| %s | %s |\n", family.Title, strings.Join(family.Operators, ", "))
	}
	if !strings.Contains(string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "tflite.md")))),
		table.String()) {
		t.Errorf("docs/tflite.md should hold these rows:\n%s", &table)
	}
}

func TestTheListsFollowTheSchema(t *testing.T) {
	schema := recorded("builtins")["schema"]
	if diff := cmp.Diff(strings.Fields(string(schema["builtins"].Bytes())), tflite.Builtins); diff != "" {
		t.Error(diff)
	}
	if want := strings.ReplaceAll(string(schema["fields"].Bytes()), ",", ""); fmt.Sprint(tflite.OptionFields) != want {
		t.Errorf("the options have %v fields, want %s", tflite.OptionFields, want)
	}
}

func TestEachBuiltinIsSupportedOrListedAsRefused(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "tflite.md"))))
	_, section, _ := strings.Cut(page, "## Refused operators")
	section, _, _ = strings.Cut(section, "\n## ")
	refused := regexp.MustCompile(`[A-Z0-9_]+`).FindAllString(section, -1)

	supported := []string{"CUSTOM"} // which goes by its own name
	for _, family := range tflite.Families() {
		supported = append(supported, family.Operators...)
	}
	for _, name := range tflite.Builtins {
		switch isListed, isSupported := slices.Contains(refused, name), slices.Contains(supported, name); {
		case isListed && isSupported:
			t.Errorf("%s is supported, but docs/tflite.md lists it as refused", name)
		case !isListed && !isSupported:
			t.Errorf("%s is refused, but docs/tflite.md does not say so", name)
		}
	}
}

func TestSubByteWeightsStayPacked(t *testing.T) {
	cases := recorded("model")
	for name, want := range map[string]ir.Op{
		"blockwise-dynamic-1": ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32},
		"blockwise-dynamic-4": ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 16},
		"blockwise-dynamic-7": ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32},
		"blockwise-lookup-1":  ops.BlockQuantisedGather{Table: ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32}},
		"blockwise-lookup-6":  ops.BlockQuantisedGather{Table: ops.BlockQuantisedMatMul{Bits: 4, Depth: 10, BlockSize: 10}},
	} {
		model := must(tflite.Import(ir.Load{}, cases[name]["model"].Bytes(), ir.Limits{}))
		if !slices.ContainsFunc(model.Graph.Nodes, func(n *ir.Node) bool { return ir.Name(n.Op) == ir.Name(want) && n.Op == want }) {
			t.Errorf("%s has no %+v", name, want)
		}
	}
}
