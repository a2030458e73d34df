package layers

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// This file plans a GEMM. It describes the operands as a gemm.Problem, takes the tuned or the default config, packs the
// operands as that config reads them, and emits the launches.

// productArgumentBytes is what a product's kernel takes beside its window and its epilogue.
const productArgumentBytes = 9*4 + 3*(8+4+16)

// A product is a prepared node that multiplies matrices.
type product struct {
	*clruntime.Engine
	epilogue *elementwise.Epilogue
	weights  *PackedWeights // nil when the right operand is not a constant
	// minRows is the fewest rows that it can have, or 0 if its shapes are fixed.
	minRows       int
	splittable    bool // planOutput may be asked for several splits
	noTensorCores bool // it stays off tensor cores
	wide          bool // nor does it round weights or products to half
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

// newProduct starts to prepare a node, among whose rows are at least the given dimensions.
func newProduct(e *clruntime.Engine, n *ir.Node, t *elementwise.Epilogue, rows ir.Shape) product {
	p := product{Engine: e, epilogue: t}
	if clruntime.ShapesVary(n) {
		p.minRows = 1
		for _, d := range rows {
			p.minRows *= max(d, 1)
		}
	}
	return p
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

func (p *product) problem(j ProductOperands) gemm.Problem {
	batch, last := len(j.Left.Shape)-2, len(j.ResultShape)-1
	q := gemm.Problem{
		Batch: j.ResultShape[:batch].Len(), Rows: j.ResultShape[batch:last].Len(), Columns: j.ResultShape[last],
		Channels: j.Left.Shape[batch+1],
		Window:   j.Window, Left: clruntime.StorageType(j.Left), Right: clruntime.StorageType(j.Right),
		Constant: p.weights != nil,
	}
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
	return p.Family.WeightFormat(q)
}

func (p *product) plan(b clruntime.Emitter, j ProductOperands) {
	q := p.problem(j)
	m, tuned := p.Tuning.Lookup(q)
	if !tuned || q.Constant && m.WeightFormat() != p.weights.format {
		m = p.Family.Choose(q, p.weightFormat(q), &p.CL.Info)
	}
	p.emit(b, j, q, m)
}

// An access says how the operands of a product can be read.
type access int

const (
	leftInQuads access = 1 << iota
	rightInQuads
	leftInEights
)

func (p *product) spec(q gemm.Problem, m gemm.Config, aligned access, operands []backend.Operand) kernels.Spec {
	image := q.Constant && p.weights.image != nil
	known := "aligned"
	if m.Tiled() && (q.Constant || p.minRows == 0) {
		known = strconv.Itoa(int(aligned &^ leftInEights))
	}
	defines := fmt.Sprintf(
		"M0=%d N0=%d K0=%d LOCAL_M=%d LOCAL_N=%d IMAGE=%d HALF_MATH=%d ALIGNED=%s FUSED_SPLIT_K=%d %s %s %s",
		m.M0, m.N0, m.K0, m.LocalM, m.LocalN, kernels.Flag(image), kernels.Flag(q.HalfMath && !m.UsesTensorCores()),
		known, kernels.Flag(p.Family.FusedSplitK),
		m.Left.Defines("A"), m.Right.Defines("B"), q.Window.Defines())
	if m.UsesTensorCores() {
		defines += fmt.Sprintf(" WEIGHT_SPACE=global COPIED=%d WIDE_A=%d WIDE_B=%d",
			kernels.Flag(aligned&leftInEights != 0),
			kernels.Flag(q.Left != tensor.Float16), kernels.Flag(q.Right != tensor.Float16))
		q.Right = tensor.Float16
	}
	s := kernels.Spec{Kernel: "gemm_" + m.Style(), Defines: defines, Epilogue: p.epilogue.Spec(operands),
		PackedArguments: p.Family.PackArguments}
	return s.WithOperand('A', q.Left).WithOperand('B', q.Right)
}

// programsForOtherShapes returns the programs that the node may need when its shapes change.
func (p *product) programsForOtherShapes(
	q gemm.Problem, aligned access, operands []backend.Operand,
) []*clcache.Program {
	if p.minRows == 0 {
		return nil
	}
	prebuild := []*clcache.Program{p.Program(elementwise.ProgramSpec(p.epilogue, operands, true))}
	taken := math.MaxInt // the rows from which an earlier rule takes every problem
	for r := range p.Family.RulesFor(q, p.weightFormat(q), &p.CL.Info) {
		if q.Constant && (q.Columns < r.Columns || q.Depth() < r.Depth) || max(r.Rows, p.minRows) >= taken {
			continue
		}
		if q.Constant && r.Occupancy == 0 {
			taken = r.Rows
		}
		prebuild = append(prebuild, p.Program(p.spec(q, r.Config, aligned, operands)))
		if r.Left.IsPacked() {
			prebuild = append(prebuild, p.Program(packSpec(q.Left, q.Left)))
		} else if r.UsesTensorCores() && !q.Constant {
			prebuild = append(prebuild, p.Program(fragmentSpec(q.Right)),
				p.Program(p.spec(q, r.Config, aligned^leftInEights, operands)))
		}
	}
	return prebuild
}

// packOperands returns the two operands as a config reads them.
func (p *product) packOperands(
	b clruntime.Emitter, j ProductOperands, m gemm.Config,
) (left, right backend.Operand, aligned access) {
	rank := len(j.Left.Shape)
	left = j.Left
	if m.Left.IsPacked() {
		left = packOperand(p.Engine, b, m.Left, 1, left)
	}

	switch {
	case p.weights != nil:
		right = p.weights.Operand
		if right.Shape[0] == 1 {
			right.View = ir.View{Shape: right.Shape[1:], Strides: right.Strides[1:]}
		}
		if p.weights.image != nil { // its batch is counted in rows
			strides := []int{right.Shape[len(right.Shape)-2], 0, 0}
			right.Strides = strides[3-len(right.Shape):]
		}
		right.View = right.Broadcast(slices.Concat(left.Shape[:rank-2], right.Shape[len(right.Shape)-2:]))
	case m.Right.IsPacked():
		right = packOperand(p.Engine, b, m.Right, j.Window.Taps(), j.Right)
	default:
		right = strided.Transposed(j.Right)
	}

	if strided.InQuads(left.View) {
		aligned |= leftInQuads
	}
	if strided.InQuads(right.View) {
		aligned |= rightInQuads
	}
	if strided.InRuns(left.View, 8) {
		aligned |= leftInEights
	}
	return left, right, aligned
}

// emit adds the launches of a config. The kernel applies the epilogue itself if it ends with whole sums and the
// epilogue's operands can be walked like the result, in quads. Otherwise the element-wise kernel does.
func (p *product) emit(b clruntime.Emitter, j ProductOperands, q gemm.Problem, m gemm.Config) {
	batch := j.ResultShape[:len(j.Left.Shape)-2]
	left, right, aligned := p.packOperands(b, j, m)
	var extras []backend.Operand
	if m.UsesTensorCores() {
		extras, aligned = p.tensorCoreOperands(b, j, q, aligned)
	}

	splits, chunk := p.Family.Splits(q, m)
	out, fused := strided.FlattenAll(j.EpilogueOperands, len(batch), len(j.ResultShape)-1)
	tiles := q.Tiles(m)
	fusedSplitK := m.Tiled() && p.Family.FusedSplitK
	wholeSums := splits == 1 || fusedSplitK && tiles <= gemm.MaxFusedSplitTiles
	repeatsAlongColumns := slices.ContainsFunc(out, func(o backend.Operand) bool { return !strided.InQuads(o.View) })
	storable := elementwise.AllInQuads(out) && (!m.Tiled() || !repeatsAlongColumns)
	fused = fused && wholeSums && storable && slices.Equal(j.ResultShape, j.EpilogueOperands[0].Shape)

	parts := backend.Operand{View: ir.View{}.Broadcast(slices.Concat(batch, ir.Shape{q.Rows, q.Columns}))}
	if !fused {
		// The kernel still has the epilogue's parameters, and ignores them.
		out = strided.MapViews(j.EpilogueOperands, func(ir.View) ir.View { return parts.View })
		padded := slices.Concat(ir.Shape{splits}, batch, ir.Shape{q.Rows, intmath.RoundUp(q.Columns, 4)})
		parts = b.Temporary(tensor.Float32, padded)
		parts.View = ir.View{Shape: parts.Shape[1:], Strides: parts.Strides[1:]}
	} else if splits > 1 {
		parts = b.Temporary(tensor.Float32, ir.Shape{tiles, splits, m.ItemsPerTile(), m.M0 * m.N0}).With(parts.View)
	}

	m.Image = q.Constant && p.weights.image != nil
	s := p.spec(q, m, aligned, j.EpilogueOperands)
	prebuild := p.programsForOtherShapes(q, aligned, j.EpilogueOperands)
	stride := parts.Shape.Len()
	all := slices.Concat([]backend.Operand{parts, left, right}, out, extras)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		sums, a, w, rest := views[0], views[1], views[2], views[3:]
		part := q
		part.Batch = sums.Shape[:2].Len()
		l := p.NewLaunch(s, part.WorkItems(m)*splits)
		l.Prebuild = prebuild
		l.FixedGroupSize = m.Tiled()
		if l.FixedGroupSize {
			l.GroupSize = m.ItemsPerTile()
		} else if m.Group > 0 {
			l.GroupSize = m.Group
		}

		l.Ints(q.Rows, q.Columns, q.Channels, q.Depth(), sums.Shape[1], splits, chunk, int(aligned))
		l.Strided(a)
		if m.Image {
			l.Image(p.weights.image)
		} else {
			l.Operand(w)
		}

		l.Vector(w.Strides...)
		l.Operand(sums)
		l.Vector(append(sums.Strides[:3:3], stride)...)
		if q.Window.Exists() {
			addWindow(q.Window, l)
		}

		p.epilogue.AddArguments(l, rest, fused)
		if fusedSplitK {
			l.SplitCounters(fused && splits > 1)
		}
		for _, o := range rest[len(out):] {
			l.Strided(o)
		}
		b.Emit(m.String(), l)
	})
	if !fused {
		head, _ := parts.Slice(len(batch)+1, 0, q.Columns, 1).Reshape(j.ResultShape)
		elementwise.Emit(p.Engine, b, "gemm_finish", p.epilogue, j.EpilogueOperands,
			&elementwise.PartialSums{Operand: parts.With(head), Splits: splits, Stride: stride})
	}
}

// EmitPlainProduct emits a product with no epilogue, in a given config. The weights are nil unless they are constant.
func EmitPlainProduct(
	e *clruntime.Engine, b clruntime.Emitter, j ProductOperands, w *PackedWeights, q gemm.Problem, m gemm.Config,
) {
	p := &product{Engine: e, epilogue: elementwise.StoreOnly(tensor.Float32, kernels.AccumulatorInput), weights: w}
	p.emit(b, j, q, m)
}
