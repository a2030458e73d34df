// Package imaging runs a chain of image ops as one line-buffered pipeline.
//
// A pipeline is a list of stages, each of which makes one row at a time from a few rows of the one before. A tile is a
// strip of the result's rows. It asks the last stage for each row, which asks the one before for what it needs, and so
// on. A stage keeps its latest rows in a circular line buffer in the worker's scratch. So nothing but the ends of the
// chain leaves the cache, and a row that nothing needs, as when an image shrinks, is never made. This is the schedule
// that Halide calls a sliding window within parallel strips (Ragan-Kelley et al., PLDI 2013).
//
//	imaging.go       the operator: layouts, and which op becomes which stages
//	pipeline.go      building the stages, and running a strip
//	linebuffer.go    a stage's rows in one worker, and their borders
//	stencil.go       what all filters share: windows of rows, and taps
//	contiguous.go    the fast path for a single filter, without line buffers
//	linear.go        linear filters: separable or not, in 16 bits or in float32
//	rank.go          erode, dilate, median and threshold
//	resize.go, warp.go
//	colour.go        colour matrices, alpha, and YUV to RGB
//	totensor.go      the last stage of a pipeline that feeds a model
//
// The row kernels are in package pixel.
package imaging

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// These compile only if the kernels take coordinates and weights with the bits that the primitives define.
var (
	_ [imageops.WarpBits]struct{}   = [pixel.WarpBits]struct{}{}
	_ [imageops.WeightBits]struct{} = [pixel.WeightBits]struct{}{}
)

// CanChain reports whether a chain can be one pipeline. A warp reads its input in any order, and so must be first.
func CanChain(c imageops.Chain) bool {
	return !slices.ContainsFunc(c.Links[1:], func(op imageops.Op) bool {
		_, warps := op.(imageops.WarpAffine)
		return warps
	})
}

// Prepare readies a node whose chain CanChain.
func Prepare(e *task.Engine, n *ir.Node) backend.Operator {
	chain, _ := imageops.ChainOf(n.Op)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		shapes, _, err := chain.InferAll(backend.Infos(in))
		if err != nil {
			return err
		}

		in = slices.Clone(in)
		for i, o := range in {
			if o.Buffer != nil && !o.Contiguous(1) {
				in[i] = b.ToLayout(o, backend.Dense)
			}
		}
		layout := backend.Dense
		if isInterleaved(out[0].View) || isTensor(out[0].View) && isPlanar(out[0].View) {
			layout = backend.Strided
		}

		return e.WriteAs(b, out[0], layout, func(out backend.Operand) error {
			p := newPipeline(e.Pixel, in, out, shapes[0])
			for i, link := range chain.Links {
				if err := p.lower(link, shapes[i]); err != nil {
					return err
				}
			}
			p.placeLineBuffers()
			p.strips = p.countStrips(e)
			b.Emit("image pipeline", &task.Step{Task: p, Tiles: p.strips, Scratch: task.CeilDiv(p.scratchBytes, 4)})
			return nil
		})
	}
	rows := []backend.Layout{backend.InnerContiguous, backend.InnerContiguous, backend.InnerContiguous}
	return backend.Operator{InputLayouts: rows, OutputLayout: backend.Strided, Plan: plan}
}

// isTensor tells a model's input, which is a batch of one, from an image.
func isTensor(v ir.View) bool { return len(v.Shape) == 4 }

// isInterleaved reports whether each row of an image or a tensor is contiguous.
func isInterleaved(v ir.View) bool { return v.Contiguous(len(v.Shape) - 2) }

// isPlanar reports whether each channel of a row is.
func isPlanar(v ir.View) bool { return v.Strides[len(v.Shape)-2] == 1 }

// lower adds the stages of an op, given the shape of its input.
func (p *pipeline) lower(op imageops.Op, image ir.Shape) error {
	switch op := op.(type) {
	case imageops.Filter2D:
		p.addLinearFilter(op)
	case imageops.RankFilter:
		p.addRankFilter(op)
	case imageops.Threshold:
		p.addThreshold(op)
	case imageops.Resize:
		p.addResize(op, op.Plan(image))
	case imageops.WarpAffine:
		p.addWarp(op.Resolve(image))
	case imageops.ColourMatrix:
		p.addColourMatrix(op)
	case imageops.FromYCbCr:
		p.addYUVToRGB(op)
	case imageops.ToTensor:
		p.addToTensor(op)
	default:
		return errors.ErrUnsupported
	}
	return nil
}
