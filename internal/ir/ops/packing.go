package ops

import (
	"cmp"
	"fmt"
	"math"
	mathbits "math/bits"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Packing lays small unsigned integers, the digits, along an axis into a stream of bits. Each Group of digits is one
// number in base Radix, which takes the fewest bits that hold any such number. Digits and bits go least significant first.
type Packing struct {
	Axis, Radix, Group int
}

// GroupBits returns the bits that one group takes, or 0 if the parameters are invalid.
func (p Packing) GroupBits() int {
	if p.Radix < 2 || p.Radix > 256 || p.Group < 1 {
		return 0
	}
	numbers := uint64(1)
	for range p.Group {
		if numbers > math.MaxInt64/uint64(p.Radix) {
			return 0
		}
		numbers *= uint64(p.Radix)
	}
	return mathbits.Len64(numbers - 1)
}

// words returns how many of a type hold a number of digits, which may be Unknown.
func (p Packing) words(digits int, word tensor.Type) (int, error) {
	groupBits := p.GroupBits()
	switch {
	case groupBits == 0:
		return 0, fmt.Errorf("groups of %d digits in base %d, expected a base from 2 to 256 and groups of 1 to 63 bits",
			p.Group, p.Radix)
	case word != tensor.Uint8 && word != tensor.Uint32:
		return 0, fmt.Errorf("the packed type is %v, expected uint8 or uint32", word)
	case digits == ir.Unknown || digits == 0:
		return digits, nil
	case int64(digits) > math.MaxInt64/64:
		return 0, fmt.Errorf("%d digits are too many", digits)
	}
	streamBits := int64((digits-1)/p.Group+1) * int64(groupBits)
	return dimension((streamBits-1)/int64(word.Bits()) + 1)
}

// Pack packs the uint8 digits in x into words. A digit that is not below the radix fails the run.
type Pack struct {
	Packing
	To tensor.Type // uint8 or uint32
}

// Infer implements ir.Op.
func (p Pack) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.OnlyType(tensor.Uint8)))
	if err != nil {
		return nil, err
	}
	words, err := p.words(in[0].Dim(p.Axis), p.To)
	if err != nil {
		return nil, err
	}
	out, err := ir.WithDim(in[0].WithType(p.To), p.Axis, words)
	return []ir.Info{out}, err
}

// Unpack undoes Pack. Its second input is the number of digits. A group that no digits can make fails the run.
type Unpack struct {
	Packing
}

// ShapeInputs implements ir.HasShapeInputs.
func (Unpack) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (u Unpack) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.IntegerTypes), ir.Required("the count", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	digits, err := singleDimension("the count", in[1])
	if err != nil {
		return nil, err
	}

	words, err := u.words(digits, in[0].Type)
	_, ok := ir.MergeDims(words, in[0].Dim(u.Axis))
	if err == nil && !ok {
		err = fmt.Errorf("%d digits take %d words, but axis %d of %v differs", digits, words, u.Axis, in[0].Shape)
	}
	out, axisErr := ir.WithDim(in[0].WithType(tensor.Uint8), u.Axis, digits)
	return []ir.Info{out}, cmp.Or(err, axisErr)
}

// BitCast reads the bits of each element of x as another number type of the same width.
type BitCast struct {
	To tensor.Type
}

// Infer implements ir.Op.
func (b BitCast) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes))
	if err != nil {
		return nil, err
	}
	if !ir.NumberTypes.Contains(b.To) || b.To.Bits() != in[0].Type.Bits() {
		return nil, fmt.Errorf("cannot read %v as %v, expected a number type of the same width", in[0].Type, b.To)
	}
	return []ir.Info{in[0].WithType(b.To)}, nil
}
