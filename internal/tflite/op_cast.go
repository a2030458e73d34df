package tflite

import (
	"cmp"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// cast ignores quantisation. Integers wrap round, whereas floating-point numbers saturate, with NaN as the greatest.
// A complex number gives its real part.
func cast(n *node) {
	z := n.inputParts(0)
	x := z.Value
	if part := n.outputTensor().partType(); part != 0 {
		imaginary := cmp.Or(z.imaginary, n.Add(ops.Expand{}, ir.Scalar(part, 0), n.shapeOf(x)))
		n.outParts(value{Value: n.Cast(x, part), imaginary: n.Cast(imaginary, part)})
		return
	}

	to := n.outputTensor().typ()
	if !ir.IsFloat(x.Type) || !ir.IsInteger(to) {
		n.outCast(x)
		return
	}

	x = lower.AtLeastFloat32(n.Builder, x)
	low, high := ir.IntegerRange(to)
	fits, raised := n.mapScalars(ir.Less, x, high), n.mapScalars(ir.Max, x, low)
	if to.Bits() <= 16 {
		n.outCast(n.Map(ir.Where, fits, raised, lower.ScalarLike(x, high)))
		return
	}
	// A float32 cannot hold the greatest value of a wider type.
	n.outCast(n.Map(ir.Where, fits, n.Cast(raised, to), ir.Scalar(to, high)))
}

// scaledInput is n.in(0), but also dequantises an int32, whose scale other operators ignore.
func (n *node) scaledInput() *ir.Value {
	if t := n.inputTensor(0); t.scaledInt32() {
		q, err := n.quantisation(t)
		n.Fail(err)
		return n.Add(ir.Dequantise{Granularity: q.Granularity}, n.raw(0), q.scale, q.zero)
	}
	return n.in(0)
}

func dequantise(n *node) {
	if x := n.scaledInput(); ir.IsFloat(x.Type) {
		n.out(x)
	} else {
		n.out(n.Cast(x, tensor.Float32))
	}
}

// quantise also requantises, to and from int32 too.
func quantise(n *node) {
	from := n.inputTensor(0)
	to := n.outputTensor()
	switch {
	case from.sameScale(to):
		n.out(n.raw(0))
	case to.scaledInt32() || from.scaledInt32():
		n.out(n.scaledInput())
	default:
		n.out(n.requantised(0))
	}
}

// fakeQuantise rounds to evenly spaced levels, whose range is first moved so that 0 is one of them.
func fakeQuantise(n *node) {
	low, high, bits := float32(n.options.float(0)), float32(n.options.float(1)), n.options.integer(2, 0)
	if !(low < high) || bits < 2 || bits > 16 {
		n.failf("it has %d bits from %v to %v, expected 2 to 16 and a range that rises", bits, low, high)
		return
	}
	steps := float32(int(1)<<bits - 1)
	if n.options.flag(3) { // the narrow range leaves the lowest level out
		steps--
	}
	scale := (high - low) / steps
	below := float32(math.Round(float64(min(max(-low/scale, 0), steps))))
	low, high = -below*scale, (steps-below)*scale

	x := n.mapScalars(ir.Sub, n.mapScalars(ir.Clamp, n.in(0), float64(low), float64(high)), float64(low))
	level := n.roundAway(n.mapScalars(ir.Mul, x, float64(1/scale)))
	n.out(n.mapScalars(ir.Add, n.mapScalars(ir.Mul, level, float64(scale)), float64(low)))
}

func bitcast(n *node) {
	n.Fail(n.outputTensor().supported())
	n.out(n.reinterpret(n.raw(0), n.outputTensor().typ()))
}

var unsignedTypes = map[int]tensor.Type{8: tensor.Uint8, 16: tensor.Uint16, 32: tensor.Uint32, 64: tensor.Uint64}

// reinterpret reads the bits of x as another type. The narrower of the two has a last axis for the parts of the wider,
// of which the least significant comes first.
func (n *node) reinterpret(x *ir.Value, to tensor.Type) *ir.Value {
	if x.Type == tensor.Bool {
		x = n.Cast(x, tensor.Uint8)
	}
	if to == tensor.Bool {
		return n.Cast(n.reinterpret(x, tensor.Uint8), to)
	}
	fromBits, toBits := x.Type.Bits(), to.Bits()
	if fromBits == toBits || n.Err != nil {
		return n.Add(ops.BitCast{To: to}, x)
	}

	x = n.Add(ops.BitCast{To: unsignedTypes[fromBits]}, x)
	if fromBits > toBits {
		shifts := n.mapScalars(ir.Mul, n.Cast(ints(ir.Iota(fromBits/toBits)...), x.Type), float64(toBits))
		return n.Add(ops.BitCast{To: to}, n.Cast(n.Map(ir.ShiftRight, n.unsqueeze(x, -1), shifts), unsignedTypes[toBits]))
	}

	n.requireShape("the input", x, n.dimRange(x, 0, -1), ints(toBits/fromBits))
	x = n.Cast(x, unsignedTypes[toBits])
	whole := n.sliceAt(x, -1, 0)
	for i := 1; i < toBits/fromBits; i++ {
		whole = n.Map(ir.Or, whole, n.mapScalars(ir.ShiftLeft, n.sliceAt(x, -1, i), float64(i*fromBits)))
	}
	return n.Add(ops.BitCast{To: to}, whole)
}
