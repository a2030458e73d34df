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
	// maxListed is the longest list of values that an operator copies, to change or to join it at load.
	maxListed = 1024
	// maxUnrolled is the most pieces of a split that become slices of their own. Those stay on the device, but each is a node,
	// and on the CPU they save under a microsecond.
	maxUnrolled = 8
)

// A sequence is a list of tensors of one type. Where its elements are known at load, it only remembers them or how to cut
// them, and no primitive knows of it. It also has a stored form, which is for whatever only a run can tell, and is pruned if
// nothing needs it. That is made with the sequence, so that it is never made again in a loop that reads it.
type sequence struct {
	elementInfo ir.Info // what is true of every element
	empty       bool    // it is known to have none
	length      *ir.Value
	stored      *ir.Value

	items []*ir.Value // the elements, if they are values of the graph
	cut   *cut        // if they are the pieces of a value
}

// A cut has the operands of a SplitToSequence.
type cut struct {
	ops.SplitToSequence
	x, lengths *ir.Value
	starts     *ir.Value // of each piece and of the end, if the lengths are listed
}

func sequences() family {
	return family{"Sequences", map[string]operator{
		"SequenceEmpty": op(sequenceEmpty, 0, "dtype"),
		"SequenceConstruct": op(func(n *node) { n.outSequence(n.sequenceOf(n.in(0).Type, n.allInputs()...)) },
			anyNumber, ""),
		"SequenceLength":     op(func(n *node) { n.out(n.sequence(0).length) }, 1, ""),
		"SequenceAt":         op(func(n *node) { n.out(n.elementAt(n.sequence(0), n.in(1))) }, 2, ""),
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

// admit widens what is known of the elements so that it is true of x too.
func (b *builder) admit(s *sequence, x *ir.Value) {
	switch {
	case s.empty:
		s.elementInfo, s.empty = x.Like(), false
	case x.Type != s.elementInfo.Type:
		b.failf("cannot put %v in a sequence of %v", x.Type, s.elementInfo.Type)
	case x.Unranked || !slices.Equal(x.Shape, s.elementInfo.Shape):
		s.elementInfo = ir.Union(s.elementInfo, x.Info)
	}
}

// sequenceOf returns the sequence of the given elements.
func (b *builder) sequenceOf(typ tensor.Type, items ...*ir.Value) *sequence {
	return b.listedSequence(typ, items, b.Add(ops.SequenceConstruct{}, items...))
}

func (b *builder) listedSequence(typ tensor.Type, items []*ir.Value, stored *ir.Value) *sequence {
	s := &sequence{
		elementInfo: ir.Info{Type: typ, Unranked: true}, empty: true, length: intScalar(len(items)), stored: stored, items: items,
	}
	for _, x := range items {
		b.admit(s, x)
	}
	return s
}

// storedSequence returns a sequence that has no other form.
func (b *builder) storedSequence(each ir.Info, stored *ir.Value) *sequence {
	return &sequence{elementInfo: each, length: b.Add(ops.SequenceLength{}, stored), stored: stored}
}

// unroll returns a list of the elements of a short sequence, if they are known at load.
func (b *builder) unroll(s *sequence) (items []*ir.Value, ok bool) {
	const itemsPerStep = 16 // copying a list is cheap beside making a node
	length, isKnown := constantInt(s.length)
	switch {
	case !isKnown:
		return nil, false
	case s.cut == nil:
		if len(s.items) != length || length > maxListed {
			return nil, false
		}
		return slices.Clone(s.items), b.charge(length / itemsPerStep)
	case length > maxUnrolled:
		return nil, false
	}
	for i := range length {
		items = append(items, b.piece(s.cut, intScalar(i)))
	}
	return items, b.Err == nil
}

// knownPosition counts a position from 0, if it is known at load to be in range. Any other is checked when the model runs.
func knownPosition(s *sequence, position *ir.Value, inserts bool) (int, bool) {
	length, hasLength := constantInt(s.length)
	if position == nil {
		return length, hasLength
	}
	given, isConstant := constantInt(position)
	at, err := ops.SequencePosition(int64(given), length, inserts)
	return at, hasLength && isConstant && err == nil
}

func (b *builder) elementAt(s *sequence, position *ir.Value) *ir.Value {
	at, isKnown := knownPosition(s, position, false)
	_, isConstant := constantInt(position)
	switch {
	case isKnown && at < len(s.items):
		return s.items[at]
	case s.cut == nil:
	case isKnown:
		return b.piece(s.cut, intScalar(at))
	case isConstant && s.length.Const == nil:
		given := b.Cast(b.toScalar(position), tensor.Int64)
		first := b.wrapNegative(given, s.length)
		const message = "position %d is outside a sequence of %d"
		b.require(b.Map(ir.Min, first, b.sub(b.sub(s.length, intScalar(1)), first)), ir.AtLeast, ints(0), message, given, s.length)
		return b.piece(s.cut, first)
	case s.cut.pieceLength() == 1: // a slice would need a plan for each position
		index := b.toScalar(position)
		if !s.cut.DropAxis {
			index = b.unsqueeze(index, 0)
		}
		return b.Add(ops.Gather{Axis: s.cut.Axis}, s.cut.x, index)
	}
	return b.Add(ops.SequenceAt{Element: s.elementInfo}, s.stored, position)
}

// resized returns a sequence whose stored form has some more elements than that of s.
func (b *builder) resized(s *sequence, stored *ir.Value, more int) *sequence {
	changed := b.storedSequence(s.elementInfo, stored)
	changed.empty = s.empty
	if length, ok := constantInt(s.length); ok && length+more >= 0 {
		changed.length = b.add(s.length, intScalar(more))
	}
	return changed
}

// insert appends if the position is nil.
func (b *builder) insert(s *sequence, x, position *ir.Value) *sequence {
	stored := b.Add(ops.SequenceInsert{}, s.stored, x, position)
	if at, ok := knownPosition(s, position, true); ok {
		if items, ok := b.unroll(s); ok {
			return b.listedSequence(x.Type, slices.Insert(items, at, x), stored)
		}
	}
	longer := b.resized(s, stored, 1)
	b.admit(longer, x)
	return longer
}

func sequenceEmpty(n *node) { n.outSequence(n.sequenceOf(n.elementType("dtype", tensor.Float32))) }

func sequenceInsert(n *node) { n.outSequence(n.insert(n.sequence(0), n.in(1), n.optional(2))) }

func sequenceErase(n *node) {
	s, position := n.sequence(0), cmp.Or(n.optional(1), intScalar(-1))
	stored := n.Add(ops.SequenceErase{}, s.stored, position)
	if at, ok := knownPosition(s, position, false); ok {
		if items, ok := n.unroll(s); ok {
			n.outSequence(n.listedSequence(s.elementInfo.Type, slices.Delete(items, at, at+1), stored))
			return
		}
	}
	n.outSequence(n.resized(s, stored, -1))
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
				arguments[i] = value{tensor: n.elementAt(v.sequence, t.number)}
			}
		}
		out := n.tensors(n.subgraph("body", len(results), arguments...))
		for i, x := range out[:min(len(out), len(results))] {
			t.carried[i].sequence = n.insert(t.carried[i].sequence, x, nil)
		}
	})
	for _, v := range n.outputs {
		v.sequence.length = length
	}
}

func splitToSequence(n *node) {
	n.outputs = n.switchOnRank(n.Cast(cmp.Or(n.optional(1), intScalar(1)), tensor.Int64),
		func(lengths *ir.Value) []value {
			return []value{{sequence: n.splitLazily(lengths)}}
		})
}

// splitLazily cuts nothing until an element is asked for, so that the number of them need not be known.
func (n *node) splitLazily(lengths *ir.Value) *sequence {
	c := &cut{x: n.in(0), lengths: lengths}
	c.Axis = n.integer("axis", 0)
	c.DropAxis = n.optional(1) == nil && n.integer("keepdims", 1) == 0
	s := &sequence{cut: c, stored: n.Add(c.SplitToSequence, c.x, lengths)}

	switch lengths.Rank() {
	case 0:
		n.require(lengths, ir.AtLeast, ints(1), "the split is %d, expected a number above 0 or a list", lengths)
		s.length = n.ceilDiv(n.toScalar(n.dim(c.x, c.Axis)), lengths)
	case 1:
		lower.RequireSplit(&n.Builder, c.x, c.Axis, lengths)
		c.starts = n.Add(ops.Cumulative{}, n.joinInts(ints(0), lengths), intScalar(0))
		s.length = n.toScalar(n.dim(lengths, 0))
	default:
		n.failf("the split must be a number above 0 or a list")
		s.length = intScalar(0)
	}

	var err error
	s.elementInfo, err = ir.WithDim(c.x.Info, c.Axis, c.pieceLength())
	n.Fail(err)
	if c.DropAxis { // nothing uses this node, so that it is pruned
		s.elementInfo = n.squeeze(&ir.Value{Info: s.elementInfo}, c.Axis).Like()
	}
	return s
}

// pieceLength returns the length that all pieces are known to have, or ir.Unknown.
func (c *cut) pieceLength() int {
	lengths, ok := c.lengths.KnownInts()
	if !ok || len(lengths) == 0 || slices.Min(lengths) != slices.Max(lengths) || lengths[0] < 1 {
		return ir.Unknown
	}
	whole := c.x.Dim(c.Axis)
	if lengths[0] == 1 || whole > 0 && int64(whole)%lengths[0] == 0 {
		return int(lengths[0])
	}
	return ir.Unknown
}

// piece returns a slice for a position that is from 0 up to the number of pieces.
func (b *builder) piece(c *cut, position *ir.Value) *ir.Value {
	start := func(position *ir.Value) *ir.Value {
		if c.starts != nil {
			return b.Add(ops.Gather{}, c.starts, position)
		}
		return b.mul(position, c.lengths)
	}
	piece := b.slice(c.x, c.Axis, start(position), start(b.add(position, intScalar(1))))
	if c.DropAxis {
		return b.squeeze(piece, c.Axis)
	}
	return piece
}

func concatFromSequence(n *node) {
	s := n.sequence(0)
	join := ops.ConcatFromSequence{Axis: n.integer("axis", 0), NewAxis: n.flag("new_axis"), Element: s.elementInfo, Length: ir.Unknown}
	items, ok := n.unroll(s)
	switch {
	case ok && len(items) == 0:
		n.Fail(ops.ErrEmptySequence)
	case ok:
		n.charge(len(items))
		for i := 0; i < len(items) && join.NewAxis; i++ {
			items[i] = n.unsqueeze(items[i], join.Axis)
		}
		n.out(n.concat(join.Axis, items...))
	default:
		if length, ok := constantInt(s.length); ok && length > 0 {
			join.Length = length
		}
		n.out(n.Add(join, s.stored))
	}
}
