package imageops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A ColourRow is a weight for each channel of a pixel, then a number to add.
type ColourRow [5]float64

// Channel returns the channel that a row only copies, or -1.
func (m ColourRow) Channel() int {
	for c := range len(Pixel{}) {
		var copied ColourRow
		copied[c] = 1
		if m == copied {
			return c
		}
	}
	return -1
}

// An AlphaMode is what a ColourMatrix first does to the other channels with the fourth.
type AlphaMode uint8

// The uses of alpha.
const (
	IgnoreAlpha AlphaMode = iota
	Premultiply
	Unpremultiply // which gives 0 where alpha is 0
)

// Apply returns what becomes of a level.
func (a AlphaMode) Apply(level, alpha uint8) uint8 {
	l, by := uint32(level), uint32(alpha)
	switch {
	case a == IgnoreAlpha:
		return level
	case a == Premultiply || by == 0:
		return uint8((l*by + 127) / 255)
	default:
		return uint8(min((l*255+by/2)/by, 255))
	}
}

// ColourMatrix makes each channel of its result a weighted sum of the input's.
type ColourMatrix struct {
	Alpha AlphaMode
	Rows  []ColourRow
}

// Infer implements ir.Op.
func (r ColourMatrix) Infer(in []ir.Info) ([]ir.Info, error) {
	shape, err := expectOneImage(in)
	if err != nil {
		return nil, err
	}
	if r.Alpha != IgnoreAlpha && shape[2] != 4 {
		return nil, fmt.Errorf("the image has %d channels, and so no alpha", shape[2])
	}
	out := ir.Info{Type: tensor.Uint8, Shape: ir.Shape{shape[0], shape[1], len(r.Rows)}}
	_, err = expectImage("the result", out)
	return []ir.Info{out}, err
}

// FromYCbCr makes red, green and blue by ITU-R BT.601, and an opaque alpha if it has four Channels. Its inputs are the
// planes Y, Cb and Cr, then the sampling. Without the third, the second has both kinds of chroma as its channels. The
// sampling holds four numbers: pixel (x, y) has the chroma at ((x + s[2]) >> s[0], (y + s[3]) >> s[1]).
type FromYCbCr struct {
	Channels  int
	FullRange bool // luma spans 0 to 255 as in JPEG, not 16 to 235 as in video
	CrFirst   bool // in the inputs
	BlueFirst bool // in the result
}

// ShapeInputs implements ir.HasShapeInputs.
func (FromYCbCr) ShapeInputs() []int { return []int{3} }

// Weights returns the luma of black, below which all is black, and for each colour of the result the weights of luma
// above that and of the two chromas above 128, in the order of the inputs.
func (f FromYCbCr) Weights() (black int, weights [3][3]float64) {
	const red, green, blue = 0.299, 0.587, 0.114
	y, c := 1.0, 2.0
	if !f.FullRange {
		black = 16
		y, c = 255.0/219, 255.0/112
	}
	cb, cr := c*(1-blue), c*(1-red)
	weights = [3][3]float64{{y, 0, cr}, {y, -cb * blue / green, -cr * red / green}, {y, cb, 0}}

	if f.BlueFirst {
		weights[0], weights[2] = weights[2], weights[0]
	}
	for i, w := range weights {
		if f.CrFirst {
			weights[i] = [3]float64{w[0], w[2], w[1]}
		}
	}
	return black, weights
}

// Colour converts one pixel.
func (f FromYCbCr) Colour(luma, first, second uint8) Pixel {
	black, weights := f.Weights()
	p := Pixel{3: 255}
	for i, w := range weights {
		p[i] = Saturate(w[0]*float64(max(int(luma)-black, 0)) + w[1]*(float64(first)-128) + w[2]*(float64(second)-128))
	}
	return p
}

// Infer implements ir.Op.
func (f FromYCbCr) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the luma", uint8Type), ir.Required("the chroma", uint8Type),
		ir.Optional("the second chroma", uint8Type), ir.Required("the sampling", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	y, err := expectImage("the luma", in[0])
	if err != nil {
		return nil, err
	}
	if y[2] != 1 || f.Channels != 3 && f.Channels != 4 {
		return nil, fmt.Errorf("cannot make %d channels from luma of shape %v", f.Channels, y)
	}

	sampling, known := in[3].KnownInts()
	if known && !isValidSampling(sampling) {
		return nil, fmt.Errorf("the sampling is %v, expected two shifts up to 2 and a phase for each", sampling)
	}

	planes := in[1:3]
	if in[2].Absent() {
		planes = in[1:2]
	}
	for _, v := range planes {
		c, err := expectImage("the chroma", v)
		if err != nil {
			return nil, err
		}
		tooSmall := known && y.Known() && c.Known() && !chromaCovers(c, y, sampling)
		if c[2]*len(planes) != 2 || tooSmall {
			return nil, fmt.Errorf("chroma of shape %v does not cover luma of shape %v", c, y)
		}
	}
	return ir.OneOutput(tensor.Uint8, ir.Shape{y[0], y[1], f.Channels})
}

// isValidSampling reports whether s holds two shifts up to 2, and for each a phase within one chroma sample.
func isValidSampling(s []int64) bool {
	return len(s) == 4 && uint64(s[0]) <= 2 && uint64(s[1]) <= 2 && s[2]>>s[0] == 0 && s[3]>>s[1] == 0
}

// chromaCovers reports whether a chroma plane has a sample for the last pixel of the luma.
func chromaCovers(chroma, luma ir.Shape, s []int64) bool {
	lastX := (luma[1] - 1 + int(s[2])) >> s[0]
	lastY := (luma[0] - 1 + int(s[3])) >> s[1]
	return lastX < chroma[1] && lastY < chroma[0]
}
