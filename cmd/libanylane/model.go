package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// A model is a loaded one with its description, which is in C's memory.
type model struct {
	*anylane.Model
	inputs, outputs         []anylane.Port
	inputPorts, outputPorts *C.anylane_port

	mutex sync.Mutex
	texts map[string]*C.char // what descriptions point to, which Close frees
}

func newModel(loaded *anylane.Model) (*model, error) {
	m := &model{Model: loaded, inputs: loaded.Inputs(), outputs: loaded.Outputs(), texts: map[string]*C.char{}}
	for _, port := range slices.Concat(m.inputs, m.outputs) {
		if err := checkRank(port.Name, port.Shape); err != nil {
			return nil, err
		}
	}
	m.inputPorts, m.outputPorts = m.ports(m.inputs), m.ports(m.outputs)
	return m, nil
}

func (m *model) text(text string) *C.char {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.texts[text] == nil {
		m.texts[text] = newText(text)
	}
	return m.texts[text]
}

func (m *model) ports(list []anylane.Port) *C.anylane_port {
	made := allocate[C.anylane_port](len(list))
	for i, port := range list {
		made[i].name = m.text(port.Name)
		made[i].scale, made[i].zero_point = C.float(port.Scale), C.int32_t(port.ZeroPoint)
		setShape(&made[i].tensor, port.Type, port.Shape)
		if port.AnyRank {
			made[i].tensor.rank = -1
		} else if size, err := tensor.Size(port.Type, port.Shape...); err == nil {
			made[i].tensor.size = C.size_t(size)
		}
	}
	return unsafe.SliceData(made)
}

func (m *model) Close() error {
	for _, text := range m.texts {
		C.free(unsafe.Pointer(text))
	}
	C.free(unsafe.Pointer(m.inputPorts))
	C.free(unsafe.Pointer(m.outputPorts))
	return m.Model.Close()
}

//export anylane_describe
func anylane_describe(handle C.anylane_handle, out *C.anylane_description, message **C.char) C.anylane_status {
	return guard(message, func() error {
		return with(handle, "model", func(m *model) error {
			if out == nil {
				return badArgument("description is NULL")
			}
			wipe(out)
			*out = C.anylane_description{
				device: m.text(m.Device()), reason: m.text(m.Reason()),
				inputs: m.inputPorts, input_count: C.size_t(len(m.inputs)),
				outputs: m.outputPorts, output_count: C.size_t(len(m.outputs)),
			}
			return nil
		})
	})
}

//export anylane_run
func anylane_run(
	handle C.anylane_handle, inputs *C.const_tensor, inputCount C.size_t, outputs *C.anylane_tensor, outputCount C.size_t,
	message **C.char,
) C.anylane_status {
	return guard(message, func() error {
		return with(handle, "model", func(m *model) error {
			return m.run(plan.RunnerOf(m.Model), carry{}, tensors{inputs, inputCount}, tensors{outputs, outputCount})
		})
	})
}

// tensors is an array of the caller's.
type tensors struct {
	first *C.anylane_tensor
	count C.size_t
}

// run runs the model, or one of its streams.
func (m *model) run(runner plan.Runner, carried carry, inputList, outputList tensors) (err error) {
	if inputList.count != C.size_t(len(m.inputs)) || outputList.count != C.size_t(len(m.outputs)) {
		return badArgument("got %d inputs and %d outputs, expected %d and %d",
			inputList.count, outputList.count, len(m.inputs), len(m.outputs))
	}
	inputs, inErr := borrow("inputs", inputList.first, inputList.count)
	outputs, outErr := borrow("outputs", outputList.first, outputList.count)
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}

	in := anylane.Tensors{}
	for i, port := range m.inputs {
		if carried.inputs[port.Name] && inputs[i]._type == 0 {
			continue
		}
		if in[port.Name], err = borrowInput(&inputs[i]); err != nil {
			return badArgument("input %q: %w", port.Name, err)
		}
	}

	out := anylane.Tensors{}
	var results []result
	for i, port := range m.outputs {
		if carried.outputs[port.Name] {
			continue
		}
		r, err := newResult(port.Name, &outputs[i])
		if err != nil {
			return err
		}
		if out[port.Name] == nil { // a file may list one output twice
			out[port.Name] = r.Tensor
		}
		r.Tensor = out[port.Name]
		results = append(results, r)
	}
	err = runner.Run(context.Background(), plan.Request{In: in, Out: out, Deliver: func() error { return deliver(results...) }})
	if errors.Is(err, plan.ErrNeedsStream) {
		return badArgument("%w, which is anylane_new_stream with nothing to carry in C, and newStream() in Java", err)
	}
	return err
}
