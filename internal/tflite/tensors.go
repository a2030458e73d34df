package tflite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// An elementType is the code of a tensor's type in the file.
type elementType int

const (
	complex64Element elementType = 8
	int8Element      elementType = 9
	resourceElement  elementType = 13
	int4Element      elementType = 17 // unpacked to int8; the passes pack the weights of a matrix product again
)

var (
	elementNames = strings.Fields(`float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128
		uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2`)
	elementTypes = map[elementType]tensor.Type{
		0: tensor.Float32, 1: tensor.Float16, 2: tensor.Int32, 3: tensor.Uint8, 4: tensor.Int64, 6: tensor.Bool,
		7: tensor.Int16, 9: tensor.Int8, 10: tensor.Float64, 12: tensor.Uint64, 15: tensor.Uint32, 16: tensor.Uint16,
		int4Element: tensor.Int8,
	}
)

func (e elementType) String() string {
	if int(e) < len(elementNames) {
		return elementNames[e]
	}
	return fmt.Sprint("number ", int(e))
}

// A refusal says why something that is valid cannot run.
type refusal string

func (r refusal) Error() string { return string(r) }

// typ is zero for a type that a tensor cannot hold.
func (t *fileTensor) typ() tensor.Type { return elementTypes[t.element] }

// supported refuses a tensor that anylane cannot hold.
func (t *fileTensor) supported() error {
	switch {
	case t.typ() == 0 || t.element == int4Element && (len(t.data) == 0 || t.sparsity.reader != nil):
		return refusal(fmt.Sprintf("the type %v is not supported", t.element))
	case t.customQuantisation:
		return refusal("only quantisation by scales and zero points is supported")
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

// A quantisation is the operands of ir.Quantise and ir.Dequantise.
type quantisation struct {
	ir.Granularity
	scale, zero *ir.Value
}

// quantisation makes the operands anew for each use, and so counts them against what the file may make.
func (f *file) quantisation(t *fileTensor) (quantisation, error) {
	f.constantBudget -= 8 * int64(len(t.scales))
	if f.constantBudget < 0 {
		return quantisation{}, fmt.Errorf("the scales of tensor %q are used too often for a file of this size", t.name)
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
	if !t.variable && t.sparsity.reader == nil && t.element != int4Element {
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
	f.constantBudget -= int64(size)
	if f.constantBudget < 0 {
		return nil, fmt.Errorf("its shape %v is too large for a file of this size", t.shape)
	}

	c := f.load.NewTensor(t.typ(), t.shape...)
	switch {
	case t.sparsity.reader != nil:
		return c, densify(t, c)
	case t.element == int4Element && len(t.data) != size/2+size%2:
		return nil, fmt.Errorf("int4%v needs %d bytes, got %d", t.shape, size/2+size%2, len(t.data))
	case t.element == int4Element:
		for i := range size {
			c.Bytes()[i] = ops.BlockQuantisedMatMul{Bits: 4}.QuantisedAt(t.data, i) ^ 8 - 8 // extends the sign
		}
	case t.quantised() && len(t.zeroPoints) > 0 && t.element == int8Element: // LiteRT starts any other type from 0
		ir.StoreIntegers(c, slices.Repeat(t.zeroPoints[:1], size/ir.ElementSize(t.typ())))
	}
	return c, nil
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
