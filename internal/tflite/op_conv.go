package tflite

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func convolutions() family {
	return family{"Convolution and pooling", lowerings{
		"CONV_2D":           func(n *node) { n.outActivated(n.convolve(n.window(4), n.weights(1)), 3) },
		"DEPTHWISE_CONV_2D": depthwiseConv,
		"CONV_3D":           conv3D,
		"TRANSPOSE_CONV":    transposeConv,
		"AVERAGE_POOL_2D":   averagePool,
		"MAX_POOL_2D":       func(n *node) { n.outActivated(n.pool(n.inOutputScale(0), false), 5) },
		"L2_POOL_2D":        func(n *node) { n.outActivated(n.Map(ir.Sqrt, n.pool(square(n, n.in(0)), true)), 5) },

		"Convolution2DTransposeBias": transposeConvBias,
	}}
}

func (n *node) padding(code int) ops.AutoPad {
	const same, valid = 0, 1
	if code == same {
		return ops.SameUpper
	}
	if code != valid {
		n.failf("its padding is neither SAME nor VALID")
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
	return n.Add(ops.Conv{Window: window, Groups: max(1, channels/max(1, weights.Dim(-1)))}, x, weights,
		n.bias(2, 0, 1))
}

func depthwiseConv(n *node) {
	n.requireShape("the filter", n.raw(1), ints(1, ir.Unknown, ir.Unknown, ir.Unknown))
	n.outActivated(n.convolve(n.window(5), n.weights(1, 3, 1, 2, 0)), 4)
}

func conv3D(n *node) {
	window := ops.Window{
		AutoPad:   n.padding(n.options.enum(0)),
		Strides:   append([]int{n.options.integer(1, 0)}, n.heightAndWidth(2, 0)...),
		Dilations: append([]int{n.options.integer(5, 1)}, n.heightAndWidth(6, 1)...),
	}
	n.outActivated(n.convolve(window, n.weights(1, 4, 0, 1, 2, 3)), 4)
}

func (n *node) pool(x *ir.Value, average bool) *ir.Value {
	window := n.strided()
	window.Size = n.heightAndWidth(3, 0)
	return n.Add(ops.Pool{Window: window, Average: average}, x)
}

func averagePool(n *node) {
	mean := func(x *ir.Value) *ir.Value { return n.pool(x, true) }
	n.outActivated(n.roundedMean(n.inOutputScale(0), mean), 5)
}

// transposeConv takes the shape of its result first, and its input third. Sides that only a run decides must be those
// that Keras gives, or the run fails.
func transposeConv(n *node) {
	op := ops.ConvTranspose{Window: n.strided(), Groups: 1}
	shape := n.intList(0)
	x := n.in(2)
	weights := n.in(1)
	sides, _ := shape.Ints()
	if len(sides) != 4 {
		n.failf("the shape of its result is %v, expected 4 numbers", shape.Info)
		return
	}

	if !slices.Contains(sides[1:3], ir.UnknownInt) {
		op.OutputShape = []int{int(int32(sides[1])), int(int32(sides[2]))}
		n.requireConvolvesTo(op, x, weights)
	} else if op.AutoPad == ops.ExplicitPads {
		op.OutputPadding = []int{max(0, op.Strides[0]-weights.Dim(1)), max(0, op.Strides[1]-weights.Dim(2))}
	}

	y := n.Add(op, x, weights, n.bias(3, 2, 1))
	n.requireShape("its result", y, shape)
	n.outActivated(y, 3)
}

// requireConvolvesTo asserts that the convolution which op transposes would give the sides of x.
func (n *node) requireConvolvesTo(op ops.ConvTranspose, x, weights *ir.Value) {
	span := ints(1)
	if op.AutoPad == ops.ExplicitPads {
		span = n.dimRange(weights, 1, 3)
	}
	strides := ints(op.Strides...)
	sides := n.Map(ir.Div, n.Map(ir.Sub, n.Map(ir.Add, ints(op.OutputShape...), strides), span), strides)
	n.requireShape("the input", x, ints(ir.Unknown), sides, ints(ir.Unknown))
}

// transposeConvBias is MediaPipe's. Its options are three 32-bit numbers: the padding, counted from 1, and the strides
// across and down.
func transposeConvBias(n *node) {
	var options struct{ Padding, StrideX, StrideY int32 }
	if _, err := binary.Decode(n.customOptions, binary.LittleEndian, &options); err != nil {
		n.failf("its options are %d bytes, expected %d", len(n.customOptions), binary.Size(options))
	}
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
