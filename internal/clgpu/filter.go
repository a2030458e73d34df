package clgpu

import (
	"encoding/binary"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A work-item of filter.cl makes so many bytes in each of so many rows.
const filterBytes, filterRows = 8, 4

// A filtering is the arguments of filter.cl that do not depend on the image.
type filtering struct {
	kind string
	imageops.Neighbourhood
	details [4]int
	numbers []float32
}

// filteringOf returns nil for an op that is not a filter.
func filteringOf(op ir.Op) *filtering {
	switch op := op.(type) {
	case imageops.Filter2D:
		f := &filtering{"CONVOLVE", op.Neighbourhood, [4]int{len(op.Kernels), flag(op.Absolute)}, singles(op.Offset)}
		for _, weights := range op.Kernels {
			column, row, separate := imageops.SeparateKernel(weights, op.Width)
			if separate {
				weights = append(column, row...)
			}
			f.numbers = append(append(f.numbers, float32(flag(separate))), singles(weights...)...)
		}
		return f
	case imageops.RankFilter:
		f := &filtering{kind: "EXTREME", Neighbourhood: op.Neighbourhood,
			details: [4]int{-flag(op.Rank == imageops.RankMax)}}
		if op.Rank == imageops.RankMedian {
			f.kind = []string{"MEDIAN", "MEDIAN_OF_NINE"}[flag(op.Width == 3 && op.Height == 3)]
		}
		return f
	case imageops.Threshold:
		word := func(o imageops.ThresholdAction) int { return int(o.Keep) | int(o.Set)<<8 }
		return &filtering{
			kind: "THRESHOLD", Neighbourhood: imageops.Neighbourhood{Width: 1, Height: 1},
			details: [4]int{int(op.Value), word(op.Above), word(op.Rest)},
		}
	}
	return nil
}

func singles(values ...float64) []float32 {
	narrow := pages.Make[float32](len(values))
	for i, v := range values {
		narrow[i] = float32(v)
	}
	return narrow
}

// table returns the memory of a list, or none for an empty one.
func table[T float32 | int32](b backend.Builder, list []T) backend.Operand {
	if len(list) == 0 {
		return backend.Operand{}
	}
	return b.Constant(tensor.Of(list, len(list)))
}

// packed returns an image each of whose rows is a run of memory.
func packed(b backend.Builder, image backend.Operand) backend.Operand {
	if image.Contiguous(1) {
		return image
	}
	return b.ToLayout(image, backend.Dense)
}

func (f *filtering) lower() preparer {
	layouts := backend.Operator{InputLayouts: []backend.Layout{backend.InnerContiguous},
		OutputLayout: backend.InnerContiguous}
	return planned(layouts, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := packed(b, in[0]), out[0]
		if !y.Contiguous(1) {
			y = b.Temporary(y.Type, y.Shape)
			defer e.copy(b, out[0], y)
		}
		items := ceilDiv(y.Shape[0], filterRows) * ceilDiv(y.Shape[1:].Len(), filterBytes)
		l := e.launch(spec{kernel: "filter", defines: f.kind + "=1"}, items)
		l.vector(x.Shape[0], x.Shape[1], x.Shape[2], x.Strides[0])
		l.vector(f.Height, f.Width, int(f.Border), int(int32(binary.LittleEndian.Uint32(f.Colour[:]))))
		l.vector(f.details[:]...)
		l.operand(table(b, f.numbers))
		l.operand(x)
		l.operand(y)
		l.ints(y.Strides[0])
		b.Emit("filter", l)
		return nil
	})
}
