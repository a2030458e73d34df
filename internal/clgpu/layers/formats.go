package layers

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// LowerBitCast lowers a copy of the bits of elements of any type.
func LowerBitCast() clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := in[0], out[0]
		e.ChooseStorage(y, false)
		y.Type = x.Type // a float32 that is stored as a half is widened on the way
		elementwise.Copy(e, b, y, x)
		return nil
	})
}

// newPackingLaunch starts the launch of a kernel that includes digit_groups.cl, and adds PACKING_PARAMETERS. Each line has so many
// work-items.
func newPackingLaunch(e *clruntime.Engine, kernel string, p ops.Packing, digits, words backend.Operand, items int) *clruntime.Launch {
	outer, digitCount, inner := strided.SplitAtAxis(digits.Shape, p.Axis)
	_, wordCount, _ := strided.SplitAtAxis(words.Shape, p.Axis)
	number := groupType(p)
	s := kernels.Spec{Kernel: kernel, Defines: "NUMBER=" + kernels.ValueType(number) + divideDefine(number)}
	l := e.NewGridLaunch(withRoles(s, "W", words), inner, items, outer)
	l.Ints(digitCount, wordCount, p.Radix, p.Group, p.GroupBits())
	return l
}

// groupType returns the type that holds a group of digits.
func groupType(p ops.Packing) tensor.Type {
	if p.GroupBits() > 32 {
		return tensor.Uint64
	}
	return tensor.Uint32
}

func lowerPack(d *clruntime.Device, op ops.Pack) (clruntime.Preparer, error) {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		digits, words := in[0], out[0]
		_, wordCount, _ := strided.SplitAtAxis(words.Shape, op.Axis)
		l := newPackingLaunch(e, "pack_digits", op.Packing, digits, words, wordCount)
		addOperands(l, digits, words)
		l.Fault(fmt.Errorf("cannot pack a digit that is too large for base %d", op.Radix))
		b.Emit("pack_digits", l)
		return nil
	}), d.CheckType(groupType(op.Packing))
}

func lowerUnpack(d *clruntime.Device, op ops.Unpack) (clruntime.Preparer, error) {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		words, digits := in[0], out[0]
		_, digitCount, _ := strided.SplitAtAxis(digits.Shape, op.Axis)
		l := newPackingLaunch(e, "unpack_digits", op.Packing, digits, words, intmath.CeilDiv(digitCount, op.Group))
		addOperands(l, words, digits)
		l.Fault(fmt.Errorf("a packed number has more than %d digits in base %d", op.Group, op.Radix))
		b.Emit("unpack_digits", l)
		return nil
	}), d.CheckType(groupType(op.Packing))
}

func lowerDequantiseGGUF(op ops.DequantiseGGUF) clruntime.Preparer {
	format := ops.GGUFFormats[op.Format]
	s := kernels.Spec{Kernel: "dequantise_gguf", Defines: "FORMAT=" + strings.ToUpper(op.Format)}
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		e.ChooseStorage(out[0], false)
		l := e.NewGridLaunch(s, format.Elements, in[0].Shape.Len()/format.Bytes, 1)
		l.Ints(format.Bytes)
		addOperands(l, in[0], out[0])
		b.Emit("dequantise_gguf", l)
		return nil
	})
}

// lowerQuantisation lowers an ir.Quantise, or with inverse an ir.Dequantise, that no pass has made an element-wise function.
func lowerQuantisation(g ir.Granularity, inverse bool) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, scale, y := in[0], in[1], out[0]
		integers := y.Type
		if inverse {
			integers = x.Type
		}
		zero := orZeros(b, optional(in, 2), integers, 1)
		e.ChooseStorage(y, false)

		outer, length, inner := 1, 1, x.Shape.Len()
		if scale.Shape.Len() > 1 || zero.Shape.Len() > 1 {
			outer, length, inner = strided.SplitAtAxis(x.Shape, g.Axis)
		}
		defines := fmt.Sprintf("INVERSE=%d WRAPPING=%s", kernels.Flag(inverse), kernels.WrappingType(integers))
		s := withRoles(kernels.Spec{Kernel: "quantise", Defines: defines}, "XSZY", x, scale, zero, y).WithOperand('Q', scale.Type)
		l := e.NewGridLaunch(s, inner, length, outer)
		l.Ints(min(max(g.BlockSize, 1), length))
		low, high := ir.IntegerRange(integers)
		l.Vector(int(ir.Truncate(low, false)), int(ir.Truncate(high, false)))
		l.Operand(x)
		for _, o := range []backend.Operand{scale, zero} {
			l.Operand(o)
			switch {
			case o.Shape.Len() == 1:
				l.Vector(0, 0, 0, 0)
			case g.BlockSize == 0:
				l.Vector(0, 1, 0, 0)
			default:
				l.Vector(o.Shape.Len()/outer, inner, 1, 0)
			}
		}
		l.Operand(y)
		b.Emit("quantise", l)
		return nil
	})
}
