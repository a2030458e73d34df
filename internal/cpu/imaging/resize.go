package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A resize is separable, and in fixed point. One stage resamples horizontally each row that is needed. The next
// resamples those vertically, and draws the bars of a letterbox.

func (p *pipeline) addResize(op imageops.Resize, plan imageops.ResizePlan) {
	if plan.VerticalFirst { // the order shows in the rounding, so it takes two resizes of one axis each
		vertical, horizontal := plan.Passes()
		p.addResize(imageops.Resize{Width: vertical.To.Width, Height: vertical.To.Height}, vertical)
		plan = horizontal
	}

	// At exactly half the size, both of these samplers are a 2×2 box filter, which does both axes at once.
	halfSize := plan.From.Width == 2*plan.To.Width && plan.From.Height == 2*plan.To.Height
	v := &verticalPass{
		kernels: p.kernels, plan: plan, interpolation: interpolationOf(plan),
		halves:   halfSize && (op.Sampler == imageops.Bilinear || op.Sampler == imageops.Area),
		weights:  pixel.FixedWeights(plan.Vertical.Weight),
		channels: p.channels, crop: plan.From.X * p.channels,
	}
	if op.AspectPolicy == ops.NotLarger {
		v.padding = slices.Repeat(op.PadColour[:p.channels], op.Width)
	}

	keepsColumns := v.interpolation == pixel.Nearest && plan.From.Width == plan.To.Width
	if !v.halves && !keepsColumns {
		p.addHorizontalPass(v.interpolation, plan)
		v.crop = 0
	}

	if producer := p.last(); !producer.isReadInPlace() {
		producer.lines = plan.Vertical.Taps
	}
	p.width = op.Width
	cost := 2 * plan.Vertical.Taps
	p.addStage(op.Height, cost, v.makeRow)
}

// interpolationOf returns the kind of horizontal pass, which decides what the vertical one reads.
func interpolationOf(plan imageops.ResizePlan) pixel.Interpolation {
	switch {
	case plan.Horizontal.Taps == 1 && (plan.RoundsBetween || plan.Vertical.Taps == 1):
		return pixel.Nearest
	case plan.RoundsBetween:
		return pixel.Polyphase
	}
	return pixel.Linear
}

func (p *pipeline) addHorizontalPass(kind pixel.Interpolation, plan imageops.ResizePlan) {
	filter := plan.Horizontal
	resampler := p.kernels.NewResampler(kind, plan.From.Width, p.channels, filter.Taps, filter.Index, filter.Weight)
	crop := plan.From.X * p.channels
	p.width = plan.To.Width

	if kind != pixel.Polyphase {
		const cost = 4 // two taps, each loaded and multiplied
		s := p.addRowwise(cost, func(b *lineBuffer, out, in []byte) {
			p.kernels.ResampleHorizontal(b.operands(out, 0, in[crop:]), resampler)
		})
		s.rowBytes = resampler.OutBytes
		return
	}

	sums := p.reserve(resampler.OutBytes)
	cost := 8 * filter.Taps
	p.addRowwise(cost, func(b *lineBuffer, out, in []byte) {
		p.kernels.ResampleHorizontal(b.operands(b.scratch[sums:], 0, in[crop:]), resampler)
		p.kernels.RoundSums(b.operands(out, len(out), b.scratch[sums:]))
	})
}

// A verticalPass is the last stage of a resize.
type verticalPass struct {
	kernels       *pixel.Set
	plan          imageops.ResizePlan
	interpolation pixel.Interpolation
	halves        bool
	weights       []int32
	channels      int
	crop          int    // bytes to skip at the start of an input row
	padding       []byte // a row of the letterbox's colour
}

func (v *verticalPass) makeRow(b *lineBuffer, out []byte, y int) {
	to, filter := &v.plan.To, &v.plan.Vertical
	y -= to.Y
	if y < 0 || y >= to.Height {
		copy(out, v.padding)
		return
	}
	left, size := to.X*v.channels, to.Width*v.channels
	copy(out[:left], v.padding)
	copy(out[left+size:], v.padding)

	// A row whose weight is 0, as two in three are when shrinking 3×, is not even made.
	first, end := y*filter.Taps, (y+1)*filter.Taps
	for filter.Weight[first] == 0 {
		first++
	}
	for filter.Weight[end-1] == 0 {
		end--
	}
	r := b.operands(out[left:], size)
	for _, row := range filter.Index[first:end] {
		r.In = append(r.In, b.producer.row(v.plan.From.Y + int(row))[v.crop:])
	}

	switch {
	case v.halves:
		v.kernels.Halve(r, v.channels)
	case v.interpolation == pixel.Linear:
		r.In = append(r.In[:1], r.In[len(r.In)-1])    // a single row serves as both
		v.kernels.VerticalLinear(r, v.weights[end-1]) // the two weights add up to 1
	case len(r.In) == 1:
		copy(r.Out, r.In[0][:size])
	default:
		v.kernels.VerticalPolyphase(r, v.weights[first:end])
	}
}
