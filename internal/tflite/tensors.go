package tflite

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An elementType is the code of a tensor's type in the file.
type elementType int

const (
	complex64Element  elementType = 8
	int8Element       elementType = 9
	resourceElement   elementType = 13
	complex128Element elementType = 11
	int4Element       elementType = 17
	int2Element       elementType = 19
	uint4Element      elementType = 20
)

var (
	elementNames = strings.Fields(`float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
		uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2`)
	elementTypes = map[elementType]tensor.Type{
		0: tensor.Float32, 1: tensor.Float16, 2: tensor.Int32, 3: tensor.Uint8, 4: tensor.Int64, 6: tensor.Bool,
		7: tensor.Int16, 9: tensor.Int8, 10: tensor.Float64, 12: tensor.Uint64, 15: tensor.Uint32, 16: tensor.Uint16,
		18: tensor.BFloat16, int4Element: tensor.Int8, int2Element: tensor.Int8, uint4Element: tensor.Uint8,
	}
	// Only a constant can have one of these types. It is unpacked, and the weights of a matrix product are packed again.
	subByteBits  = map[elementType]int{int4Element: 4, int2Element: 2, uint4Element: 4}
	partElements = map[elementType]elementType{complex64Element: 0, complex128Element: 10}
)

func (e elementType) String() string {
	if int(e) < len(elementNames) {
		return elementNames[e]
	}
	return fmt.Sprint("number ", int(e))
}

// bits returns what the file stores for each real element.
func (e elementType) bits() int { return cmp.Or(subByteBits[e], elementTypes[e].Bits()) }

// packedSize returns the bytes that a number of elements of at most 8 bits take.
func packedSize(count, bits int) int { return count/(8/bits) + min(count%(8/bits), 1) }

// packedAt returns element i, and above it those that follow in its byte. The first has the lowest bits.
func packedAt(data []byte, i, bits int) byte { return data[i/(8/bits)] >> (i % (8 / bits) * bits) }

// A refusal says why something that is valid cannot run.
type refusal string

func (r refusal) Error() string { return string(r) }

// typ is zero for a type that a tensor cannot hold.
func (t *fileTensor) typ() tensor.Type { return elementTypes[t.element] }

// partType is that of the two parts of a complex tensor, and zero for any other.
func (t *fileTensor) partType() tensor.Type {
	if part, ok := partElements[t.element]; ok {
		return elementTypes[part]
	}
	return 0
}

func (t *fileTensor) isComplex() bool { return t.partType() != 0 }

// supported refuses a tensor that anylane cannot hold.
func (t *fileTensor) supported() error {
	switch {
	case t.typ() == 0 || subByteBits[t.element] != 0 && (len(t.data) == 0 && !t.external || t.sparsity.reader != nil):
		return refusal(fmt.Sprintf("the type %v is not supported", t.element))
	case len(t.shape) >= ir.MaxRank:
		return refusal(fmt.Sprintf("%d dimensions are not supported; the most is %d", len(t.shape), ir.MaxRank-1))
	case t.otherQuantisation:
		return refusal("only quantisation by tensor, by channel or by block is supported")
	case t.external:
		return refusal("weights in another file are not supported")
	}
	return nil
}

// quantised reports whether the tensor's integers stand for real numbers. A bias is wider, and its operator knows its
// scale.
func (t *fileTensor) quantised() bool {
	return ir.IsInteger(t.typ()) && t.typ().Bits() <= 16 && t.hasScales()
}

// scaledInt32 reports whether the tensor is quantised to 32 bits.
func (t *fileTensor) scaledInt32() bool { return t.typ() == tensor.Int32 && t.hasScales() }

// hasScales allows for old converters, which write a scale of 0 for none.
func (t *fileTensor) hasScales() bool {
	return len(t.scales) > 0 && !slices.Equal(t.scales, []float32{0})
}

// spend counts the bytes of constants that are made for a tensor against what the file may make.
func (f *file) spend(t *fileTensor, bytes int64) error {
	f.constantBudget -= bytes
	if f.constantBudget < 0 {
		return refusal(fmt.Sprintf("tensor %q is too large, or is used too often, for a file of this size", t.name))
	}
	return nil
}

// A quantisation is the operands of ir.Quantise and ir.Dequantise.
type quantisation struct {
	ir.Granularity
	scale, zero *ir.Value
}

// quantisation makes the operands anew for each use, and so counts them against what the file may make.
func (f *file) quantisation(t *fileTensor) (quantisation, error) {
	if err := f.spend(t, 8*int64(len(t.scales))); err != nil {
		return quantisation{}, err
	}

	if slices.ContainsFunc(t.scales, func(s float32) bool { return s < 0 }) {
		return quantisation{}, refusal("a negative scale is not supported")
	}
	if i := slices.IndexFunc(t.scales, func(s float32) bool { return !(s >= 0 && s <= math.MaxFloat32) }); i >= 0 {
		return quantisation{}, fmt.Errorf("tensor %q has a scale of %v", t.name, t.scales[i])
	}
	zeros := t.zeroPoints
	if len(zeros) == 1 {
		zeros = slices.Repeat(zeros, len(t.scales))
	}

	if len(zeros) != len(t.scales) {
		return quantisation{}, fmt.Errorf("tensor %q has %d scales but %d zero points", t.name, len(t.scales), len(zeros))
	}
	var shape []int
	if len(zeros) > 1 {
		shape = []int{len(zeros)}
	}

	zero := ir.Zeros(t.typ(), shape...)
	ir.StoreIntegers(zero, zeros)
	if !slices.Equal(ir.ToInt64(zero), zeros) {
		return quantisation{}, fmt.Errorf("tensor %q has a zero point that is not %v", t.name, t.typ())
	}
	return quantisation{ir.Granularity{Axis: t.axis}, ir.Const(tensor.Of(t.scales, shape...)), ir.Const(zero)}, nil
}

// sameScale reports whether equal elements of two tensors stand for equal numbers.
func (t *fileTensor) sameScale(other *fileTensor) bool {
	return t.element == other.element && slices.Equal(t.scales, other.scales) &&
		slices.Equal(t.zeroPoints, other.zeroPoints)
}

// constant reports whether no operator and no caller need give the tensor a value.
func (t *fileTensor) constant() bool {
	return len(t.data) > 0 || t.sparsity.reader != nil || t.shape.Len() == 0
}

// contents returns a constant, or the state with which a variable starts. Those that the file does not spell out count
// against what it may make.
func (f *file) contents(t *fileTensor) (*tensor.Tensor, error) {
	if !t.variable && t.sparsity.reader == nil && subByteBits[t.element] == 0 {
		if size, err := tensor.Size(t.typ(), t.shape...); err == nil && size != len(t.data) {
			return nil, fmt.Errorf("%v%v needs %d bytes, got %d", t.typ(), t.shape, size, len(t.data))
		}
		c := ir.Borrow(t.typ(), t.data, t.shape...)
		return c, c.Err()
	}

	size, err := tensor.Size(t.typ(), t.shape...)
	if err != nil {
		return nil, err
	}
	if err := f.spend(t, int64(size)); err != nil {
		return nil, err
	}

	c := f.load.NewTensor(t.typ(), t.shape...)
	switch bits := subByteBits[t.element]; {
	case t.sparsity.reader != nil:
		return c, densify(t, c)
	case bits != 0 && len(t.data) != packedSize(size, bits):
		return nil, fmt.Errorf("%v%v needs %d bytes, got %d", t.element, t.shape, packedSize(size, bits), len(t.data))
	case bits != 0:
		sign := t.signBit()
		for i := range size {
			c.Bytes()[i] = packedAt(t.data, i, bits)&(1<<bits-1) ^ sign - sign // extends the sign
		}
	case t.quantised() && len(t.zeroPoints) > 0 && t.element == int8Element: // LiteRT starts any other type from 0
		ir.StoreIntegers(c, slices.Repeat(t.zeroPoints[:1], size/ir.ElementSize(t.typ())))
	}
	return c, nil
}

// signBit returns that of an element of at most 8 bits, or 0 if it is unsigned.
func (t *fileTensor) signBit() byte {
	if ir.IsSigned(t.typ()) {
		return 1 << (t.element.bits() - 1)
	}
	return 0
}

// port describes an input or an output as the file declares it.
func (t *fileTensor) port() ir.Port {
	p := ir.Port{Name: t.name, Type: t.typ(), Shape: t.signature}
	if t.quantised() && len(t.scales) == 1 && len(t.zeroPoints) == 1 {
		p.Scale = t.scales[0]
		p.ZeroPoint = int(t.zeroPoints[0])
	}
	return p
}
