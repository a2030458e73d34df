package gpu

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A Tensor is an input or an output of [Run]: either in Buffer, on the device, or in Host.
type Tensor struct {
	// Buffer holds the elements from its first byte, dense and in row-major order, and may be larger than they need. It
	// belongs to the context of [UseContext], and the program closes it. That of an output is [opencl.ReadWrite], since
	// later layers may read it.
	Buffer *opencl.Buffer
	// Type and Shape describe the elements in Buffer. Run sets those of an output, and the next run into it overwrites
	// the elements of that Shape.
	Type  tensor.Type
	Shape []int

	// Host is for a tensor without a Buffer, and is used as by [anylane.Model.RunInto].
	Host *tensor.Tensor

	dims [ir.MaxRank]int // holds the Shape of an output, so that a run neither allocates nor writes to the caller's slice
}

// Tensors are the inputs or the outputs of [Run], by name.
type Tensors map[string]*Tensor

// Run is [anylane.Model.RunInto] for tensors that may be in the program's own buffers. Kernels use those in place, so
// an output can become the input of another model, or the argument of a kernel, with no copy. An output that out does not
// have is added to it, on the host.
//
// Run has queues of its own, and returns once the outputs are complete. The program's commands that use the buffers must
// have ended before the call, as after [opencl.Queue.Finish], and none of the buffers may be mapped.
//
// An output's buffer must be large enough, and may share no memory with another tensor of the run. After an error the
// contents of out are unspecified.
func Run(ctx context.Context, model *anylane.Model, in, out Tensors) error {
	runner := plan.RunnerOf(model)
	switch {
	case runner == nil:
		return errors.New("the model is nil, or does not come from Load or Compile")
	case out == nil:
		return errors.New("the map for the outputs is nil")
	}

	r := requests.Get().(*request)
	defer r.recycle()
	if err := r.addInputs(in); err != nil {
		return err
	}
	if err := r.addOutputs(out); err != nil {
		return err
	}

	if err := runner.Run(ctx, r.Request); err != nil {
		return err
	}
	r.storeOutputs(out)
	return nil
}

// A request is the tensors of a run, sorted into those on the host and those on the device.
type request struct{ plan.Request }

// requests keeps the maps, so that a warm run allocates nothing.
var requests = sync.Pool{New: func() any {
	return &request{plan.Request{
		In: plan.Tensors{}, Out: plan.Tensors{}, DeviceIn: plan.DeviceTensors{}, DeviceOut: plan.DeviceTensors{},
	}}
}}

func (r *request) recycle() {
	clear(r.In)
	clear(r.Out)
	clear(r.DeviceIn)
	clear(r.DeviceOut)
	requests.Put(r)
}

func (r *request) addInputs(in Tensors) error {
	for name, t := range in {
		switch {
		case t == nil || t.Buffer == nil && t.Host == nil:
			return &anylane.InputError{Name: name, Got: "nothing", Want: "a tensor with a Buffer or a Host"}
		case t.Buffer == nil:
			r.In[name] = t.Host
		case t.Host == nil:
			r.DeviceIn[name] = plan.DeviceTensor{Buffer: t.Buffer, Type: t.Type, Shape: t.Shape}
		default:
			return &anylane.InputError{Name: name, Got: "both a Buffer and a Host", Want: "one of them"}
		}
	}
	return nil
}

func (r *request) addOutputs(out Tensors) error {
	for name, t := range out {
		switch {
		case t == nil || t.Buffer == nil && t.Host == nil: // the run makes it
		case t.Buffer == nil:
			r.Out[name] = t.Host
		case t.Host == nil:
			r.DeviceOut[name] = plan.DeviceTensor{Buffer: t.Buffer, Shape: t.dims[:0]}
		default:
			return fmt.Errorf("output %q has both a Buffer and a Host, expected one of them", name)
		}
	}
	return nil
}

func (r *request) storeOutputs(out Tensors) {
	for name, result := range r.DeviceOut {
		out[name].Type, out[name].Shape = result.Type, result.Shape
	}
	for name, host := range r.Out {
		switch t := out[name]; {
		case t != nil && t.Host == nil:
			t.Host = host
		case t == nil || t.Host != host: // the old one, if any, holds another output
			out[name] = &Tensor{Host: host}
		}
	}
}
