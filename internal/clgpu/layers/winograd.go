package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// This is F(4,3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016): a launch transforms the
// input, a batch of 36 products multiplies it by the transformed filters, and a launch transforms the result.
//
// The transformed filters are float32 and have four times the elements. So they are made only for a layer that comes to
// use them, when its first such shape is planned.

// fitsWinograd reports whether a problem's input has pixels, and its transformed operands leave room on the device.
func (p *product) fitsWinograd(q gemm.Problem) bool {
	_, _, tiles := q.WinogradTiles()
	pixels := gemm.WinogradPoints * float64(tiles) * float64(max(q.Channels, q.Columns))
	return q.Pixels().Len() > 0 && 4*max(pixels, 4*float64(p.weights.Shape.Len())) <= float64(p.MaxAllocation())/4
}

// layOutFilters describes a convolution's transformed filters.
func (p *product) layOutFilters(q gemm.Problem) *PackedWeights {
	return layOutWeights(p.Engine, p.weights.format, tensor.Float32, gemm.WinogradPoints, q.Columns, q.Channels)
}

// transformedFilters returns them on the device.
func (p *product) transformedFilters(q gemm.Problem) (*PackedWeights, error) {
	p.weights.mutex.Lock()
	defer p.weights.mutex.Unlock()
	if p.weights.transformed != nil {
		return p.weights.transformed, nil
	}

	filters := p.layOutFilters(q)
	if err := filters.fill(p.Engine, func(b clruntime.Emitter) { p.emitFilterTransform(b, filters) }); err != nil {
		return nil, err
	}
	p.weights.transformed = filters
	return filters, nil
}

func (p *product) emitFilterTransform(b clruntime.Emitter, filters *PackedWeights) {
	l := p.NewGridLaunch(p.filterSpec(), filters.Shape[2], filters.Shape[1], 1)
	for _, w := range []*PackedWeights{p.weights, filters} {
		l.Operand(w.Operand)
		l.Ints(w.Strides[1])
	}
	b.Emit("winograd_filters", l)
}

// winogradProducts returns the batch of products between the transforms, with new memory for its operand and its result.
func (p *product) winogradProducts(b clruntime.Emitter, q gemm.Problem, filters *PackedWeights) (*product, ProductOperands) {
	multiplier := &product{Engine: p.Engine, epilogue: plainStore, weights: filters}
	if p.shapes.varies() {
		multiplier.shapes.minRows = max(p.Family.Winograd.Tiles, 1)
	}

	_, _, tiles := q.WinogradTiles()
	pixels := b.Temporary(tensor.Float32, ir.Shape{gemm.WinogradPoints, tiles, q.Channels})
	products := b.Temporary(tensor.Float32, ir.Shape{gemm.WinogradPoints, tiles, q.Columns})
	return multiplier, ProductOperands{
		Left: pixels, Right: filters.Operand, ResultShape: products.Shape, EpilogueOperands: []backend.Operand{products},
	}
}

// winogradPrograms returns all that the method may need for a convolution whose shapes vary.
func (p *product) winogradPrograms(j ProductOperands, q gemm.Problem) []*clcache.Program {
	multiplier, operands := p.winogradProducts(new(clruntime.Recorder), q, p.layOutFilters(q))
	return slices.Concat(
		[]*clcache.Program{p.Program(p.filterSpec()), p.Program(winogradInSpec(q))},
		multiplier.programsForOtherShapes(operands, multiplier.problem(operands)),
		p.outputPrograms(p.winogradOutSpec(q), j, 1, false))
}

func (p *product) filterSpec() kernels.Spec {
	return kernels.Spec{Kernel: "winograd_filters"}.WithOperand('B', p.weights.Type)
}

func winogradInSpec(q gemm.Problem) kernels.Spec {
	return kernels.Spec{Kernel: "winograd_in"}.WithOperand('X', q.Left)
}

// winogradBlock is what a work-item of winograd_out.cl makes: four channels of a line of a tile.
var winogradBlock = gemm.Config{M0: gemm.WinogradTile, N0: 4}

func (p *product) winogradOutSpec(q gemm.Problem) kernels.Spec {
	loop := "UNROLL"
	if p.Family.Specialised() { // a phone has no registers for all the loads at once
		loop = "NO_UNROLL"
	}
	defines := fmt.Sprintf("%s %s COLUMN_LOOP=%s", blockDefines(winogradBlock, q.Window),
		p.weights.format.Right.Defines("B"), loop)
	s := kernels.Spec{Kernel: "winograd_out", Defines: defines, PackedArguments: p.Family.PackArguments}
	return s.WithOperand('X', q.Left).WithOperand('B', q.Right)
}

// emitWinograd emits the three steps.
func (p *product) emitWinograd(b clruntime.Emitter, j ProductOperands, q gemm.Problem, filters *PackedWeights) error {
	across, down, tiles := q.WinogradTiles()
	multiplier, operands := p.winogradProducts(b, q, filters)
	input, pixels, products := j.Left, operands.Left, operands.EpilogueOperands[0]

	x, y := q.Window.Axes[0], q.Window.Axes[1]
	l := p.NewGridLaunch(winogradInSpec(q), q.Channels, across, tiles/across)
	l.Ints(down)
	l.Vector(x.In, y.In)
	l.Vector(x.Before, y.Before)
	l.Operand(input)
	l.Ints(input.Strides[1])
	l.Operand(pixels)
	b.Emit("winograd_in", l)

	if err := multiplier.plan(b, operands); err != nil {
		return err
	}

	o := p.planOutput(b, p.winogradOutSpec(q), j, 1, 1)
	out := withAllAxes(o.out)
	l = o.newBlockLaunch(p.Engine, winogradBlock, q.Window, out[0].Shape)
	l.GroupWidth = min(l.GroupWidth, 16) // the lines of a tile read the same products, and so belong in one group
	l.Ints(q.Channels)
	l.Operand(products)
	l.Ints(products.Strides[1], products.Strides[0])
	l.Operand(input)
	l.Ints(input.Strides[1])
	l.Operand(p.weights.Operand)
	l.Ints(p.weights.Strides[1])
	o.addEpilogue(l, out)
	b.Emit("winograd_out", l)
	p.emitSeparateEpilogue(b, "elementwise", j, o)
	return nil
}
