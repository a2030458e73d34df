package ir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/tensor"
)

// A Relation is what a ShapeCheck asserts of two lists of integers, got and want.
type Relation uint8

// The relations. For the last two, want is one number, to which each element of got is compared.
const (
	Matches      Relation = iota // the lists are equal, except where want holds Unknown, which admits anything
	BroadcastsTo                 // got broadcasts to want, and does not enlarge it
	MultipleOf
	AtLeast
)

// ShapeCheck asserts a relation between its first two inputs, which are sizes such as shapes and dimensions. It serves
// an operator whose formula would accept operands that the operator does not.
//
// When the relation is decided at load, the check is an error or leaves no node. Otherwise the node stays in its graph
// although nothing reads its output, and the planner evaluates it once for each set of shapes. It is thus off the path
// of the data: it blocks no fusion and adds no step.
type ShapeCheck struct {
	Relation Relation
	// Message is a format for the inputs after the first two. The verb %v gives a list in brackets, and %d without.
	Message string
}

// maxCheckInputs allows a message six values.
const maxCheckInputs = 8

var checkShapeInputs = Iota(maxCheckInputs)

// ShapeInputs implements HasShapeInputs.
func (ShapeCheck) ShapeInputs() []int { return checkShapeInputs }

// Infer implements Op. The output is a constant once the relation is known to hold.
func (c ShapeCheck) Infer(in []Info) ([]Info, error) {
	notSizes := func(v Info) bool { return !IsIndex(v.Type) }
	if len(in) < 2 || len(in) > maxCheckInputs || slices.ContainsFunc(in, notSizes) {
		return nil, fmt.Errorf("got %v, expected 2 to %d lists of int32 or int64", in, maxCheckInputs)
	}

	switch c.decide(in[0], in[1]) {
	case violated:
		details := make([]any, len(in)-2)
		for i, v := range in[2:] {
			details[i] = sizeList(v)
		}
		return nil, fmt.Errorf(c.Message, details...)
	case undecided:
		return OneOutput(tensor.Bool, nil)
	}
	return []Info{InfoOf(tensor.Of([]bool{true}))}, nil
}

type verdict uint8

const (
	satisfied verdict = iota
	undecided
	violated
)

func (c ShapeCheck) decide(gotInfo, wantInfo Info) verdict {
	got, gotHasLength := gotInfo.Ints()
	want, wantHasLength := wantInfo.Ints()
	if !gotHasLength || !wantHasLength {
		return undecided
	}

	switch {
	case c.Relation == Matches && len(got) == len(want):
	case c.Relation == BroadcastsTo && len(got) <= len(want):
		want = want[len(want)-len(got):]
	case c.Relation >= MultipleOf && len(want) == 1:
		want = slices.Repeat(want, len(got))
	default:
		return violated
	}

	result := satisfied
	for i, g := range got {
		w := want[i]
		switch {
		case c.Relation.admitsAll(g, w):
		case g == UnknownInt && gotInfo.Const == nil, w == UnknownInt && wantInfo.Const == nil:
			result = undecided
		case !c.Relation.holds(g, w):
			return violated
		}
	}
	return result
}

// admitsAll reports whether one of the two numbers satisfies the relation whatever the other is.
func (r Relation) admitsAll(got, want int64) bool {
	return r == Matches && want == Unknown || r == BroadcastsTo && got == 1 || r == MultipleOf && want == 1
}

func (r Relation) holds(got, want int64) bool {
	switch {
	case r == AtLeast:
		return got >= want
	case r == MultipleOf && want != 0:
		return got%want == 0
	}
	return got == want
}

// A sizeList formats what is known of a list of sizes.
type sizeList Info

func (l sizeList) Format(out fmt.State, verb rune) {
	const longest = 2 * MaxRank // a file may hold a list of any length

	sizes, hasLength := Info(l).Ints()
	var words []string
	for _, size := range sizes[:min(len(sizes), longest)] {
		if size == UnknownInt {
			words = append(words, "?")
		} else {
			words = append(words, strconv.FormatInt(size, 10))
		}
	}
	if !hasLength || len(sizes) > longest {
		words = append(words, "...")
	}

	text := strings.Join(words, " ")
	if verb != 'd' {
		text = "[" + text + "]"
	}
	fmt.Fprint(out, text)
}
