package onnx_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// A misshapenCase is a case with the shape of one input changed.
type misshapenCase struct {
	name   string
	model  []byte // which declares the changed shape
	inputs []*tensor.Tensor
}

// otherShapes returns the shapes that broadcasting, slicing or reshaping would most readily take for the given one.
func otherShapes(shape []int) (others [][]int) {
	for axis, d := range shape {
		for _, length := range slices.Compact([]int{1, d + 1, 2 * d}) {
			if length != d {
				others = append(others, slices.Replace(slices.Clone(shape), axis, axis+1, length))
			}
		}
	}
	others = append(others, append([]int{2}, shape...), append(slices.Clone(shape), 1))
	if len(shape) > 0 {
		others = append(others, shape[1:])
	}
	return others
}

// refilled returns a tensor of another shape that repeats the elements of t.
func refilled(t *tensor.Tensor, shape []int) *tensor.Tensor {
	other := tensor.New(t.Type(), shape...)
	for at := 0; at < len(other.Bytes()) && t.Len() > 0; {
		at += copy(other.Bytes()[at:], t.Bytes())
	}
	return other
}

func redeclared(model []byte, name string, shape []int) []byte {
	var dims []byte
	for _, d := range shape {
		dims = append(dims, message(1, number(1, int64(d)))...)
	}
	return edit(model, func(port []byte) []byte {
		if textAt(port, 1) == name {
			port = edit(port, func([]byte) []byte { return message(2, dims) }, 2, 1, 2)
		}
		return message(11, port)
	}, 7, 11)
}

func (c testCase) misshapenCases(t *testing.T) (all []misshapenCase) {
	summary, _ := onnxfile.Describe(c.model, ir.Limits{})
	inputs := decode(t, c.sets[0].inputs)
	for i, x := range inputs {
		for _, shape := range otherShapes(x.Shape()) {
			port := summary.Inputs[i].Name
			m := misshapenCase{
				name:   fmt.Sprintf("%s with %s of %v for %v", c.name, port, shape, x.Shape()),
				model:  redeclared(c.model, port, shape),
				inputs: slices.Clone(inputs),
			}
			m.inputs[i] = refilled(x, shape)
			all = append(all, m)
		}
	}
	return all
}

// checkMisshapenCases runs every nth misshapen form of the cases. What is refused with its shapes declared must be
// refused with them hidden.
func checkMisshapenCases(t *testing.T, cases []testCase, nth int) {
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		nth = 1 + nth/5
	}
	count, refused := 0, 0
	for _, c := range cases {
		for _, m := range c.misshapenCases(t) {
			count++
			if count%nth != 0 {
				continue
			}
			_, fixed := interpreted(t.Context(), m.model, c.folder, m.inputs)
			if fixed == nil {
				continue
			}

			refused++
			for _, name := range []string{"unknown dimensions", "unknown ranks"} {
				hidden, _ := variants[name](m.model, nil)
				_, err := compiled(t.Context(), hidden, c.folder, m.inputs)
				if err == nil || strings.Contains(err.Error(), "internal error") {
					t.Errorf("%s and %s: got %v, want an error as for fixed shapes: %v", m.name, name, err, fixed)
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no misfit was refused")
	}
}

func TestWhatIsRefusedForFixedShapesIsRefusedForDynamicOnes(t *testing.T) {
	t.Run("recorded", func(t *testing.T) {
		checkMisshapenCases(t, append(recordedCases(t), archived(t, "reference.tar.gz")...), 37)
	})
	t.Run("suite", func(t *testing.T) {
		cases := slices.DeleteFunc(suiteCases(t), func(c testCase) bool {
			// An expansion has no checks but those of its operators.
			return strings.Contains(c.name, "_expanded") || c.refusal(t) != ""
		})
		checkMisshapenCases(t, cases, 71)
	})
}
