package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// A Border says what lies beyond the edge of a value.
type Border uint8

// The borders, shown for a row abcd.
const (
	BorderConstant  Border = iota // kk|abcd|kk
	BorderReplicate               // aa|abcd|dd
	BorderReflect                 // cb|abcd|cb
	BorderWrap                    // cd|abcd|ab
)

// SourceIndex returns the index in a row of n elements that index i repeats, or -1 for the constant.
func (b Border) SourceIndex(i, n int) int {
	switch {
	case i >= 0 && i < n:
		return i
	case b == BorderConstant:
		return -1
	case b == BorderReplicate || n == 1:
		return min(max(i, 0), n-1)
	case b == BorderWrap:
		return (i%n + n) % n
	}
	period := 2 * (n - 1)
	i = (i%period + period) % period
	return min(i, period-i)
}

// Pad surrounds x with a border. Its other inputs are the amounts (the starts, then the ends), and optionally the
// constant and the axes. A negative amount crops, before anything is added.
type Pad struct {
	Border Border
}

// DataMovement implements ir.DataMovement.
func (Pad) DataMovement() {}

// ShapeInputs implements ir.HasShapeInputs.
func (Pad) ShapeInputs() []int { return []int{1, 3} }

// Amounts returns what is added before and after each axis, if the inputs are known well enough.
func (p Pad) Amounts(in []ir.Info) (before, after []int, known bool, err error) {
	rank := in[0].Rank()
	pads, ok := in[1].KnownInts()
	if in[0].Unranked || !ok {
		return nil, nil, false, nil
	}
	axes, known, err := listedAxes(ir.InputAt(in, 3), rank, rank)
	if !known || err != nil {
		return nil, nil, false, err
	}
	if len(pads) != 2*len(axes) {
		return nil, nil, false, fmt.Errorf("got %d amounts, expected %d", len(pads), 2*len(axes))
	}
	if slices.ContainsFunc(pads, func(n int64) bool { return n < -math.MaxInt32/4 || n > math.MaxInt32/4 }) {
		return nil, nil, false, fmt.Errorf("the amounts %v are too large", pads)
	}

	before, after = make([]int, rank), make([]int, rank)
	for i, axis := range axes {
		before[axis], after[axis] = int(pads[i]), int(pads[len(axes)+i])

		// A crop that is deeper than x goes on into the constant at the other end.
		d := in[0].Shape[axis]
		cropsPastEnd := d != ir.Unknown && d+min(before[axis], 0)+min(after[axis], 0) < 0
		rest := d + before[axis] + after[axis]
		if p.Border == BorderConstant && cropsPastEnd && rest >= 0 {
			before[axis], after[axis] = -d, rest
		}
	}
	return before, after, true, nil
}

// Infer implements ir.Op.
func (p Pad) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the amounts", ir.IndexTypes),
		ir.Optional("the constant", ir.SameType), ir.Optional("the axes", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	if err := ir.ExpectOneElement("the constant", in[2]); err != nil {
		return nil, err
	}
	x := in[0]
	before, after, known, err := p.Amounts(in)
	switch {
	case err != nil:
		return nil, err
	case x.Unranked:
		return unranked(x.Type)
	case !known:
		return ir.OneOutput(x.Type, ir.UnknownShape(x.Rank()))
	}

	shape := slices.Clone(x.Shape)
	for i, d := range x.Shape {
		if d == ir.Unknown {
			continue
		}
		shape[i] = d + before[i] + after[i]
		kept := d + min(before[i], 0) + min(after[i], 0)
		if kept < 0 || kept == 0 && shape[i] > 0 && p.Border != BorderConstant {
			return nil, fmt.Errorf("cannot pad axis %d of %v by %d and %d", i, x.Shape, before[i], after[i])
		}
	}
	return ir.OneOutput(x.Type, shape)
}
