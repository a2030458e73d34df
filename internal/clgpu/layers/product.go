package layers

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// This file plans a GEMM. It describes the operands as a gemm.Problem, takes the tuned or the default config, packs the
// operands as that config reads them, and emits the launches.

// productArgumentBytes is what a product's kernel takes beside its window and its epilogue.
const productArgumentBytes = 9*4 + 3*(8+4+16)

// A product is a prepared node that multiplies matrices.
type product struct {
	*clruntime.Engine
	epilogue      *elementwise.Epilogue
	weights       *PackedWeights // nil when the right operand is not a constant
	quantised     *blockWeights  // in place of those, for a block-quantised product
	shapes        shapeRange
	noTensorCores bool // it stays off tensor cores
	wide          bool // nor does it round weights or products to half
	// hasNoRoom says that the kernel's arguments leave no room for the epilogue's, so that it always runs by itself.
	hasNoRoom bool
}

// ProductOperands are those of a GEMM for one set of shapes.
type ProductOperands struct {
	// Left is [batch..., rows, channels], with the channels contiguous; under a window, its rows are the input's
	// pixels. Right is [batch..., columns, taps·channels], and only its shape counts if there are weights.
	Left, Right backend.Operand
	Window      gemm.Window
	// The result has the shape ResultShape: the batch, any axes that together are the rows, and the columns. The
	// epilogue's operands have the same rank, and a shape to which that broadcasts.
	ResultShape      ir.Shape
	EpilogueOperands []backend.Operand
}

// prepack packs a constant right operand, seen as [groups, columns, taps·channels]. If half cannot hold it, nor is
// it likely to hold the result.
func (p *product) prepack(data *tensor.Tensor, v ir.View, taps int) (err error) {
	t := data.Type()
	fits := p.Precision != backend.F32 && !p.wide && ir.FitsHalf(data)
	p.epilogue.FitsHalf = p.epilogue.FitsHalf && fits
	if fits && data.Len() > ir.FewWeights {
		t = tensor.Float16
	}
	m, tuned := p.Tuning.WeightFormat(gemm.WeightShape{Groups: v.Shape[0], Columns: v.Shape[1], Taps: taps,
		Channels: v.Shape[2] / taps, ElementType: t})
	tensorCores := t == tensor.Float16 && p.UsesTensorCores()
	if !tuned || m.UsesTensorCores() && !tensorCores {
		m = p.Family.WeightFormat(gemm.Problem{Columns: v.Shape[1], Constant: true, TensorCores: tensorCores})
	}
	p.weights, err = PackWeights(p.Engine, m.WeightFormat(), t, taps, data, v)
	return err
}

// sizes returns the problem without its types.
func (j ProductOperands) sizes() gemm.Problem {
	batch, last := len(j.Left.Shape)-2, len(j.ResultShape)-1
	return gemm.Problem{
		Batch: j.ResultShape[:batch].Len(), Rows: j.ResultShape[batch:last].Len(), Columns: j.ResultShape[last],
		Channels: j.Left.Shape[batch+1], Window: j.Window,
	}
}

func (p *product) problem(j ProductOperands) gemm.Problem {
	q := j.sizes()
	q.Left, q.Right = clruntime.StorageType(j.Left), clruntime.StorageType(j.Right)
	q.Constant = p.weights != nil
	if q.Constant {
		q.Right = p.weights.Type
	}

	q.HalfMath = p.Precision == backend.F16 && !p.wide && q.Left == tensor.Float16 && q.Right == tensor.Float16
	if q.Constant {
		q.TensorCores = p.weights.format.UsesTensorCores()
	} else {
		q.TensorCores = !p.noTensorCores && !p.wide && !q.Window.Exists() && p.UsesTensorCores()
	}
	return q
}

// weightFormat returns the format in which the default configs read the right operand.
func (p *product) weightFormat(q gemm.Problem) gemm.Config {
	if q.Constant {
		return p.weights.format
	}
	if p.shapes.columnsVary { // one layout then serves all numbers of columns
		q.Columns = max(q.Columns, gemm.ThinColumns+1)
	}
	return p.Family.WeightFormat(q)
}

func (p *product) plan(b clruntime.Emitter, j ProductOperands) error {
	q := p.problem(j)
	m, tuned := p.Tuning.Lookup(q)
	if !tuned || q.Constant && m.Right != p.weights.format.Right {
		m = p.Family.Choose(q, p.weightFormat(q), &p.CL.Info)
	}
	return p.emit(clruntime.Prebuilder{Emitter: b, Prebuild: p.programsForOtherShapes(j, q)}, j, q, m)
}

// programsForOtherShapes returns the programs that the node may need when its shapes change.
func (p *product) programsForOtherShapes(j ProductOperands, q gemm.Problem) (programs []*clcache.Program) {
	if !p.shapes.varies() {
		return nil
	}
	if p.Family.Winograd.MayPrefer(q) {
		programs = p.winogradPrograms(j, q)
	}

	manyRows := q
	manyRows.Rows = max(p.shapes.minRows, gemm.MinPackingRows)
	formats := []gemm.Config{p.weightFormat(p.shapes.smallest(q)), p.weightFormat(manyRows)}
	for _, format := range slices.Compact(formats) {
		for m, maySplit := range p.reachable(q, p.Family.RulesFor(q, format, &p.CL.Info)) {
			if m.Tiled() {
				programs = append(programs, p.tiledPrograms(j, q, m)...)
			} else {
				programs = append(programs, p.directPrograms(j, q, m, maySplit)...)
			}
			if m.Right.IsPacked() && !q.Constant {
				programs = append(programs, p.Program(packSpec(m.Right, q.Right, q.Right)))
			}
		}
	}
	return programs
}

// packOperands returns the two operands as a config reads them.
func (p *product) packOperands(b clruntime.Emitter, j ProductOperands, m gemm.Config) (left, right backend.Operand) {
	rank := len(j.Left.Shape)
	left = j.Left
	if m.Left.IsPacked() {
		left = packOperand(p.Engine, b, m.Left, 1, left)
	}

	switch {
	case p.quantised != nil: // it has parameters of its own
		right.View = ir.Dense(ir.Shape{1, 1})
	case p.weights != nil:
		right = p.weights.Operand
		if right.Shape[0] == 1 {
			right.View = ir.View{Shape: right.Shape[1:], Strides: right.Strides[1:]}
		}
		right.View = right.Broadcast(slices.Concat(left.Shape[:rank-2], right.Shape[len(right.Shape)-2:]))
	case m.Right.IsPacked():
		right = packOperand(p.Engine, b, m.Right, j.Window.Taps(), j.Right)
	default:
		right = strided.Transposed(j.Right)
	}
	return left, right
}

func (p *product) readsWeightImage(m gemm.Config) bool {
	return m.Image && p.weights != nil && p.weights.hasImage
}

// readsRightImage reports whether a config reads the right operand through an image. One that is packed in each run is an
// activation like the left.
func (p *product) readsRightImage(j ProductOperands, m gemm.Config) bool {
	if p.weights != nil {
		return p.readsWeightImage(m)
	}
	return m.LeftImage && m.Right.IsPacked() && p.ArenaImages() && j.Right.Shape.Len() > 0
}

// addRight adds one launch's part of the right operand, and its strides.
func (p *product) addRight(l *clruntime.Launch, right backend.Operand, image bool) {
	switch {
	case !image:
		l.Operand(right)
	case p.weights != nil:
		l.Image(p.weights.image, right)
	default:
		l.ArenaImage(right)
	}
	l.Vector(right.Strides...)
}

// emit adds the launches of a config.
func (p *product) emit(b clruntime.Emitter, j ProductOperands, q gemm.Problem, m gemm.Config) error {
	if m.Winograd && p.fitsWinograd(q) {
		filters, err := p.transformedFilters(q)
		if err == nil {
			return p.emitWinograd(b, j, q, filters)
		}
		if !errors.Is(err, opencl.ErrOutOfMemory) {
			return err
		}
	}

	m.Winograd = false
	m.Image = p.readsRightImage(j, m)
	if m.Tiled() {
		p.emitTiled(b, j, q, m)
	} else {
		p.emitDirect(b, j, q, m)
	}
	return nil
}

// EmitPlainProduct emits a product with no epilogue, in a given config. The weights are nil unless they are constant.
func EmitPlainProduct(
	e *clruntime.Engine, b clruntime.Emitter, j ProductOperands, w *PackedWeights, q gemm.Problem, m gemm.Config,
) error {
	p := &product{Engine: e, epilogue: plainStore, weights: w}
	if !m.Depthwise {
		return p.emit(b, j, q, m)
	}

	// The groups lie side by side in each pixel.
	j.Left.View = ir.Dense(ir.Shape{1, 1, j.Left.Shape[1], q.Batch})
	j.Right = w.Operand
	j.ResultShape = ir.Shape{q.Rows, q.Batch * q.Columns}
	j.EpilogueOperands = []backend.Operand{j.EpilogueOperands[0].With(ir.Dense(j.ResultShape))}
	p.emitDepthwise(b, depthwise{ProductOperands: j}, m)
	return nil
}
