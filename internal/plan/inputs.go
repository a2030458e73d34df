package plan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An InputError says that a run was given the wrong inputs.
type InputError struct {
	Name string // of the input
	Got  string
	Want string
}

func (e *InputError) Error() string {
	return fmt.Sprintf("input %q: got %s, expected %s", e.Name, e.Got, e.Want)
}

// GotInitialiser is the Got of an InputError for an input that the model's file has given a value.
const GotInitialiser = "a value for an initialiser, which is a constant and cannot be overridden"

// bindInputs checks the inputs and hands them to the frame. The stream supplies any carried input that the caller
// leaves out.
func (s *session) bindInputs(in Tensors, stream *Stream) error {
	// A name that the model lacks is reported first, since it may be why an input is missing.
	var first error
	known := 0
	for i := range s.Inputs {
		t, isGiven := in[s.Inputs[i].Name]
		if isGiven {
			known++
		}
		if first == nil {
			first = s.bindInput(i, t, isGiven, stream)
		}
	}
	if known < len(in) {
		return s.unknownInputError(maps.Keys(in))
	}
	return first
}

func (s *session) bindInput(i int, t *tensor.Tensor, isGiven bool, stream *Stream) error {
	port := &s.Inputs[i]
	var source *stageTensor
	if isGiven {
		if err := t.Err(); err != nil {
			return &InputError{port.Name, fmt.Sprintf("a faulty tensor (%v)", err), DescribePort(*port)}
		}
		source = &s.in[i]
		source.host = t
	} else {
		source = cmp.Or(s.borrowedTensor(i), stream.input(i))
	}
	if source == nil && stream != nil && stream.lost != nil {
		return stream.lost
	}
	if source == nil {
		return &InputError{port.Name, "nothing", DescribePort(*port)}
	}

	typ, shape := source.typeAndShape()
	if typ != port.Type || !shapeMatches(shape, port) {
		return &InputError{port.Name, fmt.Sprintf("%v%v", typ, shape), DescribePort(*port)}
	}
	if err := s.limits.CheckRank(shape); err != nil {
		return fmt.Errorf("input %q: %w", port.Name, err)
	}
	s.frame.in[i] = source
	return nil
}

// unknownInputError returns the error for the first name, alphabetically, that is not an input of the model.
func (s *session) unknownInputError(given iter.Seq[string]) error {
	var names, unknown []string
	for _, port := range s.Inputs {
		names = append(names, port.Name)
	}
	for name := range given {
		if !slices.Contains(names, name) {
			unknown = append(unknown, name)
		}
	}

	name := slices.Min(unknown)
	got := "a name that the model does not have"
	if slices.Contains(s.Initialised, name) {
		got = GotInitialiser
	}
	return &InputError{name, got, fmt.Sprintf("one of %q", names)}
}

func shapeMatches(shape []int, port *ir.Port) bool {
	if port.Unranked {
		return len(shape) <= ir.MaxRank
	}
	return slices.EqualFunc(shape, port.Shape, func(d, want int) bool { return d == want || want == ir.Unknown })
}

// DescribePort gives the type and shape of a port, with names for the dimensions that vary.
func DescribePort(port ir.Port) string {
	if port.Unranked {
		return fmt.Sprintf("%v of any shape", port.Type)
	}
	dims := make([]string, len(port.Shape))
	for i, d := range port.Shape {
		switch {
		case d != ir.Unknown:
			dims[i] = fmt.Sprint(d)
		case i < len(port.DimNames) && port.DimNames[i] != "":
			quoted := fmt.Sprintf("%q", port.DimNames[i])
			dims[i] = quoted[1 : len(quoted)-1]
		default:
			dims[i] = "?"
		}
	}
	return fmt.Sprintf("%v[%s]", port.Type, strings.Join(dims, " "))
}
