package onnx_test

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// A testCase is a folder in the layout of ONNX's suite: a model, and sets of inputs and outputs.
type testCase struct {
	name   string
	folder fs.FS
	model  []byte
	sets   []struct{ inputs, outputs [][]byte }
}

func readCase(t testing.TB, root fs.FS, name string) testCase {
	t.Helper()
	folder, _ := fs.Sub(root, name)
	files := func(pattern string) (all [][]byte) {
		paths, _ := fs.Glob(folder, pattern)
		slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) }) // 10 comes after 9
		for _, path := range paths {
			data, err := fs.ReadFile(folder, path)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, data)
		}
		return all
	}
	c := testCase{name: name, folder: folder, model: slices.Concat(files("model.onnx")...)}
	sets, _ := fs.Glob(folder, "test_data_set_*")
	for _, set := range sets {
		c.sets = append(c.sets, struct{ inputs, outputs [][]byte }{files(set + "/input_*"), files(set + "/output_*")})
	}
	if len(sets) == 0 {
		t.Fatalf("%s has no data", name)
	}
	return c
}

func decode(t testing.TB, files [][]byte) []*tensor.Tensor {
	t.Helper()
	all := make([]*tensor.Tensor, len(files))
	for i, data := range files {
		var err error
		_, all[i], err = onnxfile.ReadTensor(data)
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func (c testCase) run(t testing.TB, run engine, rewrite variant, tol tolerance) error {
	for _, set := range c.sets {
		model, inputs := rewrite(c.model, set.inputs)
		got, err := run(t.Context(), model, c.folder, decode(t, inputs))
		if err == nil {
			err = tol.compare(got, decode(t, set.outputs))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// check runs a case on every engine, and perhaps in every variant.
func (c testCase) check(t *testing.T, tol tolerance, varied bool) {
	t.Helper()
	for engineName, run := range engines {
		if err := c.run(t, run, asDeclared, tol); err != nil {
			t.Errorf("%s, %s: %v", c.name, engineName, err)
			continue
		}
		for variantName, rewrite := range variants {
			if !varied {
				break
			}
			if err := c.run(t, run, rewrite, tol); err != nil {
				t.Errorf("%s, %s, with %s: %v", c.name, engineName, variantName, err)
			}
		}
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
