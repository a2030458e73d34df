package tflite

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func convolutions() family {
	return family{"Convolution and pooling", lowerings{
		"CONV_2D":           func(n *node) { n.outActivated(n.convolve(n.window(4), n.weights(1)), 3) },
		"DEPTHWISE_CONV_2D": depthwiseConv,
		"CONV_3D":           conv3D,
		"TRANSPOSE_CONV":    transposeConv,
		"CONV_3D_TRANSPOSE": transposeConv3D,
		"AVERAGE_POOL_2D":   averagePool,
		"MAX_POOL_2D":       func(n *node) { n.outActivated(n.pool(n.inOutputScale(0), false), 5) },
		"L2_POOL_2D":        func(n *node) { n.outActivated(n.Map(ir.Sqrt, n.pool(square(n, n.in(0)), true)), 5) },

		"Convolution2DTransposeBias": transposeConvBias,
		"MaxPoolingWithArgmax2D":     maxPoolWithPositions,
		"MaxUnpooling2D":             maxUnpool,
	}}
}

func (n *node) padding(code int) ops.AutoPad {
	const same, valid = 0, 1
	if code == same {
		return ops.SameUpper
	}
	if code != valid {
		n.refusef("padding other than SAME or VALID is not supported")
	}
	return ops.ExplicitPads
}

// heightAndWidth returns a height and a width from two fields of the options, which hold the width first.
func (n *node) heightAndWidth(field, otherwise int) []int {
	return []int{n.options.integer(field+1, otherwise), n.options.integer(field, otherwise)}
}

// strided reads the first three fields, which the options of all windows share.
func (n *node) strided() ops.Window {
	return ops.Window{AutoPad: n.padding(n.options.enum(0)), Strides: n.heightAndWidth(1, 0)}
}

func (n *node) window(dilationField int) ops.Window {
	w := n.strided()
	w.Dilations = n.heightAndWidth(dilationField, 1)
	return w
}

// convolve finds the number of groups from the channels that the weights expect.
func (n *node) convolve(window ops.Window, weights *ir.Value) *ir.Value {
	x, channels := n.in(0), n.raw(0).Dim(-1)
	if declared := n.inputTensor(0).shape; channels == ir.Unknown && len(declared) > 0 {
		channels = declared[len(declared)-1]
	}
	op := ops.Conv{Window: window, Groups: max(1, channels/max(1, weights.Dim(-1)))}
	return n.Add(op, n.inOneType(x, weights, n.bias(2, 0, 1))...)
}

func depthwiseConv(n *node) {
	n.requireShape("the filter", n.raw(1), ints(1, ir.Unknown, ir.Unknown, ir.Unknown))
	n.outActivated(n.convolve(n.window(5), n.weights(1, 3, 1, 2, 0)), 4)
}

func (n *node) window3D() ops.Window {
	return ops.Window{
		AutoPad:   n.padding(n.options.enum(0)),
		Strides:   append([]int{n.options.integer(1, 0)}, n.heightAndWidth(2, 0)...),
		Dilations: append([]int{n.options.integer(5, 1)}, n.heightAndWidth(6, 1)...),
	}
}

func conv3D(n *node) { n.outActivated(n.convolve(n.window3D(), n.weights(1, 4, 0, 1, 2, 3)), 4) }

func (n *node) pool(x *ir.Value, average bool) *ir.Value {
	window := n.strided()
	window.Size = n.heightAndWidth(3, 0)
	return n.Add(ops.Pool{Window: window, Average: average}, x)
}

func averagePool(n *node) {
	mean := func(x *ir.Value) *ir.Value { return n.pool(x, true) }
	n.outActivated(n.roundedMean(n.inOutputScale(0), mean), 5)
}

func transposeConv(n *node) {
	window := n.strided()
	window.Dilations = []int{1, 1}
	n.outTransposed(window, n.in(1), 3)
}

func transposeConv3D(n *node) { n.outTransposed(n.window3D(), n.transpose(n.in(1), 3, 0, 1, 2, 4), 4) }

// outTransposed lowers a transposed convolution, which takes the shape of its result first, and its input third. If only a
// run knows the sides, the result is cut from the largest that they could be.
func (n *node) outTransposed(window ops.Window, weights *ir.Value, activationField int) {
	shape, x := n.intList(0), n.in(2)
	rank := len(window.Strides) + 2
	n.requireShape("the shape of its result", shape, ints(rank))
	lower.RequireRank(n.Builder, "the filter", weights, rank)
	sides, strides := n.slice(shape, 0, 1, -1), ints(window.Strides...)
	spans := n.Map(ir.MulAdd, n.mapScalars(ir.Sub, n.dimRange(weights, 1, -1), 1), ints(window.Dilations...), ints(1))

	// The convolution that this one transposes must give the sides of x.
	travel := n.mapScalars(ir.Sub, sides, 1)
	if window.AutoPad == ops.ExplicitPads {
		travel = n.Map(ir.Sub, sides, spans)
	}
	n.requireShape("the input", x, ints(ir.Unknown), n.Map(ir.Div, n.Map(ir.Add, travel, strides), strides), ints(ir.Unknown))

	op := ops.ConvTranspose{Window: window, Groups: 1}
	known, isFixed := sides.KnownInts()
	for axis, stride := range window.Strides {
		switch {
		case isFixed:
			op.OutputShape = append(op.OutputShape, int(int32(known[axis])))
		case window.AutoPad == ops.ExplicitPads:
			op.OutputPadding = append(op.OutputPadding, stride-1)
		default:
			op.AutoPad = ops.ExplicitPads
			op.OutputPadding = append(op.OutputPadding, max(0, stride-max(1, weights.Dim(1+axis))))
		}
	}
	y := n.activate(n.Add(op, n.inOneType(x, weights, n.bias(3, 2, 1))...), activationField)
	y = n.quantise(y, n.outputTensor())

	if !isFixed {
		reached := n.Map(ir.MulAdd, n.mapScalars(ir.Sub, n.dimRange(x, 1, -1), 1), strides, spans)
		starts := n.mapScalars(ir.Div, n.mapScalars(ir.Max, n.Map(ir.Sub, reached, sides), 0), 2)
		y = n.Add(ops.Slice{}, y, starts, n.Map(ir.Add, starts, sides), ints(ir.Iota(rank - 1)[1:]...))
	}
	n.requireShape("its result", y, shape)
	n.out(y)
}

// decodeCustomOptions reads options that are a C struct, as those of MediaPipe's operators are.
func (n *node) decodeCustomOptions(options any) {
	if _, err := binary.Decode(n.customOptions, binary.LittleEndian, options); err != nil {
		n.failf("its options are %d bytes, expected %d", len(n.customOptions), binary.Size(options))
	}
}

// transposeConvBias is MediaPipe's. Its options are three 32-bit numbers: the padding, counted from 1, and the strides
// across and down.
func transposeConvBias(n *node) {
	var options struct{ Padding, StrideX, StrideY int32 }
	n.decodeCustomOptions(&options)
	window := ops.Window{AutoPad: n.padding(int(options.Padding) - 1),
		Strides: []int{int(options.StrideY), int(options.StrideX)}}
	op := ops.ConvTranspose{Window: window, Groups: 1}
	x := n.in(0)
	from, to := n.inputTensor(0).shape, n.outputTensor().shape
	if len(from) == 4 && len(to) == 4 && x.Rank() == 4 && slices.Equal(x.Shape.Spatial(), from.Spatial()) {
		op.OutputShape = to.Spatial()
	}
	n.out(n.Add(op, x, n.weights(1), n.bias(2, 0, 1)))
}

// tiles returns the window of MediaPipe's pooling and unpooling, which must be as large as its strides.
func (n *node) tiles() ops.Window {
	var options struct{ Padding, StrideX, StrideY, Width, Height, Activation int32 }
	n.decodeCustomOptions(&options)
	if options.StrideX != options.Width || options.StrideY != options.Height || options.Activation != 0 {
		n.refusef("only windows as large as their strides, with no activation, are supported")
	}
	sides := []int{int(options.Height), int(options.Width)}
	n.requireAtLeast(ints(sides...), 1, "its window is %v, expected sides of at least 1", ints(sides...))
	return ops.Window{AutoPad: n.padding(int(options.Padding) - 1), Size: sides, Strides: sides}
}

// maxPoolWithPositions also returns where each maximum lies in its window: a float32, with 0.1 added against rounding.
func maxPoolWithPositions(n *node) {
	x, window := n.in(0), n.tiles()
	y := n.Add(ops.Pool{Window: window}, x)
	n.out(y)

	pixel := n.Add(ops.MaxPoolIndices{Window: window}, x)
	within := func(coordinate *ir.Value, axis int) *ir.Value {
		side := ints(window.Size[axis-1])
		excess := n.Map(ir.Sub, n.Map(ir.Mul, n.dim(y, axis), side), n.dim(x, axis))
		return n.Map(ir.Mod, n.Map(ir.Add, coordinate, n.mapScalars(ir.Div, n.mapScalars(ir.Max, excess, 0), 2)), side)
	}
	row, column := within(n.Map(ir.Div, pixel, n.dim(x, 2)), 1), within(n.Map(ir.Mod, pixel, n.dim(x, 2)), 2)
	n.out(n.mapScalars(ir.Add, n.Cast(n.Map(ir.MulAdd, row, ints(window.Size[1]), column), tensor.Float32), 0.1))
}

func maxUnpool(n *node) {
	x, window := n.in(0), n.tiles()
	lower.RequireRank(n.Builder, "the input", x, 4)
	n.requireShape("the array of positions", n.raw(1), n.shapeOf(x))
	height, width := ints(window.Size[0]), ints(window.Size[1])
	positions := n.Cast(n.reshape(n.arange(n.Map(ir.Mul, height, width)), height, ints(1), width, ints(1)), x.Type)

	spread := func(v *ir.Value) *ir.Value { return n.Add(ops.Unsqueeze{}, v, ints(2, 4)) }
	isChosen := n.Map(ir.Equal, spread(n.Map(ir.Floor, n.raw(1))), positions)
	y := n.Map(ir.Where, isChosen, spread(x), lower.ScalarLike(x, 0))
	n.out(n.reshape(y, n.Map(ir.Mul, n.shapeOf(x), n.concat(0, ints(1), height, width, ints(1)))))
}
