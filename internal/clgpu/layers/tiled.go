package layers

import (
	"fmt"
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

// An access says how the operands of a tiled product can be read.
type access int

const (
	leftInQuads access = 1 << iota
	rightInQuads
	leftInEights
)

func accessOf(j ProductOperands, m gemm.Config) (aligned access) {
	if strided.InQuads(j.Left.View) {
		aligned |= leftInQuads
	}
	if m.Right.IsPacked() || strided.InQuads(strided.Transposed(j.Right).View) {
		aligned |= rightInQuads
	}
	if strided.InRuns(j.Left.View, 8) {
		aligned |= leftInEights
	}
	return aligned
}

func (p *product) tiledSpec(q gemm.Problem, m gemm.Config, aligned access, operands []backend.Operand) kernels.Spec {
	known := "aligned"
	if q.Constant || !p.shapes.varies() {
		known = strconv.Itoa(int(aligned &^ leftInEights))
	}
	defines := fmt.Sprintf("M0=%d N0=%d K0=%d LOCAL_M=%d LOCAL_N=%d B_IMAGE=%d HALF_MATH=%d ALIGNED=%s FUSED_SPLIT_K=%d %s %s",
		m.M0, m.N0, m.K0, m.LocalM, m.LocalN, kernels.Flag(p.readsWeightImage(m)),
		kernels.Flag(q.HalfMath && !m.UsesTensorCores()), known, kernels.Flag(p.Family.FusedSplitK),
		m.Right.Defines("B"), q.Window.Defines())
	if m.UsesTensorCores() {
		space := "global"
		if p.quantised != nil {
			space = "local"
		}
		defines += fmt.Sprintf(" WEIGHT_SPACE=%s COPIED=%d WIDE_A=%d WIDE_B=%d", space,
			kernels.Flag(aligned&leftInEights != 0),
			kernels.Flag(q.Left != tensor.Float16), kernels.Flag(q.Right != tensor.Float16))
		q.Right = tensor.Float16
	}
	s := kernels.Spec{Kernel: "gemm_" + m.Style(), Defines: defines, Epilogue: p.epilogue.Spec(operands),
		PackedArguments: p.Family.PackArguments}
	if p.quantised != nil {
		s = p.quantised.describe(s, &p.Family)
	}
	return s.WithOperand('A', q.Left).WithOperand('B', q.Right)
}

// tiledPrograms returns the programs that emitTiled may launch for other shapes.
func (p *product) tiledPrograms(j ProductOperands, q gemm.Problem, m gemm.Config) []*clcache.Program {
	aligned := accessOf(j, m)
	if m.UsesTensorCores() {
		aligned = tensorCoreAccess(j, q, aligned)
	}

	operands := j.EpilogueOperands
	programs := []*clcache.Program{
		p.Program(p.tiledSpec(q, m, aligned, operands)), p.Program(elementwise.ProgramSpec(p.epilogue, operands, true)),
	}
	if m.UsesTensorCores() && !q.Constant {
		programs = append(programs, p.Program(p.tiledSpec(q, m, aligned^leftInEights, operands)))
	}
	return programs
}

// emitTiled adds the launches of a config in which a work-group makes a tile. The kernel applies the epilogue itself if it ends with whole sums and the
// epilogue's operands can be walked like the result, in quads. Otherwise the element-wise kernel does.
func (p *product) emitTiled(b clruntime.Emitter, j ProductOperands, q gemm.Problem, m gemm.Config) {
	batch := j.ResultShape[:len(j.Left.Shape)-2]
	left, right := p.packOperands(b, j, m)
	aligned := accessOf(j, m)
	var extras []backend.Operand
	if m.UsesTensorCores() {
		aligned = tensorCoreAccess(j, q, aligned)
		extras = p.tensorCoreOperands(b, j, q)
	}

	splits, chunk := p.Family.Splits(q, m)
	out, fused := strided.FlattenAll(j.EpilogueOperands, len(batch), len(j.ResultShape)-1)
	tiles := q.Tiles(m)
	wholeSums := splits == 1 || p.Family.FusedSplitK && tiles <= gemm.MaxFusedSplitTiles
	storable := !slices.ContainsFunc(out, func(o backend.Operand) bool { return !strided.InQuads(o.View) })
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

	s := p.tiledSpec(q, m, aligned, j.EpilogueOperands)
	stride := parts.Shape.Len()
	all := slices.Concat([]backend.Operand{parts, left, right}, out, extras)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		sums, a, w, rest := views[0], views[1], views[2], views[3:]
		part := q
		part.Batch = sums.Shape[:2].Len()
		l := p.NewLaunch(s, part.WorkItems(m)*splits)
		l.GroupSize = m.ItemsPerTile()
		l.MinGroupSize = l.GroupSize

		l.Ints(q.Rows, q.Columns, q.Channels, q.Depth(), sums.Shape[1], splits, chunk, int(aligned))
		l.Strided(a)
		p.addRight(l, w, m.Image)
		l.Operand(sums)
		l.Vector(append(sums.Strides[:3:3], stride)...)
		if q.Window.Exists() {
			addWindow(q.Window, l)
		}

		p.epilogue.AddArguments(l, rest, fused)
		if p.Family.FusedSplitK {
			l.SplitCounters(fused && splits > 1)
		}
		for _, o := range rest[len(out):] {
			l.Strided(o)
		}
		name := m.String()
		if p.quantised != nil {
			p.quantised.addArguments(l)
			name += fmt.Sprintf("_%dbit", p.quantised.op.Bits)
		}
		b.Emit(name, l)
	})
	if !fused {
		head, _ := parts.Slice(len(batch)+1, 0, q.Columns, 1).Reshape(j.ResultShape)
		elementwise.Emit(p.Engine, b, "gemm_finish", p.epilogue, j.EpilogueOperands,
			&elementwise.PartialSums{Operand: parts.With(head), Splits: splits, Stride: stride})
	}
}
