package ir

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/tensor"
)

// A Granularity says which elements of x share a scale and a zero point. One element serves them all. Otherwise they
// are vectors along Axis, or with a BlockSize they have the shape of x but for that axis, where each serves BlockSize
// elements.
type Granularity struct {
	Axis, BlockSize int
}

func (g Granularity) check(in []Info) error {
	return cmp.Or(g.fits("the scale", in[0], in[1]), g.fits("the zero point", in[0], in[2]))
}

// fits checks a scale or a zero point against x.
func (g Granularity) fits(name string, x, v Info) error {
	if g.BlockSize < 0 {
		return fmt.Errorf("the block size is %d, expected at least 0", g.BlockSize)
	}
	mayBeOne := v.Unranked || !slices.ContainsFunc(v.Shape, func(d int) bool { return d != 1 && d != Unknown })
	if x.Unranked || v.Absent() || mayBeOne {
		return nil
	}
	length := x.Dim(g.Axis)
	if length > 0 && g.BlockSize > 0 {
		length = (length-1)/g.BlockSize + 1
	}
	want, err := WithDim(x, g.Axis, length)
	if g.BlockSize == 0 {
		want.Shape = Shape{length}
	}
	return cmp.Or(err, ExpectShape(name, v, want.Shape...))
}

// Quantise is x / scale, rounded to their type and then to an even integer, plus the optional zero point, and held
// within the range of the type To. NaN gives the lowest value.
type Quantise struct {
	Granularity
	To tensor.Type // an integer type of at most 32 bits
}

// Infer implements Op.
func (q Quantise) Infer(in []Info) ([]Info, error) {
	if !IsInteger(q.To) || q.To.Bits() > 32 {
		return nil, fmt.Errorf("cannot quantise to %v", q.To)
	}
	in, err := CheckInputs(in, Required("the input", FloatTypes), Required("the scale", SameType),
		Optional("the zero point", OnlyType(q.To)))
	if err != nil {
		return nil, err
	}
	return []Info{in[0].WithType(q.To)}, q.check(in)
}

// Dequantise is (x − zero point) · scale, in the type of the scale. Its inputs are those of Quantise.
type Dequantise struct {
	Granularity
}

// Infer implements Op.
func (d Dequantise) Infer(in []Info) ([]Info, error) {
	in, err := CheckInputs(in, Required("the input", IntegerTypes), Required("the scale", FloatTypes),
		Optional("the zero point", SameType))
	if err != nil {
		return nil, err
	}
	return []Info{in[0].WithType(in[1].Type)}, d.check(in)
}
