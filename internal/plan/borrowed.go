package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A caller may give an input or an output in memory of its own on the device. Stages on the device use that as a resident
// port. Whatever needs the value on the host, such as a fallback or a shape input, gets a mirror that the session keeps.

// A DeviceTensor is a value at the start of one of the caller's buffers. A run sets the type and the shape of an output,
// and reuses the memory of that Shape.
type DeviceTensor struct {
	Buffer any // as backend.Borrowed takes it
	Type   tensor.Type
	Shape  []int
}

// DeviceTensors are inputs or outputs of a run, by name.
type DeviceTensors = map[string]DeviceTensor

var errCannotBorrow = errors.New("the model cannot use buffers; load it on a device from gpu.Open(gpu.UseContext(context))")

// A borrowedPort is the session's side of a DeviceTensor.
type borrowedPort struct {
	*ir.Port
	isOutput bool
	holder   backend.Borrowed
	value    stageTensor
	extent   backend.Extent
	isBound  bool // in this run
}

func (p *borrowedPort) String() string {
	if p.isOutput {
		return fmt.Sprintf("output %q", p.Name)
	}
	return fmt.Sprintf("input %q", p.Name)
}

func (p *borrowedPort) tooSmall(typ tensor.Type, shape []int, size int) error {
	return fmt.Errorf("%v: %v%v needs %d bytes, but the buffer has %d", p, typ, shape, size, p.value.capacity)
}

// borrowedTensor returns the tensor of a port that is borrowed in this run, or nil. Outputs are numbered after inputs.
func (s *session) borrowedTensor(port int) *stageTensor {
	if s.borrowed == nil || !s.borrowed[port].isBound {
		return nil
	}
	return &s.borrowed[port].value
}

// borrow checks the caller's buffers, and binds them until returnBorrowed.
func (s *session) borrow(r *Request) error {
	if s.borrower == nil {
		return errCannotBorrow
	}
	if s.borrowed == nil {
		s.makeBorrowedPorts()
	}

	inputs, err := bindAll(s.borrowed[:len(s.Inputs)], r.DeviceIn)
	if err != nil {
		return err
	}
	if inputs < len(r.DeviceIn) {
		return s.unknownInputError(maps.Keys(r.DeviceIn))
	}

	outputs, err := bindAll(s.borrowed[len(s.Inputs):], r.DeviceOut)
	if err == nil && outputs < len(r.DeviceOut) {
		return s.unknownOutputError(r.DeviceOut)
	}
	return err
}

func (s *session) makeBorrowedPorts() {
	ports := slices.Concat(s.Inputs, s.Outputs)
	s.borrowed = make([]borrowedPort, len(ports))
	for i := range ports {
		p := &s.borrowed[i]
		p.Port, p.isOutput, p.holder = &ports[i], i >= len(s.Inputs), s.borrower.NewBorrowed()
		p.value = stageTensor{keepOnDevice: true, borrowed: p, memory: p.holder}
	}
}

// bindAll binds the ports that are given, and returns how many they are.
func bindAll(ports []borrowedPort, given DeviceTensors) (count int, err error) {
	for i := range ports {
		t, ok := given[ports[i].Name]
		if !ok {
			continue
		}
		if err := ports[i].bind(t); err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

func (p *borrowedPort) bind(t DeviceTensor) (err error) {
	if p.extent, err = p.holder.Bind(t.Buffer, p.isOutput); err != nil {
		return fmt.Errorf("%v: %w", p, err)
	}
	p.isBound = true
	p.value.capacity = int(p.extent.End - p.extent.Start)
	p.value.resident = false
	if p.isOutput {
		return nil
	}

	size, err := tensor.Size(t.Type, t.Shape...)
	if err != nil {
		return &InputError{p.Name, fmt.Sprintf("a faulty tensor (%v)", err), DescribePort(*p.Port)}
	}
	if size > p.value.capacity {
		got := fmt.Sprintf("%v%v, which needs %d bytes, in a buffer of %d", t.Type, t.Shape, size, p.value.capacity)
		return &InputError{p.Name, got, DescribePort(*p.Port)}
	}
	return p.value.allocateOnDevice(nil, t.Type, t.Shape, size)
}

// unknownOutputError returns the error for the first name, alphabetically, that is not an output of the model.
func (s *session) unknownOutputError(given DeviceTensors) error {
	var names []string
	for _, port := range s.Outputs {
		names = append(names, port.Name)
	}
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(given)), func(name string) bool {
		return slices.Contains(names, name)
	})
	return fmt.Errorf("the model has no output %q, expected one of %q", unknown[0], names)
}

// checkBorrowedOverlaps refuses a buffer that shares memory with another port, unless both are buffers that are only
// read. OpenCL leaves any other such use undefined.
func (s *session) checkBorrowedOverlaps() error {
	for i := range s.borrowed {
		p := &s.borrowed[i]
		if !p.isBound {
			continue
		}
		for j := range s.borrowed {
			other := &s.borrowed[j]
			bothRead := other.isBound && !p.isOutput && !other.isOutput
			if j != i && !bothRead && p.extent.Overlaps(s.extentOf(j)) {
				return fmt.Errorf("%v and %v share memory; give each its own", p, other)
			}
		}
	}
	return nil
}

// extentOf returns the memory that the caller has given for a port, on the device or on the host.
func (s *session) extentOf(port int) backend.Extent {
	var host span
	switch {
	case s.borrowed[port].isBound:
		return s.borrowed[port].extent
	case port < len(s.in):
		host = spanOf(s.in[port].host, none)
		host.end = host.start + uintptr(len(s.in[port].host.Bytes())) // an input does not grow into its capacity
	default:
		host = spanOf(s.out[port-len(s.in)].host, none)
	}
	return backend.Extent{Start: host.start, End: host.end}
}

// finishBorrowedOutputs uploads the outputs that were made on the host, and gives each output its type and shape.
func (s *session) finishBorrowedOutputs(out DeviceTensors) error {
	for i := len(s.Inputs); i < len(s.borrowed); i++ {
		p := &s.borrowed[i]
		if !p.isBound {
			continue
		}

		typ, shape := p.value.typeAndShape()
		if size := p.value.size(); size > p.value.capacity {
			return p.tooSmall(typ, shape, size)
		}
		if !p.value.resident {
			if err := p.holder.Write(p.value.host.Bytes()); err != nil {
				return fmt.Errorf("%v: %w", p, err)
			}
		}

		t := out[p.Name]
		out[p.Name] = DeviceTensor{t.Buffer, typ, append(t.Shape[:0], shape...)}
	}
	return nil
}

// returnBorrowed lets go of the caller's buffers, and notes how much of the mirrors the run has needed.
func (s *session) returnBorrowed() {
	mirrorBytes := 0.0
	for i := range s.borrowed {
		p := &s.borrowed[i]
		if p.isBound && (p.value.mirrored || !p.value.resident) {
			mirrorBytes += float64(len(p.value.host.Bytes()))
		}
		_ = p.holder.Release() // which frees nothing
		p.isBound = false
	}
	s.frame.budget.track(&s.mirrorUse, mirrorBytes)
}
