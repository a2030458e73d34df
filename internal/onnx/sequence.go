package onnx

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

const (
	// A row of a packed sequence's table holds an element's size, its rank, and its dimensions with room to spare.
	rowLength = 2 + ir.MaxRank
	// maxUnrolled is the longest sequence whose elements become values of their own.
	maxUnrolled = 1024
)

// A sequence is a list of tensors of one type. No primitive knows of it: it is a way to get each element, which where
// possible is just to remember it. Only to cross into a nested graph, or to change at a place that is not known at
// load, is it packed into two tensors.
type sequence struct {
	each   ir.Info // what is true of every element
	empty  bool    // it is known to have none
	length *ir.Value
	at     func(position *ir.Value) *ir.Value // for a scalar from 0 up to the length

	elements, table *ir.Value // if it is packed: all the elements in one vector, and a row for each
}

func sequences() family {
	return family{"Sequences", map[string]operator{
		"SequenceEmpty":      op(sequenceEmpty, 0, "dtype"),
		"SequenceConstruct":  op(func(n *node) { n.outSequence(n.listed(n.in(0).Type, n.all()...)) }, many, ""),
		"SequenceLength":     op(func(n *node) { n.out(n.sequence(0).length) }, 1, ""),
		"SequenceAt":         op(sequenceAt, 2, ""),
		"SequenceInsert":     op(sequenceInsert, 3, ""),
		"SequenceErase":      op(sequenceErase, 2, ""),
		"SequenceMap":        op(sequenceMap, many, "body"),
		"SplitToSequence":    op(splitToSequence, 2, "axis keepdims"),
		"ConcatFromSequence": op(concatFromSequence, 1, "axis new_axis"),
	}}
}

func (n *node) sequence(i int) *sequence {
	if s := n.value(i).sequence; s != nil {
		return s
	}
	n.failf("input %d is not a sequence", i)
	return n.listed(tensor.Float32)
}

func (n *node) outSequence(s *sequence) { n.outputs = append(n.outputs, value{sequence: s}) }

// known returns the contents of an integer with one element.
func known(v *ir.Value) (int, bool) {
	if list, ok := v.KnownInts(); ok && len(list) == 1 {
		return narrow(list[0]), true
	}
	return 0, false
}

// admit returns what is true of every element once x is among them.
func (b *builder) admit(s *sequence, x *ir.Value) ir.Info {
	if s.empty {
		return x.Like()
	}
	if x.Type != s.each.Type {
		b.failf("cannot put %v in a sequence of %v", x.Type, s.each.Type)
	}
	return ir.Union(s.each, x.Info)
}

// listed returns the sequence of the given elements.
func (b *builder) listed(typ tensor.Type, items ...*ir.Value) *sequence {
	s := &sequence{each: ir.Info{Type: typ, Unranked: true}, empty: true, length: index(len(items))}
	for _, x := range items {
		s.each, s.empty = b.admit(s, x), false
	}
	s.at = func(position *ir.Value) *ir.Value {
		if i, ok := known(position); ok && i >= 0 && i < len(items) {
			return items[i]
		}
		return b.packItems(s.each, items).at(position)
	}
	return s
}

// unroll returns the elements of a short sequence whose length is known.
func (b *builder) unroll(s *sequence) (items []*ir.Value, ok bool) {
	length, ok := known(s.length)
	if !ok || length > maxUnrolled {
		return nil, false
	}
	for i := 0; i < length && b.spend(1); i++ {
		items = append(items, s.at(index(i)))
	}
	return items, true
}

func (b *builder) packed(each ir.Info, elements, table *ir.Value) *sequence {
	s := &sequence{each: each, length: b.scalar(b.dim(table, 0)), elements: elements, table: table}
	s.at = func(position *ir.Value) *ir.Value {
		row, start := b.Add(ops.Gather{}, table, position), b.offset(s, position)
		shape := []*ir.Value{ints()}
		if each.Unranked {
			shape[0] = b.slice(row, 0, ints(2), b.add(b.pick(row, 1), index(2)))
		}
		for axis, d := range each.Shape {
			if shape = append(shape, ints(d)); d == ir.Unknown {
				shape[1+axis] = b.pick(row, 2+axis)
			}
		}
		return b.reshape(b.slice(elements, 0, start, b.add(start, b.pick(row, 0))), shape...)
	}
	return s
}

// offset returns where an element of a packed sequence starts.
func (b *builder) offset(s *sequence, position *ir.Value) *ir.Value {
	return b.Add(ops.Reduce{Kind: ops.ReduceSum}, b.at(b.slice(s.table, 0, ints(0), position), 1, 0))
}

// row returns the entry of x in a table.
func (b *builder) row(x *ir.Value) *ir.Value {
	padded := b.list(b.product(b.shape(x)), b.rank(x), b.shape(x), ints(make([]int, ir.MaxRank)...))
	return b.regroup(b.slice(padded, 0, ints(0), ints(rowLength)), 1, rowLength)
}

func (b *builder) packItems(each ir.Info, items []*ir.Value) *sequence {
	elements := []*ir.Value{ir.Const(ir.Zeros(each.Type, 0))}
	rows := []*ir.Value{ir.Const(ir.Zeros(tensor.Int64, 0, rowLength))}
	for _, x := range items {
		elements, rows = append(elements, b.flat(x)), append(rows, b.row(x))
	}
	return b.packed(each, b.concat(0, elements...), b.concat(0, rows...))
}

func (b *builder) pack(s *sequence) *sequence {
	if s.table != nil {
		return s
	}
	if items, ok := b.unroll(s); ok {
		return b.packItems(s.each, items)
	}
	out := b.loop(s.length, nil, []value{{sequence: b.listed(s.each.Type)}}, func(t *turn) {
		t.carried[0].sequence = b.insert(t.carried[0].sequence, s.at(t.number), nil)
	})
	if out == nil {
		return b.packItems(s.each, nil)
	}
	return out[0].sequence
}

// place counts a position from 0, and fails unless it is then below the length plus room.
func (b *builder) place(s *sequence, position *ir.Value, room int) *ir.Value {
	position, limit := b.wrapped(b.scalar(position), s.length), b.add(s.length, index(room))
	at, fixed := known(position)
	if end, bounded := known(limit); fixed && bounded && at >= 0 && at < end {
		return position
	}
	return b.Add(ops.Gather{}, b.count(limit), b.where(b.less(position, index(0)), limit, position))
}

// splice puts items in the place of some number of elements. Without a position it appends.
func (b *builder) splice(s *sequence, position *ir.Value, removed int, items ...*ir.Value) *sequence {
	at, fixed := known(s.length)
	if position != nil {
		position = b.place(s, position, 1-removed)
		at, fixed = known(position)
	}
	if fixed {
		if old, ok := b.unroll(s); ok && b.Err == nil {
			return b.listed(s.each.Type, slices.Replace(old, at, at+removed, items...)...)
		}
	}
	each := s.each
	for _, x := range items {
		each = b.admit(s, x)
	}
	if s.empty && s.each.Type != each.Type {
		s = b.listed(each.Type)
	}
	s = b.pack(s)
	added := b.packItems(each, items)
	if position == nil {
		return b.packed(each, b.concat(0, s.elements, added.elements), b.concat(0, s.table, added.table))
	}
	replace := func(x, from, to, with *ir.Value) *ir.Value {
		return b.concat(0, b.slice(x, 0, ints(0), from), with, b.slice(x, 0, to, ir.Ints(toEnd)))
	}
	end := b.add(position, index(removed))
	return b.packed(each, replace(s.elements, b.offset(s, position), b.offset(s, end), added.elements),
		replace(s.table, position, end, added.table))
}

func (b *builder) insert(s *sequence, x, position *ir.Value) *sequence {
	return b.splice(s, position, 0, x)
}

func sequenceEmpty(n *node) { n.outSequence(n.listed(n.elementType("dtype", tensor.Float32))) }

func sequenceInsert(n *node) { n.outSequence(n.insert(n.sequence(0), n.in(1), n.optional(2))) }

func sequenceErase(n *node) {
	n.outSequence(n.splice(n.sequence(0), cmp.Or(n.optional(1), index(-1)), 1))
}

func sequenceAt(n *node) {
	s := n.sequence(0)
	n.out(s.at(n.place(s, n.in(1), 0)))
}

func sequenceMap(n *node) {
	results := slices.Repeat([]value{{sequence: n.listed(tensor.Float32)}}, len(n.file.outputs))
	length := n.sequence(0).length
	for _, v := range n.inputs[min(1, len(n.inputs)):] {
		if v.sequence != nil {
			n.require(v.sequence.length, ir.Matches, length, "the sequences have lengths of %d and %d", length, v.sequence.length)
		}
	}
	n.outputs = n.loop(length, nil, results, func(t *turn) {
		arguments := slices.Clone(n.inputs)
		for i, v := range arguments {
			if v.sequence != nil {
				arguments[i] = value{tensor: v.sequence.at(n.place(v.sequence, t.number, 0))}
			}
		}
		out := n.tensors(n.subgraph("body", len(results), arguments...))
		for i, x := range out[:min(len(out), len(results))] {
			t.carried[i].sequence = n.insert(t.carried[i].sequence, x, nil)
		}
	})
}

func splitToSequence(n *node) {
	n.outputs = n.byRank(n.Cast(cmp.Or(n.optional(1), index(1)), tensor.Int64), func(lengths *ir.Value) []value {
		return []value{{sequence: n.splitLazily(lengths)}}
	})
}

// splitLazily cuts nothing until an element is asked for, so that the number of them need not be known.
func (n *node) splitLazily(lengths *ir.Value) *sequence {
	x, axis, drop := n.in(0), n.integer("axis", 0), n.optional(1) == nil && n.integer("keepdims", 1) == 0
	switch lengths.Rank() {
	case 0:
		n.require(lengths, ir.AtLeast, ints(1), "the split is %d, expected a number above 0 or a list", lengths)
	case 1:
		lower.RequireSplit(&n.Builder, x, axis, lengths)
	default:
		n.failf("the split must be a number above 0 or a list")
	}
	s := &sequence{length: n.ceilDiv(n.scalar(n.dim(x, axis)), lengths)}
	start := func(position *ir.Value) *ir.Value { return n.mul(position, lengths) }
	if lengths.Rank() > 0 {
		starts := n.Add(ops.Cumulative{}, n.list(ints(0), lengths), index(0))
		s.length = n.scalar(n.dim(lengths, 0))
		start = func(position *ir.Value) *ir.Value { return n.Add(ops.Gather{}, starts, position) }
	}
	s.at = func(position *ir.Value) *ir.Value {
		piece := n.slice(x, axis, start(position), start(n.add(position, index(1))))
		if drop {
			return n.squeeze(piece, axis)
		}
		return piece
	}
	s.each = s.at(&ir.Value{Info: ir.Info{Type: tensor.Int64}}).Like() // nothing uses these nodes, so they are pruned
	return s
}

// requireOneShape asserts that the elements of a packed sequence, which has some, all have the same shape.
func (b *builder) requireOneShape(s *sequence) {
	b.require(s.length, ir.AtLeast, ints(1), "the sequence is empty")
	if s.each.Len() == ir.Unknown {
		least, greatest := b.reduce(ops.ReduceMin, s.table, ints(0)), b.reduce(ops.ReduceMax, s.table, ints(0))
		b.require(least, ir.Matches, greatest, "cannot stack elements that differ in shape")
	}
}

func concatFromSequence(n *node) {
	s, axis, stack := n.sequence(0), n.integer("axis", 0), n.flag("new_axis")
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
		n.out(n.restack(n.reshape(packed.elements, s.length, n.shape(s.at(n.place(s, index(0), 0)))), axis))
	default:
		n.out(first(n.loop(n.sub(s.length, index(1)), nil, values(s.at(n.place(s, index(0), 0))), func(t *turn) {
			t.carried[0].tensor = n.concat(axis, t.carried[0].tensor, s.at(n.add(t.number, index(1))))
		})))
	}
}
