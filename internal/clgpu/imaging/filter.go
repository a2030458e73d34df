package imaging

import (
	"encoding/binary"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// filterBlock returns how many bytes a work-item of filter.cl makes in each of how many rows. Mali keeps each byte in a
// register of its own, and has 64.
func filterBlock(e *clruntime.Engine) (bytes, rows int) {
	if e.Family.Specialised() {
		return 4, 2
	}
	return 8, 4
}

// A filterArguments is the arguments of filter.cl that do not depend on the image.
type filterArguments struct {
	kind string
	imageops.Neighbourhood
	details [4]int
	numbers []float32
}

// filterArgumentsOf returns nil for an op that is not a filter.
func filterArgumentsOf(op ir.Op) *filterArguments {
	switch op := op.(type) {
	case imageops.Filter2D:
		f := &filterArguments{"CONVOLVE", op.Neighbourhood, [4]int{len(op.Kernels), kernels.Flag(op.Absolute)},
			toFloat32(op.Offset)}
		for _, weights := range op.Kernels {
			column, row, separate := imageops.SeparateKernel(weights, op.Width)
			if separate {
				weights = append(column, row...)
			}
			f.numbers = append(append(f.numbers, float32(kernels.Flag(separate))), toFloat32(weights...)...)
		}
		return f
	case imageops.RankFilter:
		f := &filterArguments{kind: "EXTREME", Neighbourhood: op.Neighbourhood,
			details: [4]int{-kernels.Flag(op.Rank == imageops.RankMax)}}
		if op.Rank == imageops.RankMedian {
			f.kind = "MEDIAN"
			if op.Width == 3 && op.Height == 3 {
				f.kind = "MEDIAN_OF_NINE"
			}
		}
		return f
	case imageops.Threshold:
		word := func(o imageops.ThresholdAction) int { return int(o.Keep) | int(o.Set)<<8 }
		return &filterArguments{
			kind: "THRESHOLD", Neighbourhood: imageops.Neighbourhood{Width: 1, Height: 1},
			details: [4]int{int(op.Value), word(op.Above), word(op.Rest)},
		}
	}
	return nil
}

func toFloat32(values ...float64) []float32 {
	rounded := pages.Make[float32](len(values))
	for i, v := range values {
		rounded[i] = float32(v)
	}
	return rounded
}

// table returns the memory of a list, or none for an empty one.
func table[T float32 | int32](b backend.Builder, list []T) backend.Operand {
	if len(list) == 0 {
		return backend.Operand{}
	}
	return b.Constant(tensor.Of(list, len(list)))
}

// withContiguousRows returns an image each of whose rows is a run of memory.
func withContiguousRows(b backend.Builder, image backend.Operand) backend.Operand {
	if image.Contiguous(1) {
		return image
	}
	return b.ToLayout(image, backend.Dense)
}

func (f *filterArguments) lower() clruntime.Preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.InnerContiguous},
		OutputLayout: backend.InnerContiguous}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x := withContiguousRows(b, in[0])
		y := out[0]
		if !y.Contiguous(1) {
			y = b.Temporary(y.Type, y.Shape)
			defer elementwise.Copy(e, b, out[0], y)
		}

		bytes, rows := filterBlock(e)
		items := intmath.CeilDiv(y.Shape[0], rows) * intmath.CeilDiv(y.Shape[1:].Len(), bytes)
		defines := fmt.Sprintf("%s=1 BYTES=%d ROWS=%d", f.kind, bytes, rows)
		l := e.NewLaunch(kernels.Spec{Kernel: "filter", Defines: defines}, items)
		l.Vector(x.Shape[0], x.Shape[1], x.Shape[2], x.Strides[0])
		l.Vector(f.Height, f.Width, int(f.Border), int(int32(binary.LittleEndian.Uint32(f.Colour[:]))))
		l.Vector(f.details[:]...)
		l.Operand(table(b, f.numbers))
		l.Operand(x)
		l.Operand(y)
		l.Ints(y.Strides[0])
		b.Emit("filter", l)
		return nil
	})
}
