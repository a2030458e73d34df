package passes

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// mostPhaseGrowth bounds the zeros with which splitPhases may fill out a kernel.
const mostPhaseGrowth = 16

// splitPhases turns a transposed convolution into an ordinary one. The outputs that share a phase, their place modulo
// the stride, all meet the same taps. So each phase gets filters of its own, and a reshuffle interleaves the results.
func splitPhases(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	t, ok := op.(ir.ConvTranspose)
	if !ok {
		return nil
	}
	x, weights, bias := in[0], in[1], input(in, 2)
	if x.Unranked || weights.Const == nil || weights.Len() == 0 || bias != nil && bias.Const == nil {
		return nil
	}
	// Unless the size of the result is given, what is cut from it does not depend on the size of the input.
	sizes := slices.Clone(x.Shape.Spatial())
	for i, n := range sizes {
		if n == ir.Unknown && t.Output != nil {
			return nil
		} else if n == ir.Unknown {
			sizes[i] = 1 << 10
		}
	}
	slides, err := t.Slides(sizes, weights.Shape.Spatial())
	if err != nil {
		return nil
	}
	axes := len(slides)
	conv := ir.Conv{Window: ir.Window{Pads: make([]int, 2*axes)}, Groups: t.Groups}
	var phases, taps, starts, ends []int
	growth := 1.0
	for i, s := range slides {
		count, extra := (s.Span()+s.Stride-1)/s.Stride, max(0, (s.Before+s.In+s.Stride-1)/s.Stride-s.Out)
		phases, taps, conv.Pads[i], conv.Pads[axes+i] = append(phases, s.Stride), append(taps, count), count-1, extra
		starts, ends = append(starts, s.Before), append(ends, s.Before+s.In-(s.Out+extra)*s.Stride)
		if growth *= float64(count*s.Stride) / float64(s.Size); ends[i] == 0 {
			ends[i] = math.MaxInt
		}
	}
	if growth > mostPhaseGrowth || !r.budget.affords(growth*float64(weights.Len())) {
		return nil
	}
	filters := weights.Dim(0) / t.Groups
	if bias != nil {
		bias = r.add(ir.Reshape{}, bias, ir.Ints(t.Groups, 1, filters))
		bias = r.add(ir.Reshape{}, r.add(ir.Concat{Axis: 1}, slices.Repeat([]*ir.Value{bias}, ir.Shape(phases).Len())...),
			ir.Ints(-1))
	}
	y := r.add(conv, x, phaseFilters(weights, t.Groups, slides, phases, taps), bias)
	// From [N, places..., group, phases..., filter] to [N, place, phase, place, phase..., group, filter].
	order := []int{0}
	for i := range axes {
		order = append(order, 1+i, 2+axes+i)
	}
	shape := r.add(ir.Slice{}, r.add(ir.ShapeOf{}, y), ir.Ints(0), ir.Ints(-1))
	y = r.add(ir.Reshape{AllowZero: true}, y,
		r.add(ir.Concat{}, shape, ir.Ints(slices.Concat([]int{t.Groups}, phases, []int{filters})...)))
	y = r.add(ir.Transpose{Order: append(order, 1+axes, 2+2*axes)}, y)
	shape = r.add(ir.Concat{}, r.apply(ir.Mul, shape, ir.Ints(append([]int{1}, phases...)...)), ir.Ints(weights.Dim(0)))
	y = r.add(ir.Reshape{AllowZero: true}, y, shape)
	return r.add(ir.Slice{}, y, ir.Ints(starts...), ir.Ints(ends...), ir.Ints(ir.Iota(1 + axes)[1:]...))
}

// phaseFilters returns the weights [group · phases... · filter, taps..., channels], with the taps reversed.
func phaseFilters(weights *ir.Value, groups int, slides []ir.Slide, phases, taps []int) *ir.Value {
	filters, size := weights.Dim(0)/groups, weights.Shape.Spatial().Len()
	allPhases, allTaps, row := ir.Shape(phases).Len(), ir.Shape(taps).Len(), weights.Dim(-1)*ir.Width(weights.Type)
	split := ir.Zeros(weights.Type, slices.Concat([]int{weights.Dim(0) * allPhases}, taps, []int{weights.Dim(-1)})...)
	for source := range size {
		phase, tap := 0, 0
		for i, stride := range ir.Dense(weights.Shape.Spatial()).Strides {
			at := source / stride % slides[i].Size * slides[i].Dilation
			phase, tap = phase*phases[i]+at%phases[i], tap*taps[i]+taps[i]-1-at/phases[i]
		}
		for f := range weights.Dim(0) {
			to := (f/filters*allPhases+phase)*filters + f%filters
			copy(split.Bytes()[(to*allTaps+tap)*row:][:row], weights.Const.Bytes()[(f*size+source)*row:])
		}
	}
	return ir.Const(split)
}
