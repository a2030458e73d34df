package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// resize adds a stage that scales each row that is needed, and one that blends those and draws any bars.
func (t *bandTask) resize(op imageops.Resize, p imageops.ResizePlan) {
	if p.VerticalFirst {
		down, across := p.Passes()
		t.resize(imageops.Resize{Width: down.To.Width, Height: down.To.Height}, down)
		p = across
	}
	halves := p.From.Width == 2*p.To.Width && p.From.Height == 2*p.To.Height &&
		(op.Sampler == imageops.Bilinear || op.Sampler == imageops.Area)
	sampling := pixel.TwoTaps
	switch {
	case p.Horizontal.Taps == 1 && (p.FixedPoint || p.Vertical.Taps == 1):
		sampling = pixel.OneTap
	case p.FixedPoint:
		sampling = pixel.ManyTaps
	}
	skip, size := p.From.X*t.channels, p.To.Width*t.channels
	if !halves && (sampling != pixel.OneTap || p.From.Width != p.To.Width) {
		t.across(sampling, p)
		skip = 0
	}
	down, taps := p.Vertical, p.Vertical.Taps
	if s := t.last(); s.kept > 0 {
		s.kept = taps
	}
	weights, channels := pixel.Fixed(down.Weight), t.channels
	var bars []byte
	if op.AspectPolicy == ops.NotLarger {
		bars = slices.Repeat(op.PadColour[:t.channels], op.Width)
	}
	left := p.To.X * t.channels
	t.width = op.Width
	t.add(op.Height, 2*taps, func(b *band, out []byte, y int) {
		if y -= p.To.Y; y < 0 || y >= p.To.Height {
			copy(out, bars)
			return
		}
		copy(out[:left], bars)
		copy(out[left+size:], bars)
		// A row with no weight, as in a third of the size, is not even made.
		first, end := y*taps, (y+1)*taps
		for down.Weight[first] == 0 {
			first++
		}
		for down.Weight[end-1] == 0 {
			end--
		}
		l := b.on(out[left:], size)
		for _, row := range down.Index[first:end] {
			l.In = append(l.In, b.before.row(p.From.Y + int(row))[skip:])
		}
		switch {
		case halves:
			t.set.Halve(l, channels)
		case sampling == pixel.TwoTaps:
			l.In = append(l.In[:1], l.In[len(l.In)-1])
			t.set.Blend(l, weights[end-1])
		case len(l.In) == 1:
			copy(l.Out, l.In[0][:size])
		default:
			t.set.WeighExactly(l, weights[first:end])
		}
	})
}

func (t *bandTask) across(sampling pixel.Sampling, p imageops.ResizePlan) {
	picking := t.set.NewPicking(sampling, p.From.Width, t.channels, p.Horizontal.Taps, p.Horizontal.Index,
		p.Horizontal.Weight)
	skip := p.From.X * t.channels
	if t.width = p.To.Width; sampling != pixel.ManyTaps {
		t.each(4, func(b *band, out, in []byte) { t.set.Pick(b.on(out, 0, in[skip:]), picking) }).size = picking.Size
		return
	}
	sums := t.reserve(picking.Size)
	t.each(8*p.Horizontal.Taps, func(b *band, out, in []byte) {
		t.set.Pick(b.on(b.memory[sums:], 0, in[skip:]), picking)
		t.set.Round(b.on(out, len(out), b.memory[sums:]))
	})
}

// warp adds a stage with four bytes for each pixel, and if that is too many, one that drops the rest.
func (t *bandTask) warp(op imageops.WarpAffine) {
	in, channels := &t.in[0], t.channels
	fixed := func(term [4]int32, axis int) int64 {
		return int64(term[2*axis])<<imageops.WarpBits + int64(term[2*axis+1])
	}
	columns, rows := op.Terms()
	var terms [2][]int64
	for _, term := range columns {
		terms[0], terms[1] = append(terms[0], fixed(term, 0)), append(terms[1], fixed(term, 1))
	}
	height, width, pitch := in.Shape[0], in.Shape[1], in.Strides[0]
	warping := pixel.NewWarping(terms[0], terms[1], width, height, channels, pitch, op.Bilinear)
	edge := func(out, image []byte, x, y int64) {
		var columns, rows [2]int
		for i := range 2 {
			columns[i] = op.Border.SourceIndex(int(x>>imageops.WarpBits)+i, width)
			rows[i] = op.Border.SourceIndex(int(y>>imageops.WarpBits)+i, height)
		}
		for c := range channels {
			var corners [4]uint8
			for i := range corners {
				if corners[i] = op.Colour[c]; columns[i&1]|rows[i>>1] >= 0 {
					corners[i] = image[rows[i>>1]*pitch+columns[i&1]*channels+c]
				}
			}
			if out[c] = corners[0]; op.Bilinear {
				out[c] = pixel.BlendCorners(corners[0], corners[1], corners[2], corners[3], x, y)
			}
		}
	}
	outside := slices.Repeat(op.Colour[:], op.Width)
	t.width, t.channels = op.Width, 4
	t.add(op.Height, 32, func(b *band, out []byte, y int) {
		image, origin := b.before.image, [2]int64{fixed(rows[y], 0), fixed(rows[y], 1)}
		from, to := 0, op.Width
		if op.Border == ops.BorderConstant {
			from, to = warping.Between(origin, [2]int{-1, -1}, [2]int{width, height})
			copy(out[:4*from], outside)
			copy(out[4*to:], outside)
		}
		first, end := t.set.Warp(b.on(out, 0, image), warping, origin)
		for _, part := range [2][2]int{{from, min(first, to)}, {max(end, from), to}} {
			for x := part[0]; x < part[1]; x++ {
				edge(out[4*x:], image, origin[0]+terms[0][x], origin[1]+terms[1][x])
			}
		}
	})
	if channels < 4 {
		t.recolour(imageops.ColourMatrix{Rows: copiesOf(ir.Iota(channels))})
	}
}

// The kernels take coordinates and weights as the primitives define them.
var _, _ = [1]int{}[imageops.WarpBits-pixel.WarpBits], [1]int{}[imageops.WeightBits-pixel.WeightBits]
