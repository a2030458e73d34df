package lowering

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A valueType is what is known of a value that enters or leaves a nested graph, where it must travel as values of package ir.
type valueType struct {
	info               ir.Info // of the tensor, or of each element; zero for a value that is left out
	sequence, optional bool
	empty              bool // a sequence that has no elements, whose info therefore says nothing of shapes
}

func typesOf(list []value) []valueType {
	types := make([]valueType, len(list))
	for i, v := range list {
		if v.sequence != nil {
			types[i] = valueType{info: v.sequence.elementInfo, sequence: true, empty: v.sequence.empty}
		} else if v.tensor != nil {
			types[i].info = v.tensor.Like()
		}
		types[i].optional = v.present != nil
	}
	return types
}

func (f valueType) same(g valueType) bool {
	sameShape := f.info.Rank() == g.info.Rank() && slices.Equal(f.info.Shape, g.info.Shape)
	return f.info.Type == g.info.Type && sameShape && f.optional == g.optional && f.empty == g.empty
}

// withoutShapes forgets the shapes.
func withoutShapes(types []valueType) []valueType {
	types = slices.Clone(types)
	for i := range types {
		types[i].info.Shape, types[i].info.Unranked = nil, true
	}
	return types
}

// unionTypes returns the types that fit values of both.
func (b *builder) unionTypes(some, others []valueType) []valueType {
	if len(some) != len(others) {
		b.failf("the branches or turns give %d and %d values", len(some), len(others))
		return nil
	}

	merged := slices.Clone(some)
	for i, f := range some {
		switch g := others[i]; {
		case f.sequence != g.sequence:
			b.failf("value %d is a sequence in only one branch or turn", i)
		case g.empty:
		case f.empty:
			merged[i] = g
		case f.info.Type != g.info.Type:
			b.failf("value %d is %v in one branch or turn and %v in another", i, f.info.Type, g.info.Type)
		default:
			merged[i].info = ir.Union(f.info, g.info)
		}
		merged[i].optional = f.optional || others[i].optional
	}
	return merged
}

// flattenedInfos describes the tensors that carry values of these types: a bool for an optional, and then the tensor
// or the stored sequence.
func flattenedInfos(types []valueType) (infos []ir.Info) {
	for _, f := range types {
		if f.optional {
			infos = append(infos, ir.Info{Type: tensor.Bool})
		}
		if f.sequence {
			infos = append(infos, ir.SequenceInfo())
		} else if !f.info.Absent() {
			infos = append(infos, f.info)
		}
	}
	return infos
}

// flattenValues turns values into the tensors that flattenedInfos describes.
func (b *builder) flattenValues(types []valueType, list []value) (tensors []*ir.Value) {
	for i := 0; i < len(types) && b.Err == nil; i++ {
		f, v := types[i], list[i]
		if f.optional {
			tensors = append(tensors, v.hasElement())
		}
		if f.sequence {
			tensors = append(tensors, v.sequence.stored)
		} else if !f.info.Absent() {
			tensors = append(tensors, v.tensor)
		}
	}
	return tensors
}

// unflattenValues undoes flattenValues.
func (b *builder) unflattenValues(types []valueType, tensors []*ir.Value) []value {
	if b.Err != nil {
		return nil
	}
	list := make([]value, len(types))
	for i, f := range types {
		if f.optional {
			list[i].present, tensors = tensors[0], tensors[1:]
		}
		if f.sequence {
			list[i].sequence = b.storedSequence(f.info, tensors[0])
			tensors = tensors[1:]
			list[i].sequence.empty = f.empty
		} else if !f.info.Absent() {
			list[i].tensor, tensors = tensors[0], tensors[1:]
		}
	}
	return list
}
