package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A selection is where the runs of elements that a gather picks start in its input, and how long they all are.
type selection struct {
	starts []int
	size   int
}

func selectElements(axis int, c *call) (selection, error) {
	shape, indices := c.infos[0].Shape, ir.ToInt64(c.in[1])
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	own := ir.View{Shape: c.infos[1].Shape, Strides: ir.Dense(shape).Strides}
	stride := own.Strides[axis]
	own.Strides[axis] = 0
	s := selection{pages.Make[int](len(indices)), 1}
	for i, at := range own.All() {
		index, err := ops.NormaliseIndex(indices[i], shape[axis], false)
		if err != nil {
			return s, err
		}
		s.starts[i] = at + index*stride
	}
	return s, nil
}

func selectTuples(op ops.GatherND, c *call) (selection, error) {
	batch := op.BatchDims
	shape, tuples, indices := c.infos[0].Shape, c.infos[1].Shape, ir.ToInt64(c.in[1])
	width, each := tuples[len(tuples)-1], tuples[batch:len(tuples)-1].Len()
	s := selection{pages.Make[int](tuples[:len(tuples)-1].Len()), shape[batch+width:].Len()}
	for i := range s.starts {
		at := i / each
		for j, index := range indices[i*width:][:width] {
			place, err := ops.NormaliseIndex(index, shape[batch+j], op.NoWrap)
			if err != nil {
				return s, err
			}
			at = at*shape[batch+j] + place
		}
		s.starts[i] = at * s.size
	}
	return s, nil
}

// take copies the selected runs of src into dst, one after another.
func (s selection) take(dst, src *tensor.Tensor) {
	width := ir.ElementSize(src.Type())
	for i, start := range s.starts {
		copy(dst.Bytes()[i*s.size*width:], src.Bytes()[start*width:][:s.size*width])
	}
}

func gatherSelected[P any](selector func(P, *call) (selection, error), parameter P, c *call) error {
	s, err := selector(parameter, c)
	if err == nil {
		s.take(c.out[0], c.in[0])
	}
	return err
}

func selectUpdated(op ops.Scatter, c *call) (selection, error) {
	if op.ND {
		return selectTuples(ops.GatherND{}, c)
	}
	return selectElements(op.Axis, c)
}

func scatter(op ops.Scatter, c *call) error {
	s, err := selectUpdated(op, c)
	if err != nil {
		return err
	}

	switch typ := c.in[0].Type(); {
	case op.Reduction == ir.Cast: // no reduction: an update replaces the element
		width := ir.ElementSize(typ)
		copy(c.out[0].Bytes(), c.in[0].Bytes())
		for i, start := range s.starts {
			copy(c.out[0].Bytes()[start*width:][:s.size*width], c.in[2].Bytes()[i*s.size*width:])
		}
	case ir.IsFloat(typ):
		scatterIn(s, commonFormula[float64](op.Reduction), c)
	case typ == tensor.Uint64:
		scatterIn(s, unsigned(commonFormula[uint64](op.Reduction)), c)
	default:
		scatterIn(s, commonFormula[int64](op.Reduction), c)
	}
	return nil
}

func scatterIn[T wide](s selection, combine formula[T], c *call) {
	x := load[T](c.in[0])
	for i, update := range load[T](c.in[2]) {
		at := s.starts[i/s.size] + i%s.size
		x[at] = combine(x[at], update, 0)
	}
	store(c.out[0], x)
}
