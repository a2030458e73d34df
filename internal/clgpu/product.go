package clgpu

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// productArgumentBytes is what a product's kernel takes beside its window and its tail.
const productArgumentBytes = 9*4 + 3*(8+4+16)

// A product is a prepared node that multiplies matrices.
type product struct {
	*engine
	tail    *tail
	weights *weights // nil when the right operand is not a constant
	// leastRows is the fewest rows that it can have, or 0 if its shapes are fixed.
	leastRows  int
	splittable bool // an ending may be asked for several splits
	exact      bool // it stays off tensor cores
	wide       bool // nor does it round weights or products to half
}

// A job is a product's operands for one set of shapes.
type job struct {
	// left is [batch..., rows, channels], with the channels contiguous; under a window, its rows are the input's
	// pixels. right is [batch..., columns, taps·channels], and only its shape counts if there are weights.
	left, right backend.Operand
	window      window
	// The result has the shape head: the batch, any axes that together are the rows, and the columns. The tail's
	// operands have the same rank, and a shape to which that broadcasts.
	head     ir.Shape
	operands []backend.Operand
}

// newProduct starts to prepare a node, among whose rows are at least the given dimensions.
func (e *engine) newProduct(n *ir.Node, t *tail, rows ir.Shape) product {
	p := product{engine: e, tail: t}
	if shapesVary(n) {
		p.leastRows = 1
		for _, d := range rows {
			p.leastRows *= max(d, 1)
		}
	}
	return p
}

// absorb reshapes a constant right operand, seen as [groups, columns, taps·channels]. If half cannot hold it, nor is
// it likely to hold the result.
func (p *product) absorb(data *tensor.Tensor, v ir.View, taps int) (err error) {
	t, fits := data.Type(), p.precision != backend.F32 && !p.wide && fitsHalf(data)
	if p.tail.tame = p.tail.tame && fits; fits && data.Len() > fewWeights {
		t = tensor.Float16
	}
	m, tuned := p.tuning.form(weightShape{v.Shape[0], v.Shape[1], taps, v.Shape[2] / taps, t})
	if cores := t == tensor.Float16 && p.onCores(); !tuned || m.onCores() && !cores {
		m = p.family.formFor(problem{Columns: v.Shape[1], Constant: true, Cores: cores})
	}
	p.weights, err = p.newWeights(m.form(), t, taps, data, v)
	return err
}

func (p *product) problem(j job) problem {
	batch, last := len(j.left.Shape)-2, len(j.head)-1
	q := problem{
		Batch: j.head[:batch].Len(), Rows: j.head[batch:last].Len(), Columns: j.head[last],
		Channels: j.left.Shape[batch+1],
		Window:   j.window, Left: stored(j.left), Right: stored(j.right), Constant: p.weights != nil,
	}
	if q.Constant {
		q.Right = p.weights.Type
	}
	q.HalfMath = p.precision == backend.F16 && !p.wide && q.Left == tensor.Float16 && q.Right == tensor.Float16
	if q.Constant {
		q.Cores = p.weights.form.onCores()
	} else {
		q.Cores = !p.exact && !p.wide && !q.Window.exists() && p.onCores()
	}
	return q
}

// form returns that in which the default methods read the right operand.
func (p *product) form(q problem) method {
	if q.Constant {
		return p.weights.form
	}
	return p.family.formFor(q)
}

func (p *product) plan(b emitter, j job) {
	q := p.problem(j)
	m, tuned := p.tuning.lookUp(q)
	if !tuned || q.Constant && m.form() != p.weights.form {
		m = p.family.choose(q, p.form(q), &p.device.Info)
	}
	p.solve(b, j, q, m)
}

// An access says how the operands of a product can be read.
type access int

const (
	leftInQuads access = 1 << iota
	rightInQuads
	leftInOctets
)

func (p *product) spec(q problem, m method, aligned access, operands []backend.Operand) spec {
	image, known := q.Constant && p.weights.image != nil, "aligned"
	if m.tiled() && (q.Constant || p.leastRows == 0) {
		known = strconv.Itoa(int(aligned &^ leftInOctets))
	}
	defines := fmt.Sprintf("M0=%d N0=%d K0=%d DOWN=%d ACROSS=%d IMAGE=%d HALF_MATH=%d ALIGNED=%s JOIN=%d %s %s %s",
		m.M0, m.N0, m.K0, m.Down, m.Across, flag(image), flag(q.HalfMath && !m.onCores()), known, flag(p.family.joins),
		m.Left.defines("A"), m.Right.defines("B"), q.Window.defines())
	if m.onCores() {
		defines += fmt.Sprintf(" WEIGHT_SPACE=global COPIED=%d WIDE_A=%d WIDE_B=%d", flag(aligned&leftInOctets != 0),
			flag(q.Left != tensor.Float16), flag(q.Right != tensor.Float16))
		q.Right = tensor.Float16
	}
	s := spec{kernel: m.style(), defines: defines, tail: p.tail.spec(operands), packed: p.family.frugal}
	return s.role('A', q.Left).role('B', q.Right)
}

// spares returns the functions that the node may need when its shapes change.
func (p *product) spares(q problem, aligned access, operands []backend.Operand) []*function {
	if p.leastRows == 0 {
		return nil
	}
	spares := []*function{p.function(elementwiseSpec(p.tail, operands, true))}
	taken := math.MaxInt // the rows from which an earlier rule takes every problem
	for r := range p.family.rulesFor(q, p.form(q), &p.device.Info) {
		if q.Constant && (q.Columns < r.columns || q.depth() < r.depth) || max(r.rows, p.leastRows) >= taken {
			continue
		}
		if q.Constant && r.fill == 0 {
			taken = r.rows
		}
		if spares = append(spares, p.function(p.spec(q, r.method, aligned, operands))); r.Left.reshapes() {
			spares = append(spares, p.function(reshapeSpec(q.Left, q.Left)))
		} else if r.onCores() && !q.Constant {
			spares = append(spares, p.function(fragmentSpec(q.Right)),
				p.function(p.spec(q, r.method, aligned^leftInOctets, operands)))
		}
	}
	return spares
}

// sides returns the two operands as a method reads them.
func (p *product) sides(b emitter, j job, m method) (left, right backend.Operand, aligned access) {
	rank := len(j.left.Shape)
	if left = j.left; m.Left.reshapes() {
		left = p.reshaped(b, m.Left, 1, left)
	}
	switch {
	case p.weights != nil:
		right = p.weights.Operand
		if right.Shape[0] == 1 {
			right.View = ir.View{Shape: right.Shape[1:], Strides: right.Strides[1:]}
		}
		if p.weights.image != nil { // its batch is counted in rows
			right.Strides = []int{right.Shape[len(right.Shape)-2], 0, 0}[3-len(right.Shape):]
		}
		right.View = right.Broadcast(slices.Concat(left.Shape[:rank-2], right.Shape[len(right.Shape)-2:]))
	case m.Right.reshapes():
		right = p.reshaped(b, m.Right, j.window.taps(), j.right)
	default:
		right = transposed(j.right)
	}
	return left, right, leftInQuads*access(flag(inQuads(left.View))) |
		rightInQuads*access(flag(inQuads(right.View))) | leftInOctets*access(flag(inRuns(left.View, 8)))
}

// mostJoinedTiles is how many tiles of one launch can count their parts. Far fewer fill any device without splitting.
const mostJoinedTiles = 4096

// solve emits the steps of a method. The kernel applies the tail itself if it ends with whole sums and the tail's
// operands can be walked like the result, in quads. Otherwise the element-wise kernel does.
func (p *product) solve(b emitter, j job, q problem, m method) {
	batch := j.head[:len(j.left.Shape)-2]
	left, right, aligned := p.sides(b, j, m)
	var extras []backend.Operand
	if m.onCores() {
		extras, aligned = p.coreOperands(b, j, q, aligned)
	}
	splits, chunk := p.family.splits(q, m)
	out, fused := flattenAll(j.operands, len(batch), len(j.head)-1)
	tiles, joins := q.tiles(m), m.tiled() && p.family.joins
	fused = fused && (splits == 1 || joins && tiles <= mostJoinedTiles) && slices.Equal(j.head, j.operands[0].Shape) &&
		allInQuads(out) && !(m.tiled() && slices.ContainsFunc(out, func(o backend.Operand) bool { return !inQuads(o.View) }))
	parts := backend.Operand{View: ir.View{}.Broadcast(slices.Concat(batch, ir.Shape{q.Rows, q.Columns}))}
	if !fused {
		// The kernel still has the tail's parameters, and ignores them.
		out = each(j.operands, func(ir.View) ir.View { return parts.View })
		padded := slices.Concat(ir.Shape{splits}, batch, ir.Shape{q.Rows, roundUp(q.Columns, 4)})
		parts = b.Temporary(tensor.Float32, padded)
		parts.View = ir.View{Shape: parts.Shape[1:], Strides: parts.Strides[1:]}
	} else if splits > 1 {
		parts = b.Temporary(tensor.Float32, ir.Shape{tiles, splits, m.items(), m.M0 * m.N0}).With(parts.View)
	}
	m.Image = q.Constant && p.weights.image != nil
	s, spares, stride := p.spec(q, m, aligned, j.operands), p.spares(q, aligned, j.operands), parts.Shape.Len()
	slabs(coalesce(slices.Concat([]backend.Operand{parts, left, right}, out, extras), 2), func(slab []backend.Operand) {
		part := q
		part.Batch = slab[0].Shape[:2].Len()
		l := p.launch(s, part.items(m)*splits)
		if l.spares, l.exact = spares, m.tiled(); l.exact {
			l.group = m.items()
		} else if m.Group > 0 {
			l.group = m.Group
		}
		l.ints(q.Rows, q.Columns, q.Channels, q.depth(), slab[0].Shape[1], splits, chunk, int(aligned))
		l.strided(slab[1])
		if m.Image {
			l.arguments = append(l.arguments, argument{kind: imageArgument, image: p.weights.image})
		} else {
			l.operand(slab[2])
		}
		l.vector(slab[2].Strides...)
		l.operand(slab[0])
		l.vector(append(slab[0].Strides[:3:3], stride)...)
		if q.Window.exists() {
			q.Window.pass(l)
		}
		p.tail.pass(l, slab[3:], fused)
		if joins {
			kind := [...]argumentKind{bufferArgument, arrivalsArgument}[flag(fused && splits > 1)]
			l.arguments = append(l.arguments, argument{kind: kind})
		}
		for _, o := range slab[3+len(out):] {
			l.strided(o)
		}
		b.Emit(m.String(), l)
	})
	if !fused {
		head, _ := parts.Slice(len(batch)+1, 0, q.Columns, 1).Reshape(j.head)
		p.elementwise(b, "gemm_finish", p.tail, j.operands, &sums{parts.With(head), splits, stride})
	}
}
