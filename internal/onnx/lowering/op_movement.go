package lowering

import (
	"cmp"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func movements() family {
	return family{"Data movement", map[string]operator{
		"Identity":  op(identity, 1, "").movingNarrow(),
		"Reshape":   op(reshape, 2, "shape allowzero").movingNarrow(),
		"Flatten":   op(func(n *node) { n.primitive(ops.Flatten{Axis: n.integer("axis", 1)}) }, 1, "axis").movingNarrow(),
		"Squeeze":   op(withAxes(ops.Squeeze{}), 2, "axes").movingNarrow(),
		"Unsqueeze": op(withAxes(ops.Unsqueeze{}), 2, "axes").movingNarrow(),
		"Transpose": op(transpose, 1, "perm").movingNarrow().takingFloat4(0),
		"Expand":    direct(ops.Expand{}, 2),
		"Concat": op(func(n *node) { n.out(n.concat(n.integer("axis", 1), n.allInputs()...)) },
			anyNumber, "axis"),
		"Slice":         op(slice, 5, "starts ends axes"),
		"Split":         op(split, 2, "axis split num_outputs"),
		"Pad":           op(pad, 4, "mode pads value").movingNarrow().takingNarrow(0, 2),
		"Tile":          op(tile, 2, "").needsRanks(1),
		"DepthToSpace":  op(depthToSpace, 1, "blocksize mode"),
		"SpaceToDepth":  op(spaceToDepth, 1, "blocksize mode"),
		"CenterCropPad": op(centreCropPad, 2, "axes"),
		"Trilu":         op(trilu, 2, "upper"),
	}}
}

// anyInput returns input i, which may be a sequence or an optional.
func (n *node) anyInput(i int) value {
	if n.value(i) == (value{}) {
		return value{tensor: n.in(i)}
	}
	return n.value(i)
}

func identity(n *node) { n.outputs = append(n.outputs, n.anyInput(0)) }

func transpose(n *node) {
	if w := n.transposeFloat4(); w != nil {
		n.outputs = []value{{float4: w}}
		return
	}
	n.primitive(ops.Transpose{Perm: n.integers("perm")})
}

func reshape(n *node) {
	n.out(n.Add(ops.Reshape{AllowZero: n.flag("allowzero")}, n.in(0), n.attributeOrInput(1, "shape")))
}

func withAxes(op ir.Op) func(*node) {
	return func(n *node) {
		axes := n.attributeOrInput(1, "axes")
		if axes != nil && axes.Rank() == 0 {
			axes = n.joinInts(axes)
		}
		n.out(n.Add(op, n.in(0), axes))
	}
}

func slice(n *node) {
	starts := n.attributeOrInput(1, "starts")
	ends := n.attributeOrInput(2, "ends")
	axes := n.attributeOrInput(3, "axes")
	n.out(n.Add(ops.Slice{}, n.in(0), starts, ends, axes, n.optional(4)))
}

// chunks cuts x along an axis into count parts of one length, but for a shorter last one.
func (b *builder) chunks(x *ir.Value, axis int, length *ir.Value, count int) (parts []*ir.Value) {
	for i := 0; i < count && b.Err == nil; i++ {
		parts = append(parts, b.slice(x, axis, b.mul(length, ints(i)), b.mul(length, ints(i+1))))
	}
	return parts
}

// ceilDiv divides dimensions, rounding up.
func (b *builder) ceilDiv(x, y *ir.Value) *ir.Value {
	return b.div(b.add(x, b.sub(y, intScalar(1))), y)
}

func split(n *node) {
	x := n.in(0)
	axis := n.integer("axis", 0)
	count := len(n.file.Outputs)
	if lengths := n.attributeOrInput(1, "split"); lengths != nil && lengths.Len() != 0 {
		n.out(lower.Split(&n.Builder, x, axis, lengths, count)...)
		return
	}

	if given := n.integer("num_outputs", count); given != count {
		n.failf("num_outputs is %d, but the node has %d", given, count)
	}
	whole := n.dim(x, axis)
	length := n.ceilDiv(whole, intScalar(count))
	if n.has("num_outputs") { // only then may the last part be shorter
		n.require(whole, ir.AtLeast, n.mul(length, ints(count-1)), "cannot split axis %d of %v into %d parts of %d",
			ints(axis), n.shape(x), ints(count), length)
	} else {
		n.require(whole, ir.MultipleOf, ints(count), "cannot split axis %d of %v into %d equal parts",
			ints(axis), n.shape(x), ints(count))
	}
	n.out(n.chunks(x, axis, length, count)...)
}

func pad(n *node) {
	x, fill := n.requiredNumbers(0), n.numbers(2)
	if n.has("value") {
		fill = scalarLike(x, n.float("value", 0))
	} else if fill != nil && fill.Len() == 0 {
		fill = nil
	}
	border := choice(n, "mode", "constant", map[string]ops.Border{
		"constant": ops.BorderConstant, "edge": ops.BorderReplicate, "reflect": ops.BorderReflect,
		"wrap": ops.BorderWrap,
	})
	n.out(n.Add(ops.Pad{Border: border}, x, n.attributeOrInput(1, "pads"), fill, n.optional(3)))
}

func tile(n *node) { n.out(lower.Tile(&n.Builder, n.in(0), n.in(1))) }

// blockPatterns returns what DepthToSpace and SpaceToDepth share: the two patterns for lower.Rearrange, and the sizes.
func (n *node) blockPatterns() (depthPattern, spacePattern string, sizes map[rune]int) {
	size := n.positive("blocksize", 0)
	return choice(n, "mode", "DCR", map[string]string{"DCR": "n ijc h w", "CRD": "n cij h w"}), "n c hi wj",
		map[rune]int{'i': size, 'j': size}
}

func depthToSpace(n *node) {
	depthPattern, spacePattern, sizes := n.blockPatterns()
	if n.Err == nil {
		n.out(lower.Rearrange(&n.Builder, n.withRank(n.in(0), 4), depthPattern, spacePattern, sizes))
	}
}

func spaceToDepth(n *node) {
	depthPattern, spacePattern, sizes := n.blockPatterns()
	if n.Err == nil {
		n.out(lower.Rearrange(&n.Builder, n.withRank(n.in(0), 4), spacePattern, depthPattern, sizes))
	}
}

// centreCropPad halves towards zero, which puts an odd pixel at the end whether it is added or cut.
func centreCropPad(n *node) {
	x := n.in(0)
	axes := n.attributeOrInput(2, "axes")
	if axes == nil {
		axes = n.axesFrom(x, 0)
	}
	n.requireLength("the shape", n.in(1), n.shape(axes))
	growth := n.sub(n.joinInts(n.in(1)), n.Add(ops.Gather{}, n.shape(x), axes))
	before := n.div(growth, intScalar(2))
	n.out(n.Add(ops.Pad{}, x, n.joinInts(before, n.sub(growth, before)), nil, axes))
}

func trilu(n *node) {
	x := n.in(0)
	k, isUpper := n.toScalar(n.Cast(cmp.Or(n.optional(1), intScalar(0)), tensor.Int64)), n.integer("upper", 1) != 0
	isKept := n.byDiagonal(x, func(distances *ir.Value) *ir.Value {
		if isUpper {
			return n.Map(ir.LessEqual, k, distances)
		}
		return n.Map(ir.LessEqual, distances, k)
	})
	n.out(n.where(isKept, x, scalarLike(x, 0)))
}
