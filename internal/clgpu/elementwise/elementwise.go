// Package elementwise lowers element-wise chains, whether they run by themselves or as another kernel's epilogue.
//
//	elementwise.go  the stand-alone kernel, which also copies and adds the partial sums of split-K
//	epilogue.go     Epilogue: a chain, its operands and its kernel arguments
package elementwise

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// ArgumentBytes is what the kernel takes beside its epilogue.
const ArgumentBytes = 20

// Lower lowers a chain that runs as a kernel of its own.
func Lower(d *clruntime.Device, chain ir.Chain, n *ir.Node) (clruntime.Preparer, error) {
	t, err := NewEpilogue(d, chain, n.Infos(), false, ArgumentBytes)
	if err != nil {
		return nil, err
	}
	t.FixedShapes = !clruntime.ShapesVary(n)
	return func(e *clruntime.Engine) (backend.Operator, error) {
		plan := func(b backend.Builder, in, out []backend.Operand) error {
			Emit(e, b, "elementwise", t, t.Operands(e, out[0], in), nil)
			return nil
		}
		return backend.Operator{InputLayouts: t.InputLayouts(), OutputLayout: backend.Strided, Plan: plan}, nil
	}, nil
}

// NewEpilogue is epilogueOf for a kernel whose other arguments take some bytes.
func NewEpilogue(d *clruntime.Device, chain ir.Chain, in []ir.Info, hasAccumulator bool, taken int) (*Epilogue, error) {
	for _, link := range chain.Links {
		if err := d.CheckType(link.To); err != nil {
			return nil, err
		}
		if hasAccumulator && link.To == tensor.Float64 {
			return nil, clruntime.ErrNoFloat64Kernel
		}
	}

	t, err := epilogueOf(chain, in, hasAccumulator)
	if err != nil {
		return nil, err
	}

	longest := kernels.MaxChainCost
	if hasAccumulator {
		longest = kernels.MaxEpilogueCost
	}
	for _, input := range t.inputs {
		if input.kind == kernels.MemoryInput {
			longest -= kernels.OperandCost
		}
	}
	if d.Family.Specialised() && t.cost > longest {
		return nil, fmt.Errorf("its formula takes about %d instructions, and a kernel has room for %d", t.cost, longest)
	}
	t.byElement = d.Family.Specialised() && t.cost > kernels.MaxQuadCost

	// A struct has padding, and the kernels that take one have a few more operands.
	most := d.CL.MaxArgumentBytes
	if d.Family.PackArguments {
		most /= 2
	}

	most = max(most, 256) // the least that OpenCL allows
	if taken+t.argumentBytes() > most {
		return nil, fmt.Errorf("its operands take more than the %d bytes of arguments that a kernel may have", most)
	}
	return t, nil
}

// PartialSums are the accumulator of an epilogue that runs by itself: float32 values, each in parts that lie a stride
// apart.
type PartialSums struct {
	backend.Operand
	Splits, Stride int
}

// ProgramSpec returns the spec of the program that Emit launches for any shapes.
func ProgramSpec(t *Epilogue, operands []backend.Operand, hasAccumulator bool) kernels.Spec {
	return kernels.Spec{Kernel: "elementwise", Defines: defines(hasAccumulator, strided.Rank), Epilogue: t.Spec(operands)}
}

func defines(hasAccumulator bool, axes int) string {
	return fmt.Sprintf("HAS_ACCUMULATOR=%d AXES=%d", kernels.Flag(hasAccumulator), axes)
}

// Emit runs an epilogue by itself. The partial sums are nil if it has none.
func Emit(
	e *clruntime.Engine, b clruntime.Emitter, name string, t *Epilogue, operands []backend.Operand, head *PartialSums,
) {
	s := ProgramSpec(t, operands, head != nil)
	if head != nil {
		operands = append(slices.Clip(operands), head.With(head.Broadcast(operands[0].Shape)))
	}

	operands = InWritingOrder(operands)
	axes := min(len(operands[0].Shape), strided.Rank)
	strided.ForEachLaunch(operands, func(views []backend.Operand) {
		if t.FixedShapes && e.Family.Specialised() {
			s.Defines = defines(head != nil, axes)
			s.Epilogue = t.SpecialisedSpec(views)
		}

		size := slices.Clone(views[0].Shape)
		quads := t.InQuads(views)
		if quads {
			size[strided.Rank-1] /= 4
		}
		l := NewLaunch(e, s, size)
		if head != nil {
			l.Strided(views[len(views)-1])
			l.Ints(head.Splits, head.Stride)
		}
		t.AddArguments(l, views, quads)
		b.Emit(name, l)
	})
}

// NewLaunch starts a launch with a work-item for each index of four axes. The first two share the grid's third dimension,
// and so the size of the second follows that of the grid.
func NewLaunch(e *clruntime.Engine, s kernels.Spec, size ir.Shape) *clruntime.Launch {
	l := e.NewGridLaunch(s, size[3], size[2], size[0]*size[1])
	l.Ints(size[1])
	return l
}

// InWritingOrder returns operands of one shape with the fewest axes, ordered so that neighbouring work-items write
// neighbouring elements of the first. If too many axes remain, the shortest come first, for the host to loop over.
func InWritingOrder(operands []backend.Operand) []backend.Operand {
	permute := func(order []int) []backend.Operand {
		return strided.MapViews(operands, func(v ir.View) ir.View { return v.Permute(order) })
	}
	out := operands[0]
	order := ir.Iota(len(out.Shape))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(max(out.Strides[b], -out.Strides[b]), max(out.Strides[a], -out.Strides[a]))
	})
	operands = strided.Coalesce(permute(order), 0)
	shape := operands[0].Shape
	if len(shape) <= strided.Rank {
		return operands
	}

	order = ir.Iota(len(shape))
	slices.SortStableFunc(order[:len(order)-1], func(a, b int) int { return shape[a] - shape[b] })
	slices.Sort(order[len(order)-strided.Rank:])
	return permute(order)
}

// words are the types that move elements of each width without looking at them. Not every device has 64-bit integers.
var words = [...]tensor.Type{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint32}

// AsWords returns an operand as such a type, with one more axis if an element takes two.
func AsWords(o backend.Operand) backend.Operand {
	width := ir.ElementSize(clruntime.StorageType(o))
	if width == 8 {
		strides := make([]int, len(o.Strides), len(o.Strides)+1)
		for i, stride := range o.Strides {
			strides[i] = 2 * stride
		}
		o.View = ir.View{Shape: append(slices.Clip(o.Shape), 2), Strides: append(strides, 1), Offset: 2 * o.Offset}
	}
	o.Type = words[width]
	return o
}

// Copy emits a strided copy, which converts if the operands are stored in different types.
func Copy(e *clruntime.Engine, b clruntime.Emitter, dst, src backend.Operand) {
	e.ChooseStorage(dst, clruntime.IsHalf(src))
	if clruntime.StorageType(dst) == clruntime.StorageType(src) {
		dst, src = AsWords(dst), AsWords(src)
	}
	Emit(e, b, "copy", StoreOnly(src.Type, kernels.MemoryInput), []backend.Operand{dst, src}, nil)
}

// CopyPrograms returns the copies of floats that other shapes may bring. One that is missing from a plan was often only
// saved by a dimension of 1.
func CopyPrograms(e *clruntime.Engine) (prebuild []*clcache.Program) {
	pairs := [][2]tensor.Type{
		{tensor.Uint32, tensor.Uint32}, {tensor.Uint16, tensor.Uint16},
		{tensor.Float32, tensor.Float16}, {tensor.Float16, tensor.Float32},
	}
	if e.Precision == backend.F32 {
		pairs = pairs[:1]
	}
	for _, pair := range pairs {
		operands := []backend.Operand{{Type: pair[0]}, {Type: pair[1]}}
		prebuild = append(prebuild, e.Program(ProgramSpec(StoreOnly(pair[1], kernels.MemoryInput), operands, false)))
	}
	return prebuild
}
