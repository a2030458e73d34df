package onnx_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// A value with no elements may have any other dimensions, and takes no room in a file. It must take no time either.
func TestEmptyValuesWithLongAxesTakeNoTime(t *testing.T) {
	if strconv.IntSize == 32 {
		t.Skip("the dimensions need 64 bits")
	}
	const side, prime = 1 << 20, 1<<42 - 11
	bias := initialiser("b", float32Type, []int64{1}, message(9, tensor.Of([]float32{3}).Bytes()))
	for name, c := range map[string]struct {
		parts [][]byte
		want  *tensor.Tensor
	}{
		"Conv": {[][]byte{zeros("x", float32Type, 4, 1, 0, side, side), bias, node("Conv", "x,x,b", "y")},
			tensor.Of([]float32{3}, 1, 1, 1, 1)},
		"AveragePool": {[][]byte{zeros("x", float32Type, 4, 1, 1, side, side, 0), node("AveragePool", "x", "y",
			intAttribute("kernel_shape", side, side, 2), intAttribute("pads", 0, 0, 1, 0, 0, 1))},
			tensor.New(tensor.Float32, 1, 1, 1, 1, 1)},
		"DFT": {[][]byte{zeros("v0", float32Type, 4, 0, prime, 2),
			numbered(3000, func(this, next string) []byte { return node("DFT", this, next) }), node("Size", "v3000", "y")},
			tensor.New(tensor.Int64)},
	} {
		t.Run(name, func(t *testing.T) {
			for engineName, run := range engines {
				done := make(chan error, 1)
				go func() {
					got, err := run(context.Background(), model(slices.Concat(c.parts...), output("y")), nil, nil)
					if err == nil {
						err = suite.Compare(got[0], c.want, 0)
					}
					done <- err
				}()
				select {
				case err := <-done:
					if err != nil {
						t.Errorf("%s: %v", engineName, err)
					}
				case <-time.After(10 * time.Second):
					t.Fatalf("%s does not end", engineName)
				}
			}
		})
	}
}

func TestUniqueCountsEmptySlices(t *testing.T) {
	data := model(zeros("x", float32Type, 4, 1<<20, 0), node("Unique", "x", "y", intAttribute("axis", 0)), output("y"))
	if err := loadAndRun(t, data, anylane.Limit(anylane.Limits{RunBytes: 1 << 20})); !errors.Is(err, ir.ErrLimit) {
		t.Errorf("got %v, want the limit RunBytes", err)
	}
}

func TestAnEmptyTensorDoesNotHideOtherExternalWeights(t *testing.T) {
	empty := external("unused", "w", append(slices.Repeat([]int64{math.MaxInt64}, 20), 0)...)
	if _, err := onnx.Import(ir.Load{}, model(empty, external("y", "w", 1<<20, 1<<13), output("y")), nil, ir.Limits{}); !errors.Is(err, ir.ErrLimit) {
		t.Errorf("got %v, want the limit FileBytes", err)
	}
}
