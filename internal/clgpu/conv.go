package clgpu

import (
	"errors"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A convolution is a prepared ops.Conv or ops.ConvTranspose. Its bias is the first thing that its tail adds.
type convolution struct {
	product
	groups int
	slides func(in ir.Shape, size []int) ([]ops.WindowAxis, error)
	// transposed gathers, for each output pixel, the taps that would have spread to it. With strides most find nothing.
	transposed bool
	biased     bool
	split      int // the first of the node's inputs that belongs to the fused chain
	// taps holds the constant weights of a depthwise convolution.
	taps backend.Operand
	// either holds the functions of both methods, for one that takes Winograd's for some of its shapes.
	either  []*function
	sparing sync.Once
}

func (d *Driver) lowerConv(c *convolution, size []int, n *ir.Node, wide bool) (preparer, error) {
	f, in := ir.AsFused(n), n.Infos()
	axes, err := spatialAxes(size, in[0], in[1])
	if err != nil {
		return nil, err
	}
	c.biased, c.split = !ir.InputAt(in[:f.AnchorInputs], 2).Absent(), f.AnchorInputs
	chain, inputs := f.Epilogue, append([]ir.Info{{Type: in[0].Type}}, in[f.AnchorInputs:]...)
	if c.biased {
		chain, inputs = startingWith(ir.Add, chain, len(inputs)), slices.Insert(inputs, 1, in[2])
	}
	t, err := d.checkedTail(chain, inputs, true, productArgumentBytes+windowArgumentBytes(axes))
	if err != nil {
		return nil, err
	}
	return func(e *engine) (backend.Operator, error) {
		var pixels ir.Shape
		if head, err := f.Anchor.Infer(in[:f.AnchorInputs]); err == nil && !head[0].Unranked {
			pixels = head[0].Shape[:axes+1]
		}
		c.product = e.newProduct(n, t, pixels)
		c.wide = wide
		reads := []backend.Layout{backend.RowStrided, backend.Dense, backend.Dense}[:f.AnchorInputs-flag(c.biased)]
		var err error
		if w := in[1]; w.Const.Len() > 0 {
			if reads[1] = backend.Prepacked; isDepthwise(c.groups, w.Shape) {
				c.taps, err = e.holdTaps(w.Const)
				t.tame = t.tame && fitsHalf(w.Const)
			} else {
				err = c.absorb(w.Const, filters(ir.Dense(w.Shape), c.groups), w.Shape.Spatial().Len())
			}
		}
		return backend.Operator{InputLayouts: append(reads, t.reads()...), OutputLayout: backend.RowStrided,
			Plan: c.planConv}, err
	}, nil
}

// spatialAxes returns how many a convolution has, if the kernels can slide over them.
func spatialAxes(size []int, x, w ir.Info) (int, error) {
	rank := max(x.Rank(), w.Rank())
	if size != nil {
		rank = len(size) + 2
	}
	if rank == ir.Unknown {
		return 0, errors.New("its number of spatial axes is not known")
	}
	return rank - 2, checkSpatialAxes(rank - 2)
}

func isDepthwise(groups int, weights ir.Shape) bool {
	return groups > 1 && weights[len(weights)-1] == 1
}

// filters returns dense weights as [groups, columns, taps·channels].
func filters(w ir.View, groups int) ir.View {
	v := ir.Dense(ir.Shape{groups, w.Shape[0] / groups, w.Shape[1:].Len()})
	v.Offset = w.Offset
	return v
}

// isPointwise reports whether every output pixel is made from the input pixel of the same number, whatever the shapes.
func isPointwise(slides []ops.WindowAxis) bool {
	return !slices.ContainsFunc(slides, func(s ops.WindowAxis) bool {
		return s.Size != 1 || s.Stride != 1 || s.Before != 0 || s.After != 0
	})
}

func (c *convolution) planConv(b backend.Builder, in, out []backend.Operand) error {
	x, w := in[0], in[1]
	slides, err := c.slides(x.Shape.Spatial(), w.Shape.Spatial())
	if err != nil {
		return err
	}
	for i := range slides {
		if s := &slides[i]; c.transposed {
			s.In, s.Out = s.Out, s.In
		}
	}
	j := convJob(x, w, c.groups, slides, c.tail.operands(c.engine, out[0], in[c.split-flag(c.biased):]))
	if j.window.Transposed = c.transposed; isDepthwise(c.groups, w.Shape) {
		c.depthwise(b, j, w)
	} else {
		c.planDense(b, j.inGroups(c.groups, isPointwise(slides) && !c.transposed))
	}
	return nil
}

// convJob returns a convolution as a depthwise kernel takes it.
func convJob(x, w backend.Operand, groups int, slides []ops.WindowAxis, operands []backend.Operand) job {
	head := ir.Shape{x.Shape[0]}
	for _, s := range slides {
		head = append(head, s.Out)
	}
	return job{
		left: asMatrix(x), right: w.With(filters(w.View, groups)), window: windowOf(slides),
		head: withRank(ir.Dense(append(head, w.Shape[0])), len(operands[0].Shape)).Shape, operands: operands,
	}
}

// inGroups makes a convolution's job a product whose batch is the groups.
func (j job) inGroups(groups int, pointwise bool) job {
	if pointwise || j.left.Shape[kernelRank-1] == 0 {
		j.window = window{}
	}
	grouped := func(v ir.View) ir.View {
		last := len(v.Shape) - 1
		v = v.Unsqueeze(0)
		v.Shape[0], v.Shape[last+1] = groups, v.Shape[last+1]/groups
		v.Strides[0] = v.Strides[last+1] * v.Shape[last+1]
		return v
	}
	j.left.View, _ = flatten(grouped(j.left.View), 1, kernelRank)
	j.head, j.operands = grouped(ir.Dense(j.head)).Shape, each(j.operands, grouped)
	return j
}
