package lowering

import (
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
