package lowering

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

const (
	// A row of a packed sequence's table holds an element's size, its rank, and its dimensions padded with zeros.
	rowLength = 2 + ir.MaxRank
	// maxUnrolled is the longest sequence whose elements become values of their own.
	maxUnrolled = 1024
)

// A sequence is a list of tensors of one type. No primitive knows of it: it is a way to get each element, which where
// possible is just to remember it. Only to cross into a nested graph, or to change at a place that is not known at
// load, is it packed into two tensors.
type sequence struct {
	elementInfo ir.Info // what is true of every element
	empty       bool    // it is known to have none
	length      *ir.Value
	at          func(position *ir.Value) *ir.Value // for a scalar from 0 up to the length

	elements, table *ir.Value // if it is packed: all the elements in one vector, and a row for each
}

func sequences() family {
	return family{"Sequences", map[string]operator{
		"SequenceEmpty": op(sequenceEmpty, 0, "dtype"),
		"SequenceConstruct": op(func(n *node) { n.outSequence(n.sequenceOf(n.in(0).Type, n.allInputs()...)) },
			anyNumber, ""),
		"SequenceLength":     op(func(n *node) { n.out(n.sequence(0).length) }, 1, ""),
		"SequenceAt":         op(sequenceAt, 2, ""),
		"SequenceInsert":     op(sequenceInsert, 3, ""),
		"SequenceErase":      op(sequenceErase, 2, ""),
		"SequenceMap":        op(sequenceMap, anyNumber, "body"),
		"SplitToSequence":    op(splitToSequence, 2, "axis keepdims"),
		"ConcatFromSequence": op(concatFromSequence, 1, "axis new_axis"),
	}}
}

func (n *node) sequence(i int) *sequence {
	if s := n.value(i).sequence; s != nil {
		return s
	}
	n.failf("input %d is not a sequence", i)
	return n.sequenceOf(tensor.Float32)
}

func (n *node) outSequence(s *sequence) { n.outputs = append(n.outputs, value{sequence: s}) }

// constantInt returns the contents of an integer with one element.
func constantInt(v *ir.Value) (int, bool) {
	if list, ok := v.KnownInts(); ok && len(list) == 1 {
		return clampToInt32(list[0]), true
	}
	return 0, false
}

// elementInfoWith returns what is true of every element once x is among them.
func (b *builder) elementInfoWith(s *sequence, x *ir.Value) ir.Info {
	if s.empty {
		return x.Like()
	}
	if x.Type != s.elementInfo.Type {
		b.failf("cannot put %v in a sequence of %v", x.Type, s.elementInfo.Type)
	}
	return ir.Union(s.elementInfo, x.Info)
}

// sequenceOf returns the sequence of the given elements.
func (b *builder) sequenceOf(typ tensor.Type, items ...*ir.Value) *sequence {
	s := &sequence{elementInfo: ir.Info{Type: typ, Unranked: true}, empty: true, length: intScalar(len(items))}
	for _, x := range items {
		s.elementInfo = b.elementInfoWith(s, x)
		s.empty = false
	}
	s.at = func(position *ir.Value) *ir.Value {
		if i, ok := constantInt(position); ok && i >= 0 && i < len(items) {
			return items[i]
		}
		return b.packItems(s.elementInfo, items).at(position)
	}
	return s
}

// unroll returns the elements of a short sequence whose length is known.
func (b *builder) unroll(s *sequence) (items []*ir.Value, ok bool) {
	length, ok := constantInt(s.length)
	if !ok || length > maxUnrolled {
		return nil, false
	}
	for i := 0; i < length && b.charge(1); i++ {
		items = append(items, s.at(intScalar(i)))
	}
	return items, true
}

func (b *builder) packedSequence(each ir.Info, elements, table *ir.Value) *sequence {
	s := &sequence{elementInfo: each, length: b.toScalar(b.dim(table, 0)), elements: elements, table: table}
	s.at = func(position *ir.Value) *ir.Value {
		row := b.Add(ops.Gather{}, table, position)
		start := b.elementOffset(s, position)
		shape := []*ir.Value{ints()}
		if each.Unranked {
			shape[0] = b.slice(row, 0, ints(2), b.add(b.gatherInts(row, 1), intScalar(2)))
		}
		for axis, d := range each.Shape {
			if d == ir.Unknown {
				shape = append(shape, b.gatherInts(row, 2+axis))
			} else {
				shape = append(shape, ints(d))
			}
		}
		return b.reshape(b.slice(elements, 0, start, b.add(start, b.gatherInts(row, 0))), shape...)
	}
	return s
}

// elementOffset returns where an element of a packed sequence starts.
func (b *builder) elementOffset(s *sequence, position *ir.Value) *ir.Value {
	return b.Add(ops.Reduce{Kind: ops.ReduceSum}, b.sliceAt(b.slice(s.table, 0, ints(0), position), 1, 0))
}

// tableRow returns the entry of x in a table.
func (b *builder) tableRow(x *ir.Value) *ir.Value {
	padded := b.joinInts(b.product(b.shape(x)), b.rank(x), b.shape(x), ints(make([]int, ir.MaxRank)...))
	return b.reshapeTo(b.slice(padded, 0, ints(0), ints(rowLength)), 1, rowLength)
}

func (b *builder) packItems(each ir.Info, items []*ir.Value) *sequence {
	elements := []*ir.Value{ir.Const(ir.Zeros(each.Type, 0))}
	rows := []*ir.Value{ir.Const(ir.Zeros(tensor.Int64, 0, rowLength))}
	for _, x := range items {
		elements, rows = append(elements, b.flatten(x)), append(rows, b.tableRow(x))
	}
	return b.packedSequence(each, b.concat(0, elements...), b.concat(0, rows...))
}

func (b *builder) pack(s *sequence) *sequence {
	if s.table != nil {
		return s
	}
	if items, ok := b.unroll(s); ok {
		return b.packItems(s.elementInfo, items)
	}
	out := b.loop(s.length, nil, []value{{sequence: b.sequenceOf(s.elementInfo.Type)}}, func(t *iteration) {
		t.carried[0].sequence = b.insert(t.carried[0].sequence, s.at(t.number), nil)
	})
	if out == nil {
		return b.packItems(s.elementInfo, nil)
	}
	return out[0].sequence
}

// checkedPosition wraps a negative position, and fails unless it is then below the length plus extra. Where that is not
// known at load, a gather from a range checks it in the run.
func (b *builder) checkedPosition(s *sequence, position *ir.Value, extra int) *ir.Value {
	position = b.wrapNegative(b.toScalar(position), s.length)
	limit := b.add(s.length, intScalar(extra))
	at, fixed := constantInt(position)
	if end, bounded := constantInt(limit); fixed && bounded && at >= 0 && at < end {
		return position
	}
	return b.Add(ops.Gather{}, b.arange(limit), b.where(b.less(position, intScalar(0)), limit, position))
}

// splice puts items in the place of some number of elements. Without a position it appends.
func (b *builder) splice(s *sequence, position *ir.Value, removed int, items ...*ir.Value) *sequence {
	at, fixed := constantInt(s.length)
	if position != nil {
		position = b.checkedPosition(s, position, 1-removed)
		at, fixed = constantInt(position)
	}

	if fixed {
		if old, ok := b.unroll(s); ok && b.Err == nil {
			return b.sequenceOf(s.elementInfo.Type, slices.Replace(old, at, at+removed, items...)...)
		}
	}

	each := s.elementInfo
	for _, x := range items {
		each = b.elementInfoWith(s, x)
	}
	if s.empty && s.elementInfo.Type != each.Type {
		s = b.sequenceOf(each.Type)
	}

	s = b.pack(s)
	added := b.packItems(each, items)
	if position == nil {
		return b.packedSequence(each, b.concat(0, s.elements, added.elements), b.concat(0, s.table, added.table))
	}

	replace := func(x, from, to, with *ir.Value) *ir.Value {
		return b.concat(0, b.slice(x, 0, ints(0), from), with, b.slice(x, 0, to, ir.Ints(toEnd)))
	}
	end := b.add(position, intScalar(removed))
	elements := replace(s.elements, b.elementOffset(s, position), b.elementOffset(s, end), added.elements)
	table := replace(s.table, position, end, added.table)
	return b.packedSequence(each, elements, table)
}

func (b *builder) insert(s *sequence, x, position *ir.Value) *sequence {
	return b.splice(s, position, 0, x)
}

func sequenceEmpty(n *node) { n.outSequence(n.sequenceOf(n.elementType("dtype", tensor.Float32))) }

func sequenceInsert(n *node) { n.outSequence(n.insert(n.sequence(0), n.in(1), n.optional(2))) }

func sequenceErase(n *node) {
	n.outSequence(n.splice(n.sequence(0), cmp.Or(n.optional(1), intScalar(-1)), 1))
}

func sequenceAt(n *node) {
	s := n.sequence(0)
	n.out(s.at(n.checkedPosition(s, n.in(1), 0)))
}

func sequenceMap(n *node) {
	results := slices.Repeat([]value{{sequence: n.sequenceOf(tensor.Float32)}}, len(n.file.Outputs))
	length := n.sequence(0).length
	for _, v := range n.inputs[min(1, len(n.inputs)):] {
		if v.sequence != nil {
			n.require(v.sequence.length, ir.Matches, length, "the sequences have lengths of %d and %d", length, v.sequence.length)
		}
	}

	n.outputs = n.loop(length, nil, results, func(t *iteration) {
		arguments := slices.Clone(n.inputs)
		for i, v := range arguments {
			if v.sequence != nil {
				arguments[i] = value{tensor: v.sequence.at(n.checkedPosition(v.sequence, t.number, 0))}
			}
		}
		out := n.tensors(n.subgraph("body", len(results), arguments...))
		for i, x := range out[:min(len(out), len(results))] {
			t.carried[i].sequence = n.insert(t.carried[i].sequence, x, nil)
		}
	})
}

func splitToSequence(n *node) {
	n.outputs = n.switchOnRank(n.Cast(cmp.Or(n.optional(1), intScalar(1)), tensor.Int64),
		func(lengths *ir.Value) []value {
			return []value{{sequence: n.splitLazily(lengths)}}
		})
}

// splitLazily cuts nothing until an element is asked for, so that the number of them need not be known.
func (n *node) splitLazily(lengths *ir.Value) *sequence {
	x := n.in(0)
	axis := n.integer("axis", 0)
	drop := n.optional(1) == nil && n.integer("keepdims", 1) == 0
	switch lengths.Rank() {
	case 0:
		n.require(lengths, ir.AtLeast, ints(1), "the split is %d, expected a number above 0 or a list", lengths)
	case 1:
		lower.RequireSplit(&n.Builder, x, axis, lengths)
	default:
		n.failf("the split must be a number above 0 or a list")
	}

	s := &sequence{length: n.ceilDiv(n.toScalar(n.dim(x, axis)), lengths)}
	start := func(position *ir.Value) *ir.Value { return n.mul(position, lengths) }
	if lengths.Rank() > 0 {
		starts := n.Add(ops.Cumulative{}, n.joinInts(ints(0), lengths), intScalar(0))
		s.length = n.toScalar(n.dim(lengths, 0))
		start = func(position *ir.Value) *ir.Value { return n.Add(ops.Gather{}, starts, position) }
	}

	s.at = func(position *ir.Value) *ir.Value {
		piece := n.slice(x, axis, start(position), start(n.add(position, intScalar(1))))
		if drop {
			return n.squeeze(piece, axis)
		}
		return piece
	}
	s.elementInfo = s.at(&ir.Value{Info: ir.Info{Type: tensor.Int64}}).Like() // nothing uses these nodes, so they are pruned
	return s
}

// requireOneShape asserts that the elements of a packed sequence, which has some, all have the same shape.
func (b *builder) requireOneShape(s *sequence) {
	b.require(s.length, ir.AtLeast, ints(1), "the sequence is empty")
	if s.elementInfo.Len() == ir.Unknown {
		least := b.reduce(ops.ReduceMin, s.table, ints(0))
		greatest := b.reduce(ops.ReduceMax, s.table, ints(0))
		b.require(least, ir.Matches, greatest, "cannot stack elements that differ in shape")
	}
}

func concatFromSequence(n *node) {
	s := n.sequence(0)
	axis := n.integer("axis", 0)
	stack := n.flag("new_axis")
	items, ok := n.unroll(s)
	switch {
	case ok && len(items) == 0:
		n.failf("the sequence is empty")
	case ok:
		for i := 0; i < len(items) && stack; i++ {
			items[i] = n.unsqueeze(items[i], axis)
		}
		n.out(n.concat(axis, items...))
	case stack:
		packed := n.pack(s)
		n.requireOneShape(packed)
		first := s.at(n.checkedPosition(s, intScalar(0), 0))
		stacked := n.reshape(packed.elements, s.length, n.shape(first))
		n.out(n.moveFirstAxis(stacked, axis))
	default:
		others := n.sub(s.length, intScalar(1))
		first := s.at(n.checkedPosition(s, intScalar(0), 0))
		joined := n.loop(others, nil, values(first), func(t *iteration) {
			t.carried[0].tensor = n.concat(axis, t.carried[0].tensor, s.at(n.add(t.number, intScalar(1))))
		})
		n.out(firstTensor(joined))
	}
}
