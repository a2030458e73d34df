package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A sequence is a list of tensors of one type, which may differ in shape. It is a value like any other, and so never
// changes. Only the ops of this file and control flow may take one. A position below zero counts from the end, and one that
// is out of range fails the run.

// A SequenceOp makes or reads a sequence. The planner runs it on the host, whatever the device.
type SequenceOp interface {
	ir.Op
	ir.DataDependent
	onSequences()
}

type sequenceOp struct{}

// DataDependent implements ir.DataDependent.
func (sequenceOp) DataDependent() {}

func (sequenceOp) onSequences() {}

var aSequence = ir.Required("the sequence", ir.OnlyType(ir.SequenceInfo().Type))

// oneSequence is the result of a rule that gives a sequence, unless it has found an error.
func oneSequence(err error) ([]ir.Info, error) {
	if err != nil {
		return nil, err
	}
	return []ir.Info{ir.SequenceInfo()}, nil
}

// checkPositioned checks inputs of which the last is a position.
func checkPositioned(in []ir.Info, want ...ir.InputSpec) error {
	in, err := ir.CheckInputs(in, want...)
	if err != nil {
		return err
	}
	return ir.ExpectOneElement("the position", in[len(in)-1])
}

// SequencePosition counts a position from 0. For an insertion it may be the length.
func SequencePosition(position int64, length int, inserts bool) (int, error) {
	if position < int64(-length) || position > int64(length) || position == int64(length) && !inserts {
		return 0, fmt.Errorf("position %d is outside a sequence of %d", position, length)
	}
	if position < 0 {
		position += int64(length)
	}
	return int(position), nil
}

// SequenceConstruct is the sequence of its inputs, of which it may have none.
type SequenceConstruct struct{ sequenceOp }

// Infer implements ir.Op.
func (SequenceConstruct) Infer(in []ir.Info) ([]ir.Info, error) {
	if slices.ContainsFunc(in, ir.Info.Absent) {
		return nil, errors.New("an input is missing")
	}
	return oneSequence(nil)
}

// SequenceInsert takes a sequence, a tensor, and the position before which that goes. Without a position it appends.
type SequenceInsert struct{ sequenceOp }

// Infer implements ir.Op.
func (SequenceInsert) Infer(in []ir.Info) ([]ir.Info, error) {
	return oneSequence(checkPositioned(in, aSequence, ir.Required("the element", ir.AnyType),
		ir.Optional("the position", ir.IndexTypes)))
}

// SequenceErase takes a sequence and a position, and leaves out the element there.
type SequenceErase struct{ sequenceOp }

// Infer implements ir.Op.
func (SequenceErase) Infer(in []ir.Info) ([]ir.Info, error) {
	return oneSequence(checkPositioned(in, aSequence, ir.Required("the position", ir.IndexTypes)))
}

// SequenceAt takes a sequence and a position, and gives the element there.
type SequenceAt struct {
	sequenceOp
	Element ir.Info // what is true of every element
}

// Infer implements ir.Op.
func (s SequenceAt) Infer(in []ir.Info) ([]ir.Info, error) {
	if err := checkPositioned(in, aSequence, ir.Required("the position", ir.IndexTypes)); err != nil {
		return nil, err
	}
	return []ir.Info{s.Element}, nil
}

// SequenceLength counts the elements of a sequence, as an int64 scalar.
type SequenceLength struct{ sequenceOp }

// Infer implements ir.Op.
func (SequenceLength) Infer(in []ir.Info) ([]ir.Info, error) {
	if _, err := ir.CheckInputs(in, aSequence); err != nil {
		return nil, err
	}
	return ir.OneOutput(tensor.Int64, nil)
}

// SplitToSequence cuts x along an axis. Its second input, of int64, lists the lengths of the pieces. If that is a scalar,
// it is the length of every piece but the last, which has the rest.
type SplitToSequence struct {
	sequenceOp
	Axis     int
	DropAxis bool // the pieces have a length of 1, and lose the axis
}

// Infer implements ir.Op.
func (SplitToSequence) Infer(in []ir.Info) ([]ir.Info, error) {
	_, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the split", ir.OnlyType(tensor.Int64)))
	return oneSequence(err)
}

// Pieces says how an axis is cut.
type Pieces struct {
	Axis, Count int
	whole       int
	each        int     // the length, unless they are listed
	listed      []int64 // or nil
}

// Length returns that of a piece.
func (p *Pieces) Length(i int) int {
	if p.listed != nil {
		return int(p.listed[i])
	}
	return min(p.each, p.whole-i*p.each)
}

// Pieces checks the lengths against the shape of x.
func (s SplitToSequence) Pieces(shape ir.Shape, split *tensor.Tensor) (Pieces, error) {
	axis, err := ir.NormaliseAxis(s.Axis, len(shape))
	if err != nil {
		return Pieces{}, err
	}
	whole, lengths := shape[axis], ir.Elements[int64](split)

	if len(split.Shape()) == 0 && lengths[0] > 0 {
		each := int(min(lengths[0], int64(max(whole, 1))))
		return Pieces{Axis: axis, Count: whole/each + min(whole%each, 1), whole: whole, each: each}, nil
	}
	rest := int64(whole)
	for _, length := range lengths {
		if length < 0 || length > rest {
			rest = -1
			break
		}
		rest -= length
	}
	if len(split.Shape()) != 1 || rest != 0 {
		const longest = 2 * ir.MaxRank // a model may give a list of any length
		return Pieces{}, fmt.Errorf("cannot split axis %d of %v into %v", s.Axis, shape, lengths[:min(len(lengths), longest)])
	}
	return Pieces{Axis: axis, Count: len(lengths), listed: lengths}, nil
}

// ErrEmptySequence is the error of a ConcatFromSequence that has nothing to join.
var ErrEmptySequence = errors.New("the sequence is empty")

// ConcatFromSequence joins the elements of a sequence along an axis.
type ConcatFromSequence struct {
	sequenceOp
	Axis    int
	NewAxis bool    // the elements are stacked: each first gets a dimension of 1 there
	Element ir.Info // what is true of every element
	Length  int     // of the sequence, or ir.Unknown
}

// Infer implements ir.Op.
func (c ConcatFromSequence) Infer(in []ir.Info) ([]ir.Info, error) {
	if _, err := ir.CheckInputs(in, aSequence); err != nil {
		return nil, err
	}
	if c.Element.Unranked {
		return unranked(c.Element.Type)
	}

	shape := slices.Clone(c.Element.Shape)
	rank := len(shape)
	if c.NewAxis {
		rank++
	}
	axis, err := ir.NormaliseAxis(c.Axis, rank)
	if err != nil {
		return nil, err
	}
	if c.NewAxis {
		shape = slices.Insert(shape, axis, 1)
	}

	// A sum that might overflow is left to the run.
	const safe = 1 << 30
	each := shape[axis]
	shape[axis] = ir.Unknown
	if each != ir.Unknown && c.Length != ir.Unknown && float64(each)*float64(c.Length) < safe {
		shape[axis] = each * c.Length
	}
	return ir.OneOutput(c.Element.Type, shape)
}
