package lowering

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

const (
	windowAttributes = "auto_pad kernel_shape strides dilations pads"
	convAttributes   = windowAttributes + " group"
)

func convolutions() family {
	return family{"Convolution", map[string]operator{
		"ConvTranspose":         op(convTranspose, 3, convAttributes+" output_padding output_shape"),
		"DeformConv":            op(deformConv, 5, convAttributes+" offset_group").needsRanks(1),
		"Col2Im":                op(col2Im, 3, "dilations pads strides"),
		"CausalConvWithState":   op(causalConv, 4, "activation dilation"),
		"Conv":                  op(conv, 3, convAttributes),
		microsoft + "FusedConv": op(fusedConv, 4, convAttributes+" activation activation_params"),
	}}
}

func (n *node) window() ops.Window {
	w := ops.Window{
		Size: n.integers("kernel_shape"), Strides: n.integers("strides"), Dilations: n.integers("dilations"),
		CeilMode: n.flag("ceil_mode"),
		AutoPad: choice(n, "auto_pad", "", map[string]ops.AutoPad{
			"": ops.ExplicitPads, "NOTSET": ops.ExplicitPads, "VALID": ops.ExplicitPads,
			"SAME_UPPER": ops.SameUpper, "SAME_LOWER": ops.SameLower,
		}),
	}
	if w.AutoPad == ops.ExplicitPads && n.text("auto_pad", "") != "VALID" {
		w.Pads = n.integers("pads")
	}
	return w
}

// withSpatialRank lowers an operator on x [N, C, spatial...], whose rank the attributes or the weights may also tell.
func (n *node) withSpatialRank(x, weights *ir.Value, lower func(rank int) *ir.Value) *ir.Value {
	rank := max(x.Rank(), weights.Rank())
	if size := n.integers("kernel_shape"); size != nil {
		rank = len(size) + 2
	}
	checked := func(rank int) *ir.Value {
		if rank < 3 || rank > ir.MaxRank {
			n.failf("the input has %d dimensions, expected a batch, channels and at least one more", rank)
			return x
		}
		return lower(rank)
	}
	if rank != ir.Unknown {
		return checked(rank)
	}
	return firstTensor(n.switchOnRank(x, func(x *ir.Value) []value { return values(checked(x.Rank())) }))
}

func (n *node) convolve(x, w, bias *ir.Value) *ir.Value {
	op := ops.Conv{Window: n.window(), Groups: n.integer("group", 1)}
	return n.withSpatialRank(x, w, func(rank int) *ir.Value { return n.convChannelsLast(op, rank, x, w, bias) })
}

// convChannelsLast applies a channels-last convolution to x [N, C, spatial...] and weights [O, C/groups, kernel...].
func (b *builder) convChannelsLast(op ir.Op, rank int, x, w, bias *ir.Value) *ir.Value {
	in := []*ir.Value{b.Add(ops.ChannelsLast(rank), x), b.Add(ops.ChannelsLast(rank), w)}
	if bias != nil {
		in = append(in, bias)
	}
	return b.Add(ops.ChannelsFirst(rank), b.Add(op, in...))
}

// convTranspose has weights [C, O/groups, kernel...], whose first two axes change places within each group.
func convTranspose(n *node) {
	op := ops.ConvTranspose{
		Window: n.window(), Groups: n.positive("group", 1), OutputPadding: n.integers("output_padding"),
	}
	x := n.in(0)
	output := n.integers("output_shape")
	n.out(n.withSpatialRank(x, n.in(1), func(rank int) *ir.Value {
		op.OutputShape = output
		if len(output) == rank { // some exporters include the batch and the channels
			op.OutputShape = output[2:]
		}
		w := n.withRank(n.in(1), rank)
		n.require(n.dim(w, 0), ir.MultipleOf, ints(op.Groups), "cannot divide %d channels into %d groups",
			n.dim(w, 0), ints(op.Groups))
		depth := n.div(n.dim(w, 0), intScalar(op.Groups))
		kernel := n.dimRange(w, 2, toEnd)
		grouped := n.moveAxis(n.reshape(w, ints(op.Groups), depth, n.dim(w, 1), kernel), 1, 2)
		w = n.reshape(grouped, n.mul(n.dim(w, 1), intScalar(op.Groups)), depth, kernel)
		return n.convChannelsLast(op, rank, x, w, n.optional(2))
	}))
}

func conv(n *node) { n.out(n.convolve(n.in(0), n.in(1), n.optional(2))) }

func fusedConv(n *node) {
	y := n.addBroadcast(n.convolve(n.in(0), n.in(1), n.optional(2)), "the addend", n.optional(3))
	n.out(n.activate(y, n.floats("activation_params")))
}

// activate applies the activation that a fused operator names.
func (n *node) activate(x *ir.Value, parameters []float32) *ir.Value {
	if !n.has("activation") {
		return x
	}
	options := parametricActivations()
	options["Clip"] = parametricActivation{parameters: 2,
		formula: func(b *builder, x *ir.Value, low, high float64) *ir.Value {
			return b.Map(ir.Clamp, x, scalarLike(x, low), scalarLike(x, high))
		}}
	c := choice(n, "activation", "", options)
	if len(parameters) < c.parameters {
		n.failf("the activation has %d parameters, expected %d", len(parameters), c.parameters)
	}
	if n.Err != nil {
		return x
	}
	parameters = append(parameters, 0, 0)
	return c.formula(&n.builder, x, float64(parameters[0]), float64(parameters[1]))
}

// causalConv is a depthwise convolution over the past samples and the new ones. Its second output is the next past.
func causalConv(n *node) {
	x := n.withRank(n.in(0), 3)
	w := n.withRank(n.in(1), 3)
	bias := n.optional(2)
	dilation := n.positive("dilation", 1)
	n.requireShape("the array of weights", w, n.dim(x, 1), ints(1, ir.Unknown))
	n.require(n.dim(w, 2), ir.AtLeast, ints(1), "the kernel is empty")
	n.requireShape("the bias", bias, n.dim(w, 0))

	length := n.dim(x, 2)
	history := n.mul(n.sub(n.dim(w, 2), intScalar(1)), intScalar(dilation))
	past := n.optional(3)
	n.requireShape("the past state", past, n.dim(x, 0, 1), history)
	if past == nil {
		past = n.expand(scalarLike(x, 0), n.dim(x, 0, 1), history)
	}
	samples := n.concat(2, past, x)

	y := firstTensor(n.ifElse(n.Map(ir.Equal, length, intScalar(0)),
		func() []value { return values(x) }, // no window fits
		func() []value { return values(n.depthwise(samples, w, bias, dilation)) }))
	if choice(n, "activation", "none", map[string]bool{"none": false, "silu": true, "swish": true}) {
		y = n.Map(ir.Silu, y)
	}
	n.out(y, n.slice(samples, 2, length, ir.Ints(toEnd)))
}

// depthwise convolves each channel of x [N, C, length] with its own row of weights [C, 1, taps]. The bias may be nil.
func (b *builder) depthwise(x, w, bias *ir.Value, dilation int) *ir.Value {
	if channels := w.Dim(0); channels > 0 {
		return b.convChannelsLast(ops.Conv{Window: ops.Window{Dilations: []int{dilation}}, Groups: channels}, 3,
			x, w, bias)
	}

	// A convolution's groups are fixed at load, so that without them the windows are gathered.
	c := windowAxis{stride: 1, dilation: dilation}
	taps := b.dim(w, 2)
	windows := b.Add(ops.Gather{Axis: 2}, x, b.tapPositions(c, taps, b.outputLength(c, b.dim(x, 2), taps), 0, 1))
	y := b.squeeze(b.matMul(w, windows), 2)
	if bias != nil {
		y = b.add(y, b.alongAxisOf(bias, y, 1))
	}
	return y
}

// DeformConv (Dai et al., "Deformable Convolutional Networks", 2017) samples at the position of every tap of every window.
// What follows computes those as tensors.

// A windowAxis has the stride, the dilation and the pads along one axis. The sizes of the kernel and the image are
// apart from it, since they may be known only in a run.
type windowAxis struct{ stride, dilation, before, after int }

func (n *node) windowAxes(axes int) []windowAxis {
	w := n.window()
	setting := func(list []int, count, i, least int) int {
		if list == nil {
			return least
		}
		if len(list) != count || list[i] < least {
			n.failf("the strides, dilations or pads %v: expected %d numbers of at least %d", list, count, least)
			return least
		}
		return list[i]
	}

	all := make([]windowAxis, axes)
	for i := range all {
		all[i] = windowAxis{
			setting(w.Strides, axes, i, 1), setting(w.Dilations, axes, i, 1),
			setting(w.Pads, 2*axes, i, 0), setting(w.Pads, 2*axes, axes+i, 0),
		}
	}
	return all
}

// tapPositions returns the place in the padded image that each tap of each window reads along one of several axes. It
// broadcasts to [taps..., windows...].
func (b *builder) tapPositions(c windowAxis, taps, windows *ir.Value, axis, axes int) *ir.Value {
	return b.add(b.appendUnitAxes(b.mul(b.arange(taps), intScalar(c.dilation)), 2*axes-1-axis),
		b.appendUnitAxes(b.mul(b.arange(windows), intScalar(c.stride)), axes-1-axis))
}

// outputLength returns how many windows fit along one axis of a padded image.
func (b *builder) outputLength(c windowAxis, length, taps *ir.Value) *ir.Value {
	padded := b.add(b.add(length, intScalar(c.before)), intScalar(c.after))
	span := b.add(b.mul(b.sub(taps, intScalar(1)), intScalar(c.dilation)), intScalar(1))
	b.require(padded, ir.AtLeast, span, "a window that spans %d does not fit a padded side of %d", span, padded)
	return b.add(b.div(b.sub(padded, span), intScalar(c.stride)), intScalar(1))
}

// requireDeformable checks the operands of a deformable convolution, whose reshapes accept any of the right size.
func (n *node) requireDeformable(x, w *ir.Value) {
	var sides []*ir.Value
	for axis, c := range n.windowAxes(x.Rank() - 2) {
		sides = append(sides, n.outputLength(c, n.dim(x, 2+axis), n.dim(w, 2+axis)))
	}
	taps := n.mul(n.product(n.dimRange(w, 2, toEnd)), ints(n.positive("offset_group", 1)))
	n.requireShape("the array of offsets", n.in(2), n.dim(x, 0), n.mul(taps, ints(len(sides))), n.joinInts(sides...))
	n.requireShape("the mask", n.optional(4), n.dim(x, 0), taps, n.joinInts(sides...))
	n.requireShape("the bias", n.optional(3), n.dim(w, 0))

	channels := n.mul(n.dim(w, 1), ints(n.positive("group", 1)))
	n.require(n.dim(x, 1), ir.Matches, channels, "the input has %d channels, but the weights expect %d", n.dim(x, 1), channels)
	if size := n.integers("kernel_shape"); size != nil {
		n.requireShape("the array of weights", w, ints(ir.Unknown, ir.Unknown), ints(size...))
	}
}

// deformConv samples every tap of every window. The samples of a window lie side by side, so that an ordinary convolution
// multiplies them by the weights.
func deformConv(n *node) {
	x, axes := n.in(0), n.in(0).Rank()-2
	if axes < 1 {
		n.failf("the input has shape %v, expected a batch, channels and at least one more axis", x.Shape)
		return
	}

	w, offsets := n.withRank(n.in(1), axes+2), n.withRank(n.in(2), axes+2)
	n.requireDeformable(x, w)
	batch := n.dim(x, 0)
	kernel := n.dimRange(w, 2, toEnd)
	windows := n.dimRange(offsets, 2, toEnd)
	offsetGroups := ints(n.positive("offset_group", 1))
	taps := n.product(kernel)
	pixels := n.product(windows)
	images := n.mul(batch, offsetGroups)
	offsets = n.reshape(offsets, images, taps, ints(axes), pixels)
	var grid []*ir.Value
	for axis, c := range slices.Backward(n.windowAxes(axes)) {
		positions := n.sub(n.tapPositions(c, n.gatherInts(kernel, axis), n.gatherInts(windows, axis), axis, axes),
			intScalar(c.before))
		positions = n.atLeastFloat32(n.Cast(n.reshape(n.expand(positions, kernel, windows), taps, pixels), x.Type))
		grid = append(grid, n.unsqueeze(n.add(n.atLeastFloat32(n.sliceAt(offsets, 2, axis)), positions), 1))
	}
	points := n.transpose(n.concat(1, grid...), 0, 3, 2, 1)

	perGroup := n.div(n.dim(x, 1), offsetGroups)
	grouped := n.moveAxis(n.reshape(x, images, perGroup, n.dimRange(x, 2, toEnd)), 1, -1)
	samples := n.Add(ops.GridSample{Interpolation: ops.Linear, Units: ops.GridPixels}, grouped, points)
	if mask := n.optional(4); mask != nil {
		samples = n.mul(samples, n.transpose(n.reshape(mask, images, taps, pixels, ints(1)), 0, 2, 1, 3))
	}
	samples = n.transpose(n.reshape(samples, batch, offsetGroups, pixels, taps, perGroup), 0, 2, 3, 1, 4)
	samples = n.reshape(samples, batch, pixels, taps, n.dim(x, 1))

	filters := n.transpose(n.reshape(w, n.dim(w, 0, 1), ints(1), taps), 0, 2, 3, 1)
	y := n.Add(ops.Conv{Groups: n.positive("group", 1)}, samples, filters, n.optional(3))
	n.out(n.Add(ops.ChannelsFirst(axes+2), n.reshape(y, batch, windows, n.dim(w, 0))))
}

func col2Im(n *node) {
	n.outputs = n.switchOnCount(n.dim(n.joinInts(n.in(1)), 0), func(axes int) []value { return values(n.col2Im(axes)) })
}

// col2Im adds the windows into the part of the padded image that they cover, and then pads or cuts that to the image.
func (n *node) col2Im(axes int) *ir.Value {
	const mostAxes = 7 // the input has two for each, and must keep to the default limit on ranks
	if axes > mostAxes {
		n.refusef("an image of more than %d axes is not supported", mostAxes)
		return n.in(0)
	}

	x := n.withRank(n.in(0), 3)
	image := n.joinInts(n.in(1))
	block := n.joinInts(n.in(2))
	n.requireLength("the block shape", block, ints(axes))
	n.require(block, ir.AtLeast, ints(1), "the block shape %v is empty", block)

	var op ops.OverlapAdd
	var windows []*ir.Value
	var before []int
	for axis, c := range n.windowAxes(axes) {
		op.Strides, op.Dilations, before = append(op.Strides, c.stride), append(op.Dilations, c.dilation), append(before, c.before)
		windows = append(windows, n.outputLength(c, n.gatherInts(image, axis), n.gatherInts(block, axis)))
	}
	n.requireShape("the input", x, ints(ir.Unknown, ir.Unknown), n.product(n.joinInts(windows...)))
	n.require(n.dim(x, 1), ir.MultipleOf, n.product(block), "cannot divide %d rows into blocks of %v", n.dim(x, 1), block)

	planes := n.joinInts(n.dim(x, 0), n.div(n.dim(x, 1), n.product(block)))
	sums := n.Add(op, n.reshape(x, n.product(planes), n.gatherInts(block, ir.Iota(axes)...), n.joinInts(windows...)))
	covered := n.dim(sums, ir.Iota(1 + axes)[1:]...)
	pads := n.joinInts(n.Map(ir.Neg, ints(before...)), n.sub(n.add(image, ints(before...)), covered))
	return n.Add(ops.Pad{}, n.reshape(sums, planes, covered), pads, nil, ints(ir.Iota(2 + axes)[2:]...))
}
