package plan_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// A change makes the next value of a matrix x. It is given the iteration number as a vector, and a matrix of 3×3.
type change func(b *ir.Builder, i, x, piece *ir.Value) *ir.Value

func joining(axis int, order string) change {
	return func(b *ir.Builder, _, x, piece *ir.Value) *ir.Value {
		parts := map[rune]*ir.Value{'x': x, 'p': piece, 'n': b.Map(ir.Neg, piece)}
		var in []*ir.Value
		for _, name := range order {
			in = append(in, parts[name])
		}
		return b.Add(ops.Concat{Axis: axis}, in...)
	}
}

// splicing puts the piece in the place of so many slices.
func splicing(axis, removed int) change {
	return func(b *ir.Builder, i, x, piece *ir.Value) *ir.Value {
		head := lower.Slice(b, x, axis, ir.Ints(0), i)
		tail := lower.Slice(b, x, axis, b.Map(ir.Add, i, ir.Ints(removed)), ir.Ints[int64](math.MaxInt64))
		return b.Add(ops.Concat{Axis: axis}, head, piece, tail)
	}
}

func scattering(tuples *tensor.Tensor, updates ...int) change {
	return func(b *ir.Builder, i, x, piece *ir.Value) *ir.Value {
		indices := b.Cast(b.Map(ir.Sub, ir.Const(tuples), i), tensor.Int32)
		return b.Add(ops.Scatter{ND: true}, x, indices, b.Add(ops.Reshape{}, piece, ir.Ints(updates...)))
	}
}

// changingBody carries x, and collects either the sum of its elements or its shape.
func changingBody(c change, readsElements bool) *ir.Graph {
	matrix := ir.Info{Type: tensor.Float32, Shape: ir.UnknownShape(2)}
	return nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
		next := c(b, b.Add(ops.Unsqueeze{}, in[0], ir.Ints(0)), in[2], b.Map(ir.Add, in[3], b.Cast(in[0], tensor.Float32)))
		if readsElements {
			return []*ir.Value{in[1], next, b.Add(ops.Reduce{Kind: ops.ReduceSum}, in[2])}
		}
		return []*ir.Value{in[1], next, b.Add(ir.ShapeOf{}, next)}
	}, ir.Info{Type: tensor.Int64}, ir.Info{Type: tensor.Bool}, matrix, matrix)
}

func TestUpdatesInPlaceAgreeWithThePlainLoop(t *testing.T) {
	for name, c := range map[string]struct {
		change
		rows, columns int
	}{
		"appending rows":              {joining(0, "xp"), 2, 3},
		"appending to nothing":        {joining(0, "xpn"), 0, 3},
		"appending columns":           {joining(-1, "xp"), 3, 1},
		"prepending rows":             {joining(0, "pnx"), 1, 3},
		"adding columns at both ends": {joining(1, "npxn"), 3, 2},
		"doubling":                    {joining(1, "xpx"), 3, 1},
		"overwriting rows":            {splicing(0, 3), 11, 3},
		"overwriting past the end":    {splicing(1, 3), 3, 4},
		"a splice that grows":         {splicing(-1, 1), 3, 7},
		"a splice that shrinks":       {splicing(1, 5), 3, 19},
		"a splice that repeats":       {splicing(1, -2), 3, 5},
		"scattering rows":             {scattering(tensor.Of([]int64{0, 6, 6}, 3, 1), 3, 3), 7, 3},
		"scattering elements":         {scattering(tensor.Of(slices.Repeat([]int64{0, 4, 2}, 6), 9, 2), 9), 5, 7},
	} {
		t.Run(name, func(t *testing.T) {
			for _, readsElements := range []bool{false, true} {
				s, count := suite.NewTestGraph(1), []int64{5}
				body := changingBody(c.change, readsElements)
				loop := lower.Loop(body, 1)
				if len(loop.Updates) != 1 {
					t.Fatalf("the loop has %d updates", len(loop.Updates))
				}
				in := []*ir.Value{s.InputOf(tensor.Of(count)), nil, s.In(c.rows, c.columns), s.In(3, 3)}
				s.Out(s.AddAll(loop, in...)...)
				s.Out(s.AddAll(ir.Loop{Body: body, Carried: 1}, in...)...)

				model := s.Compile(t)
				for _, count[0] = range []int64{2, 0, 5, 1} {
					s.Recheck(t, model, 1e-5)
				}
				count[0] = 5
				if got := s.Results(t); !slices.EqualFunc(got[:2], got[2:], slices.Equal) {
					t.Errorf("got %v, want %v", got[:2], got[2:])
				}
			}
		})
	}
}

func TestAnUpdateThatDoesNotFitFailsTheRun(t *testing.T) {
	for want, c := range map[string]change{
		"cannot join [2 2] and [3 3] along axis 0": joining(0, "xp"),
		"cannot join [2 2] and [3 3] along axis 1": splicing(1, 1),
		"do not fit [2 2]":                         scattering(tensor.New(tensor.Int64, 3, 1), 3, 3),
		"index -3 is outside a dimension of 2":     scattering(tensor.New(tensor.Int64, 9, 2), 9),
	} {
		s := suite.NewTestGraph(1)
		s.Out(s.AddAll(lower.Loop(changingBody(c, true), 1), ir.Ints(5), nil, s.In(2, 2), s.In(3, 3))...)
		if _, err := s.Compile(t).Run(t.Context(), s.Inputs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFlopsFollowTheShapeThatUpdatesLeave(t *testing.T) {
	for rows, c := range map[int]change{9 + 4*3: joining(0, "xp"), 9 + 4*2: splicing(0, 1)} {
		s := suite.NewTestGraph(1)
		grown := s.Add(lower.Loop(changingBody(c, false), 1), ir.Ints(4), nil, s.In(9, 3), s.In(3, 3))
		costOf := func(output *ir.Value) float64 {
			s.Graph.Outputs = []*ir.Value{output}
			cost, err := plan.CountFlops(t.Context(), &s.Graph, []ir.Info{s.Graph.Inputs[0].Info, s.Graph.Inputs[1].Info})
			if err != nil || cost.Dynamic != "" {
				t.Fatalf("got %+v, %v", cost, err)
			}
			return cost.Flops
		}
		if got := costOf(s.Map(ir.Neg, grown)) - costOf(grown); got != float64(3*rows) {
			t.Errorf("negating %d rows takes %v operations", rows, got)
		}
	}
}
