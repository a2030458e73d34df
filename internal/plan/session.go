package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Tensors are the inputs or the outputs of a run, by name.
type Tensors = map[string]*tensor.Tensor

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

// A session connects a caller's tensors to a frame, for one run at a time.
type session struct {
	*Model
	frame    *frame
	in, out  []slot // hold the caller's tensors during a run
	spare    []slot // stand in for outputs that share memory with another tensor of the run
	diverted []int  // the outputs that do so in this run

	use, spareUse demand
	reviewed      uint64 // the sweep as of which the demands are up to date
}

// manyPorts is how many outputs are compared with all the other ports between two looks at the context.
const manyPorts = 16

func (s *session) run(ctx context.Context, in, out Tensors, stream *Stream, profile *[]Timing) error {
	defer clear(s.in)
	defer clear(s.out)
	defer s.frame.forget()
	if err := s.takeInputs(in, stream); err != nil {
		return err
	}
	s.diverted = s.diverted[:0]
	s.frame.meter.begin()
	for i, port := range s.Outputs {
		if carried := stream.output(i); carried != nil {
			s.frame.out[i] = carried
			continue
		}
		if i%manyPorts == manyPorts-1 && ctx.Err() != nil {
			return ctx.Err()
		}
		t := out[port.Name]
		s.frame.out[i] = &s.out[i]
		if t == nil {
			t = new(tensor.Tensor)
			out[port.Name] = t
		} else if shares(t, s.in) || shares(t, s.out[:i]) {
			s.frame.out[i], s.diverted = &s.spare[i], append(s.diverted, i)
		}
		s.out[i].host = t
	}
	if err := s.frame.run(ctx, profile); err != nil {
		return err
	}
	spareBytes := 0.0
	for _, i := range s.diverted {
		spareBytes += float64(len(s.spare[i].host.Bytes()))
		if shares(s.out[i].host, s.out[:i]) {
			out[s.Outputs[i].Name] = ir.Allocated(s.spare[i].host.Clone())
		} else {
			s.out[i].set(s.spare[i].host)
		}
	}
	s.frame.meter.keep(&s.spareUse, spareBytes)
	stream.advance()
	return nil
}

// shares reports whether t has memory in common with the tensor in any slot, or could grow to have.
func shares(t *tensor.Tensor, slots []slot) bool {
	a := t.Bytes()
	start := uintptr(unsafe.Pointer(unsafe.SliceData(a)))
	for i := range slots {
		b := slots[i].host.Bytes()
		other := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
		if t == slots[i].host || start < other+uintptr(cap(b)) && other < start+uintptr(cap(a)) {
			return true
		}
	}
	return false
}

func (s *session) takeInputs(in Tensors, stream *Stream) error {
	given := 0
	for _, port := range s.Inputs {
		if _, ok := in[port.Name]; ok {
			given++
		}
	}
	if given < len(in) {
		return s.stranger(in)
	}
	for i := range s.Inputs {
		port := &s.Inputs[i]
		t, ok := in[port.Name]
		source := &s.in[i]
		if carried := stream.input(i); !ok && carried != nil {
			source = carried
		} else if !ok {
			return &InputError{port.Name, "nothing", DescribePort(*port)}
		} else if err := t.Err(); err != nil {
			return &InputError{port.Name, fmt.Sprintf("a faulty tensor (%v)", err), DescribePort(*port)}
		}
		s.in[i].host, s.frame.in[i] = t, source
		if typ, shape := source.describe(); typ != port.Type || !fits(shape, port) {
			return &InputError{port.Name, fmt.Sprintf("%v%v", typ, shape), DescribePort(*port)}
		} else if err := s.limits.CheckRank(shape); err != nil {
			return fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	return nil
}

// stranger returns the error for an input that the model does not have.
func (s *session) stranger(in Tensors) error {
	var names, unknown []string
	for _, port := range s.Inputs {
		names = append(names, port.Name)
	}
	for name := range in {
		if !slices.Contains(names, name) {
			unknown = append(unknown, name)
		}
	}

	name, got := slices.Min(unknown), "a name that the model does not have"
	if slices.Contains(s.Initialised, name) {
		got = GotInitialiser
	}
	return &InputError{name, got, fmt.Sprintf("one of %q", names)}
}

func fits(shape []int, port *ir.Port) bool {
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
