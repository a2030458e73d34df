package suite

import (
	"math"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Resampling checks resizing in each layout and type, sampling, the pooling of regions, the indices of a max pool,
// overlap-add, and transposed convolutions with groups or with weights that are inputs.
func Resampling(t *testing.T, tolerance float64, options ...anylane.Option) {
	all := map[string]func(*TestGraph){}
	for _, family := range []func(map[string]func(*TestGraph)){resizes, samples, regionPools, poolIndices, overlapAdds, spreads} {
		family(all)
	}
	checkAll(t, all, nil, tolerance, options...)
}

// resizeShapes are inputs, and the sizes that they are resized to.
var resizeShapes = [][2][]int{
	{{2, 3, 13, 37}, {2, 3, 26, 74}}, {{1, 5, 17, 301}, {1, 5, 11, 167}}, {{1, 41, 29, 3}, {1, 37, 67, 3}},
	{{1, 7, 5, 19}, {1, 3, 11, 19}}, {{3, 2, 7, 2}, {2, 5, 7, 2}}, {{53}, {131}}, {{19, 1}, {19, 5}}, {{1, 2, 9}, {1, 2, 18}},
}

func resizes(all map[string]func(*TestGraph)) {
	for name, op := range map[string]ops.Resize{
		"linear": {Interpolation: ops.Linear}, "cubic": {Interpolation: ops.Cubic, CubicA: -0.5, ExcludeOutside: true},
		"antialiased": {Interpolation: ops.Cubic, CubicA: -0.75, Antialias: true},
	} {
		all["resize/"+name] = func(s *TestGraph) {
			for _, shapes := range resizeShapes {
				s.Out(s.Add(op, s.In(shapes[0]...), nil, nil, ir.Ints(shapes[1]...)))
			}
		}
	}
	all["resize/wide-filter"] = func(s *TestGraph) {
		s.Out(s.Add(ops.Resize{Interpolation: ops.Linear, Antialias: true}, s.In(17, 8209), nil, nil, ir.Ints(17, 2)))
	}
	for _, typ := range []tensor.Type{tensor.Uint8, tensor.Int16, tensor.Float32, tensor.Int64} {
		all["resize/nearest-"+typ.String()] = func(s *TestGraph) {
			op := ops.Resize{Transform: ops.Asymmetric, NearestMode: ops.RoundFloor}
			for _, shapes := range resizeShapes {
				s.Out(s.Add(op, s.InputOf(s.RandomTensor(typ, shapes[0]...)), nil, nil, ir.Ints(shapes[1]...)))
			}
		}
	}
	all["resize/bytes"] = func(s *TestGraph) { // whose weights are exact, and overshoot the range
		for _, typ := range []tensor.Type{tensor.Uint8, tensor.Int8} {
			x := s.InputOf(s.uniformIntegers(typ, 1<<7, 1, 3, 7, 13))
			s.Out(s.Add(ops.Resize{Interpolation: ops.Linear}, x, nil, nil, ir.Ints(1, 3, 14, 26)),
				s.Add(ops.Resize{Interpolation: ops.Cubic, CubicA: -0.75}, x, nil, nil, ir.Ints(1, 3, 7, 26)))
		}
	}
	all["resize/crop"] = func(s *TestGraph) {
		region := ir.Const(tensor.Of([]float32{0, -0.3, 1.2, 0, 1, 1.4, 0.1, 1}, 8))
		for _, filter := range []ops.Interpolation{ops.Nearest, ops.Linear} {
			op := ops.Resize{Interpolation: filter, Transform: ops.CropAndResize, ExtrapolationValue: 7}
			s.Out(s.Add(op, s.In(2, 11, 13, 3), region, nil, ir.Ints(2, 17, 19, 3)))
		}
	}
}

// withSpecialValues adds an input of noise that has ties, a NaN and both infinities.
func (s *TestGraph) withSpecialValues(shape ...int) *ir.Value {
	t := s.RandomTensor(tensor.Float32, shape...)
	values := ir.Elements[float32](t)
	for i, v := range values {
		values[i] = float32(math.Round(2 * float64(v)))
	}
	for _, special := range []float64{math.NaN(), math.Inf(-1), math.Inf(1)} {
		values[s.Random.IntN(len(values))] = float32(special)
	}
	return s.InputOf(t)
}

func samples(all map[string]func(*TestGraph)) {
	for name, op := range map[string]ops.GridSample{
		"nearest": {}, "linear": {Interpolation: ops.Linear}, "pixels": {Interpolation: ops.Linear, Units: ops.GridPixels},
		"cubic": {Interpolation: ops.Cubic, Border: ops.BorderReflect, Units: ops.GridAlignCorners},
	} {
		all["sample/"+name] = func(s *TestGraph) {
			s.Out(s.Add(op, s.In(3, 11, 5), s.In(3, 29, 1)), s.Add(op, s.In(2, 5, 3, 7, 19), s.In(2, 3, 11, 3)),
				s.Add(op, s.In(2, 9, 11, 1), s.withSpecialValues(2, 7, 2)),
				s.Add(op, s.withSpecialValues(2, 9, 11, 41), s.In(2, 13, 17, 2)))
		}
	}
}

func regionPools(all map[string]func(*TestGraph)) {
	// Among the corners are those of regions that are outside, turned round, empty and the whole image.
	corners := [][]float32{{1.5, 2.25, 9, 7}, {-9, -7, 3, 4}, {50, 60, 70, 80}, {9, 8, 3, 2}, {4, 4, 4, 4}, {0, 0, 40, 36}}
	var aligned, pooled []float32
	for i, region := range corners {
		aligned, pooled = append(aligned, region...), append(append(pooled, float32(i%2)), region...)
	}

	for name, op := range map[string]ops.RoiAlign{
		"mean": {Height: 3, Width: 5, SpatialScale: 1, HalfPixel: true}, "one-bin": {Height: 1, Width: 1, SpatialScale: 1},
		"max":     {Height: 2, Width: 3, SpatialScale: 0.5, SamplingRatio: 2, Max: true},
		"one-max": {Height: 1, Width: 1, SpatialScale: 1, HalfPixel: true, Max: true},
	} {
		all["regions/align-"+name] = func(s *TestGraph) {
			regions := s.InputOf(tensor.Of(aligned, len(corners), 4))
			s.Out(s.Add(op, s.In(2, 37, 41, 19), regions, s.InputOf(tensor.Of([]int64{0, 1, 1, 0, 0, 1}, len(corners)))),
				s.Add(op, s.withSpecialValues(2, 7, 5, 3), regions, s.InputOf(tensor.Of([]int32{1, 1, 0, 0, 1, 0}, len(corners)))))
		}
	}
	all["regions/pool"] = func(s *TestGraph) {
		regions := s.InputOf(tensor.Of(pooled, len(corners), 5))
		s.Out(s.Add(ops.MaxRoiPool{Height: 3, Width: 2, SpatialScale: 0.5}, s.withSpecialValues(2, 7, 9, 3), regions),
			s.Add(ops.MaxRoiPool{Height: 1, Width: 1, SpatialScale: 1}, s.In(2, 37, 41, 19), regions))
	}
}

func poolIndices(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct {
		x      []int
		window ops.Window
	}{
		"3x3":        {[]int{2, 23, 19, 37}, ops.Window{Size: []int{3, 3}, Strides: []int{2, 2}, Pads: []int{1, 1, 1, 1}}},
		"dilated":    {[]int{1, 11, 13, 3}, ops.Window{Size: []int{2, 3}, Dilations: []int{3, 2}, Pads: []int{1, 2, 0, 1}}},
		"overpadded": {[]int{3, 7, 1}, ops.Window{Size: []int{2}, Pads: []int{3, 3}}},
		"3d":         {[]int{2, 5, 6, 7, 9}, ops.Window{Size: []int{2, 3, 2}, Strides: []int{2, 1, 2}, CeilMode: true}},
	} {
		all["indices/"+name] = func(s *TestGraph) {
			s.Out(s.Add(ops.MaxPoolIndices{Window: c.window}, s.withSpecialValues(c.x...)))
		}
	}
}

func overlapAdds(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct{ x, strides, dilations []int }{
		"image":   {[]int{3, 2, 3, 67, 19}, []int{2, 1}, []int{1, 2}},
		"strided": {[]int{2, 3, 2, 5, 7}, []int{1, 3}, []int{2, 1}},
		"frames":  {[]int{2, 131, 71}, []int{37}, []int{1}},
		"line":    {[]int{5, 3, 41}, []int{1}, []int{1}},
		"patches": {[]int{2, 3, 9, 5, 1}, []int{3, 9}, []int{1, 1}},
		"empty":   {[]int{0, 3, 5}, []int{1}, []int{1}},
	} {
		all["overlap-add/"+name] = func(s *TestGraph) {
			s.Out(s.Add(ops.OverlapAdd{Strides: c.strides, Dilations: c.dilations}, s.In(c.x...)))
		}
	}
}

func spreads(all map[string]func(*TestGraph)) {
	for name, c := range map[string]struct {
		x, w []int
		op   ops.ConvTranspose
	}{
		"depthwise": {[]int{2, 13, 19}, []int{19, 4, 1},
			ops.ConvTranspose{Window: ops.Window{Strides: []int{2}, Pads: []int{1, 1}}, Groups: 19}},
		"grouped": {[]int{2, 3, 5, 6}, []int{15, 4, 2, 2},
			ops.ConvTranspose{Window: ops.Window{Strides: []int{2, 3}, Pads: []int{1, 0, 2, 0}}, Groups: 3, OutputPadding: []int{1, 2}}},
		"dilated": {[]int{1, 4, 3, 5, 7}, []int{37, 2, 3, 2, 7},
			ops.ConvTranspose{Window: ops.Window{Strides: []int{1, 2, 3}, Dilations: []int{2, 3, 1}}, Groups: 1}},
		"one-filter": {[]int{2, 11, 5}, []int{1, 9, 5},
			ops.ConvTranspose{Window: ops.Window{Strides: []int{4}}, Groups: 1, OutputShape: []int{43}}},
	} {
		all["transposed/"+name] = func(s *TestGraph) {
			x := s.withSpecialValues(c.x...)
			s.Out(s.Add(c.op, x, s.In(c.w...), s.In(c.w[0])), s.Add(c.op, x, s.In(c.w...)),
				s.Add(c.op, x, s.Weights(c.w...), s.Weights(c.w[0])))
		}
	}
}
