package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A picture is a uint8 tensor [height, width, channels].
type picture struct {
	samples                 []uint8
	height, width, channels int
}

func pictureOf(t *tensor.Tensor) picture {
	return picture{t.Bytes(), t.Shape()[0], t.Shape()[1], t.Shape()[2]}
}

func (p picture) at(x, y, channel int) uint8 { return p.samples[(y*p.width+x)*p.channels+channel] }

// atOrBorder is at for a position that may be outside.
func (p picture) atOrBorder(e imageops.Boundary, x, y, channel int) uint8 {
	x, y = e.Border.SourceIndex(x, p.width), e.Border.SourceIndex(y, p.height)
	if x < 0 || y < 0 {
		return e.Colour[channel]
	}
	return p.at(x, y, channel)
}

// appendNeighbours appends the samples of a neighbourhood.
func (p picture) appendNeighbours(list []uint8, n imageops.Neighbourhood, x, y, channel int) []uint8 {
	for i := range n.Width * n.Height {
		list = append(list, p.atOrBorder(n.Boundary, x+i%n.Width-n.Width/2, y+i/n.Width-n.Height/2, channel))
	}
	return list
}

// A sampler gives each sample of an image.
type sampler func(x, y, channel int) uint8

func (c *call) render(p picture, sample sampler) {
	for y := 0; y < p.height && c.ctx.Err() == nil; y++ {
		for i := range p.width * p.channels {
			p.samples[y*p.width*p.channels+i] = sample(i/p.channels, y, i%p.channels)
		}
	}
}

func imageOp(op imageops.Op, c *call) {
	in := pictureOf(c.in[0])
	var sample sampler
	switch op := op.(type) {
	case imageops.Filter2D:
		sample = filter2D(op, in)
	case imageops.RankFilter:
		sample = rankFilter(op, in)
	case imageops.Threshold:
		sample = threshold(op, in)
	case imageops.Resize:
		sample = imageResize(op, c)
	case imageops.WarpAffine:
		sample = warpAffine(op.Resolve(c.in[0].Shape()), in)
	case imageops.ColourMatrix:
		sample = colourMatrix(op, in)
	case imageops.FromYCbCr:
		sample = fromYCbCr(op, c)
	case imageops.ToTensor:
		values := pages.Make[float64](c.out[0].Len())
		for i := range values {
			r := op.Channels[i%len(op.Channels)]
			values[i] = op.Element(r, in.samples[i/len(op.Channels)*in.channels+r.Channel])
		}
		store(c.out[0], values)
		return
	}
	c.render(pictureOf(c.out[0]), sample)
}

func imageChain(op imageops.Chain, c *call) (err error) {
	values := c.in
	for _, link := range op.Links {
		if values, err = Eval(c.ctx, link, values...); err != nil {
			return err
		}
	}
	c.out = values
	return nil
}

func toStrided(op imageops.ToStrided, c *call) {
	for i, at := range op.Rows(dense(c.out[0]), c.infos).All() {
		c.out[0].Bytes()[at] = c.in[0].Bytes()[i]
	}
}

func filter2D(op imageops.Filter2D, in picture) sampler {
	var near []uint8
	return func(x, y, channel int) uint8 {
		near = in.appendNeighbours(near[:0], op.Neighbourhood, x, y, channel)
		total := 0
		for _, kernel := range op.Kernels {
			sum := op.Offset
			for i, w := range kernel {
				sum += w * float64(near[i])
			}
			if op.Absolute {
				sum = math.Abs(sum)
			}
			total += int(imageops.Saturate(sum))
		}
		return uint8(min(total, 255))
	}
}

func rankFilter(op imageops.RankFilter, in picture) sampler {
	var near []uint8
	return func(x, y, channel int) uint8 {
		near = in.appendNeighbours(near[:0], op.Neighbourhood, x, y, channel)
		slices.Sort(near)
		return near[(len(near)-1)*int(op.Rank)/int(imageops.RankMax)]
	}
}

func threshold(op imageops.Threshold, in picture) sampler {
	return func(x, y, channel int) uint8 {
		sample, outcome := in.at(x, y, channel), op.Rest
		if sample > op.Value {
			outcome = op.Above
		}
		return sample&outcome.Keep | outcome.Set
	}
}

func imageResize(op imageops.Resize, c *call) sampler {
	in, p := pictureOf(c.in[0]), op.Plan(c.in[0].Shape())
	filter := func(f ops.ResampleFilter, o int, at func(i int) float64) (sum float64) {
		for t := o * f.Taps; t < (o+1)*f.Taps; t++ {
			sum += f.Weight[t] * at(int(f.Index[t]))
		}
		if p.RoundsBetween {
			return float64(imageops.Saturate(sum))
		}
		return sum
	}
	return func(x, y, channel int) uint8 {
		x, y = x-p.To.X, y-p.To.Y
		if x < 0 || y < 0 || x >= p.To.Width || y >= p.To.Height {
			return op.PadColour[channel]
		}
		at := func(x, y int) float64 { return float64(in.at(p.From.X+x, p.From.Y+y, channel)) }
		if p.VerticalFirst {
			return imageops.Saturate(filter(p.Horizontal, x, func(x int) float64 {
				return filter(p.Vertical, y, func(y int) float64 { return at(x, y) })
			}))
		}
		return imageops.Saturate(filter(p.Vertical, y, func(y int) float64 {
			return filter(p.Horizontal, x, func(x int) float64 { return at(x, y) })
		}))
	}
}

func warpAffine(op imageops.WarpAffine, in picture) sampler {
	columns, rows := op.Terms()
	return func(x, y, channel int) uint8 {
		place := func(axis int) (whole int, fraction float64) {
			a, b := columns[x][2*axis:], rows[y][2*axis:]
			at := float64(a[0]+b[0]) + float64(a[1]+b[1])/(1<<imageops.WarpBits)
			return int(math.Floor(at)), at - math.Floor(at)
		}
		left, right := place(0)
		top, down := place(1)
		at := func(x, y int) float64 { return float64(in.atOrBorder(op.Boundary, left+x, top+y, channel)) }
		if !op.Bilinear {
			return uint8(at(0, 0))
		}
		upper := (1-right)*at(0, 0) + right*at(1, 0)
		lower := (1-right)*at(0, 1) + right*at(1, 1)
		return imageops.Saturate((1-down)*upper + down*lower)
	}
}

func colourMatrix(op imageops.ColourMatrix, in picture) sampler {
	return func(x, y, channel int) uint8 {
		row := op.Rows[channel]
		sum := row[len(row)-1]
		for from := range in.channels {
			sample := in.at(x, y, from)
			if from < 3 {
				sample = op.Alpha.Apply(sample, in.at(x, y, in.channels-1))
			}
			sum += row[from] * float64(sample)
		}
		return imageops.Saturate(sum)
	}
}

func fromYCbCr(op imageops.FromYCbCr, c *call) sampler {
	luma, first := pictureOf(c.in[0]), pictureOf(c.in[1])
	s := load[int64](c.in[3]) // the chroma subsampling: the shifts of x and y, then their offsets
	second := first
	if c.in[2] != nil {
		second = pictureOf(c.in[2])
	}
	return func(x, y, channel int) uint8 {
		cx, cy := (x+int(s[2]))>>s[0], (y+int(s[3]))>>s[1]
		return op.Colour(luma.at(x, y, 0), first.at(cx, cy, 0), second.at(cx, cy, second.channels-1))[channel]
	}
}
