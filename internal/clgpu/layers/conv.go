package layers

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A convolution is an implicit GEMM: its rows are output pixels, its depth is taps × channels, and the kernel reads
// each window in place. Groups are the batch of the product.

// A convolution is a prepared ops.Conv or ops.ConvTranspose. Its bias is the first thing that its epilogue adds.
type convolution struct {
	product
	groups     int
	windowAxes func(in ir.Shape, size []int) ([]ops.WindowAxis, error)
	// transposed gathers, for each output pixel, the taps that would have spread to it.
	transposed bool
	// firstEpilogueInput is the first of the node's inputs that the epilogue reads: the bias, if there is one.
	firstEpilogueInput int
}

func lowerConv(d *clruntime.Device, c *convolution, size []int, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	f := ir.AsFused(n)
	in := n.Infos()
	axes, err := spatialAxes(size, in[0], in[1])
	if _, fused := n.Op.(ir.Fused); !fused && (err != nil || !fitsFloat32(in[0].Type)) {
		return lowerAnyConv(c), nil
	}
	if err != nil {
		return nil, err
	}

	c.firstEpilogueInput = f.AnchorInputs
	chain := f.Epilogue
	inputs := append([]ir.Info{{Type: in[0].Type}}, in[f.AnchorInputs:]...)
	if biased := !ir.InputAt(in[:f.AnchorInputs], 2).Absent(); biased {
		c.firstEpilogueInput--
		chain = elementwise.PrependOp(ir.Add, chain, len(inputs))
		inputs = slices.Insert(inputs, 1, in[2])
	}

	t, err := elementwise.NewEpilogue(d, chain, inputs, true, productArgumentBytes+windowArgumentBytes(axes))
	if err != nil {
		return nil, err
	}
	return func(e *clruntime.Engine) (backend.Operator, error) {
		c.product = product{Engine: e, epilogue: t, shapes: convRange(n, in[1], anchorResult(f, in)), wide: wide}
		reads := []backend.Layout{backend.RowStrided, backend.Dense, backend.Dense}
		reads = reads[:c.firstEpilogueInput]
		var err error
		if w := in[1]; w.Const.Len() > 0 {
			reads[1] = backend.Prepacked
			if isDepthwise(c.groups, w.Shape) {
				c.weights, err = uploadDepthwiseWeights(e, w.Const)
				t.FitsHalf = t.FitsHalf && ir.FitsHalf(w.Const)
			} else {
				err = c.prepack(w.Const, filters(ir.Dense(w.Shape), c.groups), w.Shape.Spatial().Len())
			}
		}
		return backend.Operator{InputLayouts: append(reads, t.InputLayouts()...), OutputLayout: backend.RowStrided,
			Plan: c.planConv}, err
	}, nil
}

// anchorResult returns what is known of the result of a fused node's first operator.
func anchorResult(f ir.Fused, in []ir.Info) ir.Info {
	results, err := f.Anchor.Infer(in[:f.AnchorInputs])
	if err != nil {
		return ir.Info{Unranked: true}
	}
	return results[0]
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
func isPointwise(windowAxes []ops.WindowAxis) bool {
	return !slices.ContainsFunc(windowAxes, func(s ops.WindowAxis) bool {
		return s.Size != 1 || s.Stride != 1 || s.Before != 0 || s.After != 0
	})
}

func (c *convolution) planConv(b backend.Builder, in, out []backend.Operand) error {
	x, w := in[0], in[1]
	windowAxes, err := c.windowAxes(x.Shape.Spatial(), w.Shape.Spatial())
	if err != nil {
		return err
	}

	for i := range windowAxes {
		if c.transposed {
			s := &windowAxes[i]
			s.In, s.Out = s.Out, s.In
		}
	}

	j := convOperands(x, w, c.groups, windowAxes, c.epilogue.Operands(c.Engine, out[0], in[c.firstEpilogueInput:]))
	j.Window.Transposed = c.transposed
	if isDepthwise(c.groups, w.Shape) {
		c.planDepthwise(b, c.depthwiseOf(b, j, w))
		return nil
	}
	return c.plan(b, j.inGroups(c.groups, isPointwise(windowAxes) && !c.transposed))
}

// convOperands returns a convolution as a depthwise kernel takes it.
func convOperands(
	x, w backend.Operand, groups int, windowAxes []ops.WindowAxis, operands []backend.Operand,
) ProductOperands {
	head := ir.Shape{x.Shape[0]}
	for _, s := range windowAxes {
		head = append(head, s.Out)
	}
	return ProductOperands{
		Left: asMatrix(x), Right: w.With(filters(w.View, groups)), Window: gemm.WindowOf(windowAxes),
		ResultShape:      strided.WithRank(ir.Dense(append(head, w.Shape[0])), len(operands[0].Shape)).Shape,
		EpilogueOperands: operands,
	}
}

// inGroups makes a convolution a product whose batch is the groups.
func (j ProductOperands) inGroups(groups int, pointwise bool) ProductOperands {
	if pointwise || j.Left.Shape[strided.Rank-1] == 0 {
		j.Window = gemm.Window{}
	}
	grouped := func(v ir.View) ir.View {
		last := len(v.Shape) - 1
		v = v.Unsqueeze(0)
		v.Shape[0], v.Shape[last+1] = groups, v.Shape[last+1]/groups
		v.Strides[0] = v.Strides[last+1] * v.Shape[last+1]
		return v
	}
	j.Left.View, _ = strided.Flatten(grouped(j.Left.View), 1, strided.Rank)
	j.ResultShape, j.EpilogueOperands = grouped(ir.Dense(j.ResultShape)).Shape,
		strided.MapViews(j.EpilogueOperands, grouped)
	return j
}
