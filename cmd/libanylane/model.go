package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// A model is a loaded one with its description, which is in C's memory.
type model struct {
	*anylane.Model
	inputs, outputs []anylane.Port
	description     C.anylane_description
	owned           []unsafe.Pointer // what the description points to, which Close frees
}

func newModel(loaded *anylane.Model, reason string) (*model, error) {
	m := &model{Model: loaded, inputs: loaded.Inputs(), outputs: loaded.Outputs()}
	for _, port := range slices.Concat(m.inputs, m.outputs) {
		if err := checkRank(port.Name, port.Shape); err != nil {
			return nil, err
		}
	}
	m.description = C.anylane_description{
		device: m.text(loaded.Device()), reason: m.text(reason),
		inputs: m.ports(m.inputs), input_count: C.size_t(len(m.inputs)),
		outputs: m.ports(m.outputs), output_count: C.size_t(len(m.outputs)),
	}
	return m, nil
}

func (m *model) text(text string) *C.char {
	made := newText(text)
	m.owned = append(m.owned, unsafe.Pointer(made))
	return made
}

func (m *model) ports(list []anylane.Port) *C.anylane_port {
	made := allocate[C.anylane_port](len(list))
	m.owned = append(m.owned, unsafe.Pointer(unsafe.SliceData(made)))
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
	for _, memory := range m.owned {
		C.free(memory)
	}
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
			*out = m.description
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
			if inputCount != m.description.input_count || outputCount != m.description.output_count {
				return badArgument("got %d inputs and %d outputs, expected %d and %d",
					inputCount, outputCount, len(m.inputs), len(m.outputs))
			}
			in, inErr := borrow("inputs", inputs, inputCount)
			out, outErr := borrow("outputs", outputs, outputCount)
			if err := cmp.Or(inErr, outErr); err != nil {
				return err
			}
			return m.run(in, out)
		})
	})
}

func (m *model) run(inputs, outputs []C.anylane_tensor) (err error) {
	in, out := anylane.Tensors{}, anylane.Tensors{}
	for i, port := range m.inputs {
		if in[port.Name], err = borrowInput(&inputs[i]); err != nil {
			return badArgument("input %q: %w", port.Name, err)
		}
	}
	results := make([]result, len(outputs))
	for i, port := range m.outputs {
		if results[i], err = newResult(port.Name, &outputs[i]); err != nil {
			return err
		}
		if out[port.Name] == nil { // a file may list one output twice
			out[port.Name] = results[i].Tensor
		}
		results[i].Tensor = out[port.Name]
	}
	if err := m.RunInto(context.Background(), in, out); err != nil {
		return err
	}
	return deliver(results...)
}
