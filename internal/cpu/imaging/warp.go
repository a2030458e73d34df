package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A warpStage samples the input along a line for each row. The kernel does the part that needs no border, and Go the
// rest.
type warpStage struct {
	imageops.WarpAffine
	kernels  *pixel.Set
	warper   *pixel.Warper
	origins  [][4]int32 // for each row, as Terms gives them
	deltas   [2][]int64 // x and y, for each column
	constant []byte     // a row of the border's colour

	inWidth, inHeight, channels, stride int
}

// addWarp adds a stage with four bytes for each pixel, and if that is too many, one that drops the rest.
func (p *pipeline) addWarp(op imageops.WarpAffine) {
	in := &p.in[0]
	columns, rows := op.Terms()
	w := &warpStage{
		WarpAffine: op, kernels: p.kernels, origins: rows, constant: slices.Repeat(op.Colour[:], op.Width),
		inWidth: in.Shape[1], inHeight: in.Shape[0], channels: p.channels, stride: in.Strides[0],
	}
	for _, term := range columns {
		delta := toFixedPoint(term)
		w.deltas[0], w.deltas[1] = append(w.deltas[0], delta[0]), append(w.deltas[1], delta[1])
	}
	w.warper = pixel.NewWarper(w.deltas[0], w.deltas[1], w.inWidth, w.inHeight, w.channels, w.stride, op.Bilinear)

	p.width, p.channels = op.Width, 4
	p.addStage(op.Height, 32, w.makeRow)
	if w.channels < 4 {
		p.addColourMatrix(imageops.ColourMatrix{Rows: selectChannels(ir.Iota(w.channels))})
	}
}

// toFixedPoint joins the whole parts and the fractions of x and y.
func toFixedPoint(term [4]int32) [2]int64 {
	return [2]int64{
		int64(term[0])<<imageops.WarpBits + int64(term[1]),
		int64(term[2])<<imageops.WarpBits + int64(term[3]),
	}
}

func (w *warpStage) makeRow(b *lineBuffer, out []byte, y int) {
	image := b.producer.image
	origin := toFixedPoint(w.origins[y])

	// Pixels with no tap inside the image are just the border's colour.
	from, to := 0, w.Width
	if w.Border == ops.BorderConstant {
		from, to = w.warper.Clip(origin, [2]int{-1, -1}, [2]int{w.inWidth, w.inHeight})
		copy(out[:4*from], w.constant)
		copy(out[4*to:], w.constant)
	}

	first, end := w.kernels.Warp(b.operands(out, 0, image), w.warper, origin)
	for _, rest := range [2][2]int{{from, min(first, to)}, {max(end, from), to}} {
		for x := rest[0]; x < rest[1]; x++ {
			w.sampleWithBorder(out[4*x:], image, origin[0]+w.deltas[0][x], origin[1]+w.deltas[1][x])
		}
	}
}

// sampleWithBorder makes one pixel, whose taps may lie outside the image.
func (w *warpStage) sampleWithBorder(out, image []byte, x, y int64) {
	var columns, rows [2]int // negative for a constant border
	for i := range 2 {
		columns[i] = w.Border.SourceIndex(int(x>>imageops.WarpBits)+i, w.inWidth)
		rows[i] = w.Border.SourceIndex(int(y>>imageops.WarpBits)+i, w.inHeight)
	}

	for c := range w.channels {
		var corners [4]uint8
		for i := range corners {
			column, row := columns[i&1], rows[i>>1]
			corners[i] = w.Colour[c]
			if column >= 0 && row >= 0 {
				corners[i] = image[row*w.stride+column*w.channels+c]
			}
		}
		out[c] = corners[0]
		if w.Bilinear {
			out[c] = pixel.Bilinear(corners[0], corners[1], corners[2], corners[3], x, y)
		}
	}
}
