package main

// #include "exports.h"
import "C"

import (
	"context"
	"errors"
	"sync"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/plan"
)

// A carry has the names of the ports that a stream carries.
type carry struct{ inputs, outputs map[string]bool }

// A stream may outlast its model, whose memory in C it never uses.
type stream struct {
	*anylane.Stream
	model   *model
	carried carry
	turn    sync.Mutex
}

//export anylane_new_stream
func anylane_new_stream(
	handle C.anylane_handle, list *C.const_carry, count C.size_t, out *C.anylane_handle, message **C.char,
) C.anylane_status {
	return guard(message, func() error {
		if out == nil {
			return badArgument("stream is NULL")
		}
		*out = 0
		pairs, err := borrow("carry", list, count)
		if err != nil {
			return err
		}
		return with(handle, "model", func(m *model) error {
			s, err := newStream(m, pairs)
			if err == nil {
				*out = newHandle(s)
			}
			return err
		})
	})
}

func newStream(m *model, pairs []C.anylane_carry) (*stream, error) {
	inputByOutput := map[string]string{}
	carried := carry{inputs: map[string]bool{}, outputs: map[string]bool{}}
	for _, pair := range pairs {
		if pair.output == nil || pair.input == nil {
			return nil, badArgument("a name in carry is NULL")
		}
		output, input := textOf(pair.output), textOf(pair.input)
		if carried.outputs[output] {
			return nil, badArgument("output %q is carried twice", output)
		}
		inputByOutput[output] = input
		carried.outputs[output], carried.inputs[input] = true, true
	}

	made, err := m.NewStream(inputByOutput)
	if err != nil {
		return nil, failure{err, C.ANYLANE_BAD_ARGUMENT}
	}
	return &stream{Stream: made, model: m, carried: carried}, nil
}

// withStream waits for the stream's turn.
func withStream(handle C.anylane_handle, message **C.char, use func(*stream) error) C.anylane_status {
	return guard(message, func() error {
		return with(handle, "stream", func(s *stream) error {
			s.turn.Lock()
			defer s.turn.Unlock()
			return use(s)
		})
	})
}

//export anylane_run_stream
func anylane_run_stream(
	handle C.anylane_handle, inputs *C.const_tensor, inputCount C.size_t, outputs *C.anylane_tensor, outputCount C.size_t,
	message **C.char,
) C.anylane_status {
	return withStream(handle, message, func(s *stream) error {
		return s.model.run(plan.RunnerOf(s.Stream), s.carried, tensors{inputs, inputCount}, tensors{outputs, outputCount})
	})
}

//export anylane_carried
func anylane_carried(handle C.anylane_handle, input *C.const_char, out *C.anylane_tensor, message **C.char) C.anylane_status {
	return withStream(handle, message, func(s *stream) error {
		if input == nil || out == nil {
			return badArgument("input or result is NULL")
		}
		name := textOf(input)
		r, err := newResult(name, out)
		if err != nil {
			return err
		}
		r.Tensor, err = s.Carried(context.Background(), name)
		switch {
		case errors.Is(err, plan.ErrNotCarried):
			return failure{err, C.ANYLANE_BAD_ARGUMENT}
		case err != nil:
			return err
		}
		return deliver(r)
	})
}

//export anylane_reset_stream
func anylane_reset_stream(handle C.anylane_handle, message **C.char) C.anylane_status {
	return withStream(handle, message, func(s *stream) error { return s.Reset() })
}
