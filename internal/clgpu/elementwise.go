package clgpu

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// elementwiseArgumentBytes is what the kernel takes beside its tail.
const elementwiseArgumentBytes = 20

func (d *Driver) lowerChain(chain ir.Chain, n *ir.Node) (preparer, error) {
	t, err := d.checkedTail(chain, n.Infos(), false, elementwiseArgumentBytes)
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		plan := func(b backend.Builder, in, out []backend.Operand) error {
			e.elementwise(b, "elementwise", t, t.operands(e, out[0], in), nil)
			return nil
		}
		return backend.Operator{InputLayouts: t.reads(), OutputLayout: backend.Strided, Plan: plan}, nil
	}, nil
}

// checkedTail is newTail for a kernel whose other arguments take some bytes.
func (d *Driver) checkedTail(chain ir.Chain, in []ir.Info, headed bool, taken int) (*tail, error) {
	for _, link := range chain.Links {
		if err := d.checkType(link.To); err != nil {
			return nil, err
		}
	}
	t, err := newTail(chain, in, headed)
	if err != nil {
		return nil, err
	}
	// A struct has padding, and the kernels that take one have a few more operands.
	if most := max(d.device.MaxArgumentBytes>>flag(d.family.frugal), 256); taken+t.argumentBytes() > most {
		return nil, fmt.Errorf("its operands take more than the %d bytes of arguments that a kernel may have", most)
	}
	return t, nil
}

// sums are the head of a tail that runs by itself: float32 values, each in parts that lie a stride apart.
type sums struct {
	backend.Operand
	splits, stride int
}

func elementwiseSpec(t *tail, operands []backend.Operand, headed bool) spec {
	return spec{kernel: "elementwise", defines: [...]string{"HEAD=0", "HEAD=1"}[flag(headed)], tail: t.spec(operands)}
}

// elementwise runs a tail by itself. The head is nil if it has none.
func (e *engine) elementwise(b emitter, name string, t *tail, operands []backend.Operand, head *sums) {
	s := elementwiseSpec(t, operands, head != nil)
	if head != nil {
		operands = append(slices.Clip(operands), head.With(head.Broadcast(operands[0].Shape)))
	}
	slabs(inWritingOrder(operands), func(slab []backend.Operand) {
		size, quads := slices.Clone(slab[0].Shape), allInQuads(slab)
		if quads {
			size[kernelRank-1] /= 4
		}
		l := e.launch(s, size.Len())
		l.vector(size...)
		if head != nil {
			l.strided(slab[len(slab)-1])
			l.ints(head.splits, head.stride)
		}
		t.pass(l, slab, quads)
		b.Emit(name, l)
	})
}

// inWritingOrder returns operands of one shape with the fewest axes, ordered so that neighbouring work-items write
// neighbouring elements of the first. If too many axes remain, the shortest come first, for the host to loop over.
func inWritingOrder(operands []backend.Operand) []backend.Operand {
	permute := func(order []int) []backend.Operand {
		return each(operands, func(v ir.View) ir.View { return v.Permute(order) })
	}
	out := operands[0]
	order := ir.Iota(len(out.Shape))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(max(out.Strides[b], -out.Strides[b]), max(out.Strides[a], -out.Strides[a]))
	})
	operands = coalesce(permute(order), 0)
	shape := operands[0].Shape
	if len(shape) <= kernelRank {
		return operands
	}
	order = ir.Iota(len(shape))
	slices.SortStableFunc(order[:len(order)-1], func(a, b int) int { return shape[a] - shape[b] })
	slices.Sort(order[len(order)-kernelRank:])
	return permute(order)
}

// words are the types that move elements of each width without looking at them. Not every device has 64-bit integers.
var words = [...]tensor.Type{1: tensor.Uint8, 2: tensor.Uint16, 4: tensor.Uint32, 8: tensor.Uint32}

// asWords returns an operand as such a type, with one more axis if an element takes two.
func asWords(o backend.Operand) backend.Operand {
	width := ir.ElementSize(stored(o))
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

// Copy implements backend.Engine.
func (e *engine) Copy(b backend.Builder, dst, src backend.Operand) error {
	e.copy(b, dst, src)
	return nil
}

func (e *engine) copy(b emitter, dst, src backend.Operand) {
	if e.settle(dst, isHalf(src)); stored(dst) == stored(src) {
		dst, src = asWords(dst), asWords(src)
	}
	e.elementwise(b, "copy", plainTail(src.Type, memoryInput), []backend.Operand{dst, src}, nil)
}

// spareCopies returns the copies of floats that other shapes may bring. One that is missing from a plan was often only
// saved by a dimension of 1.
func (e *engine) spareCopies() (spares []*function) {
	pairs := [][2]tensor.Type{
		{tensor.Uint32, tensor.Uint32}, {tensor.Uint16, tensor.Uint16},
		{tensor.Float32, tensor.Float16}, {tensor.Float16, tensor.Float32},
	}
	if e.precision == backend.F32 {
		pairs = pairs[:1]
	}
	for _, pair := range pairs {
		operands := []backend.Operand{{Type: pair[0]}, {Type: pair[1]}}
		spares = append(spares, e.function(elementwiseSpec(plainTail(pair[1], memoryInput), operands, false)))
	}
	return spares
}
