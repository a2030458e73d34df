package cpu_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func checkWinogradLine(t *testing.T, s *suite.TestGraph, on anylane.Option) {
	t.Helper()
	steps, err := s.Check(t, 1e-5, on).Profile(context.Background(), s.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(steps, func(step anylane.Step) bool { return step.Kernel == "winograd line" }) {
		t.Errorf("the method was not used: %+v", steps)
	}
}

func TestWinogradAlongALine(t *testing.T) {
	same := func(dilations ...int) ops.Window { return ops.Window{AutoPad: ops.SameUpper, Dilations: dilations} }
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, c := range []struct {
			x, w   []int
			window ops.Window
		}{
			{[]int{1, 203, 45}, []int{43, 3, 45}, same(1)},
			{[]int{1, 200, 33}, []int{47, 4, 33}, ops.Window{}},
			{[]int{1, 301, 59}, []int{61, 5, 59}, same(2)},
			{[]int{1, 787, 19}, []int{29, 7, 19}, ops.Window{Pads: []int{18, 0}, Dilations: []int{3}}},
			{[]int{1, 133, 23}, []int{131, 11, 23}, same(1)},
			{[]int{2, 1, 161, 21}, []int{31, 1, 8, 21}, same(1, 1)},
			{[]int{1, 61, 3, 21}, []int{31, 7, 1, 21}, same(1, 1)},
		} {
			t.Run(fmt.Sprint(c.w), func(t *testing.T) {
				s := suite.NewTestGraph(1)
				y := s.Add(ops.Conv{Window: c.window, Groups: 1}, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))
				s.Out(s.Map(ir.Neg, s.Map(ir.Max, s.Map(ir.Add, y, s.In(y.Shape...)), number(-1))))
				checkWinogradLine(t, s, on)
			})
		}
	})
}

func TestWinogradAlongALineKeepsInfinitiesToTheirWindows(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		x := s.RandomTensor(tensor.Float32, 1, 700, 24)
		elements := ir.Elements[float32](x)
		elements[24*5], elements[24*651+3] = float32(math.NaN()), float32(math.Inf(1))
		part := s.Add(ops.Slice{}, s.InputOf(x), ir.Ints(0), ir.Ints(19), ir.Ints(2))
		s.Out(s.Add(ops.Conv{Window: ops.Window{Pads: []int{3, 3}}, Groups: 1}, s.Map(ir.Neg, part), s.Weights(30, 7, 19)))
		checkWinogradLine(t, s, on)
	})
}
