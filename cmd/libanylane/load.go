package main

// #include "exports.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A source loads one model with any options.
type source func(...anylane.Option) (*anylane.Model, error)

//export anylane_load
func anylane_load(path *C.const_char, options *C.const_options, out *C.anylane_handle, message **C.char) C.anylane_status {
	return guard(message, func() error {
		return load(options, out, func(options ...anylane.Option) (*anylane.Model, error) {
			if path == nil {
				return nil, badArgument("path is NULL")
			}
			return anylane.Load(C.GoString(path), options...)
		})
	})
}

//export anylane_load_memory
func anylane_load_memory(
	data *C.const_void, size C.size_t, options *C.const_options, out *C.anylane_handle, message **C.char,
) C.anylane_status {
	return guard(message, func() error {
		return load(options, out, func(options ...anylane.Option) (*anylane.Model, error) {
			bytes, err := borrow("data", (*byte)(unsafe.Pointer(data)), size)
			if err != nil {
				return nil, err
			}
			return anylane.LoadBytes(bytes, options...)
		})
	})
}

// settings are anylane_options, checked.
type settings struct {
	device    string
	cache     gpu.Option
	precision anylane.PrecisionMode
	threads   int
}

func settingsOf(options *C.const_options) (settings, error) {
	s := settings{device: "auto"}
	switch {
	case options == nil:
		return s, nil
	case options.precision < C.ANYLANE_F32 || options.precision > C.ANYLANE_F16:
		return s, badArgument("the precision is %d, expected F32, MIXED or F16", options.precision)
	case options.threads < 0:
		return s, badArgument("%d threads, expected 0 or more", options.threads)
	}
	if options.device != nil {
		s.device = C.GoString(options.device)
	}
	if options.cache != nil {
		s.cache = gpu.Cache(C.GoString(options.cache))
	}
	s.precision = anylane.PrecisionMode(options.precision)
	s.threads = int(options.threads)
	return s, nil
}

func load(options *C.const_options, out *C.anylane_handle, from source) error {
	if out == nil {
		return badArgument("model is NULL")
	}
	*out = 0
	s, err := settingsOf(options)
	if err != nil {
		return err
	}
	loaded, reason, err := s.choose(from)
	if err != nil {
		return err
	}
	m, err := newModel(loaded, reason)
	if err != nil {
		return errors.Join(err, loaded.Close())
	}
	*out = newHandle(m)
	return nil
}

// choose loads the model where the settings say. If that is the CPU for want of a GPU, it gives the reason.
func (s settings) choose(from source) (_ *anylane.Model, reason string, err error) {
	if s.device != "auto" {
		loaded, err := s.on(s.device, from)
		return loaded, "", err
	}
	loaded, err := s.on("gpu", from)
	if err == nil {
		return loaded, "", nil
	}
	reason = err.Error()
	if errors.Is(err, opencl.ErrNoDevice) {
		missing, _ := errors.AsType[*opencl.NotFoundError](err)
		reason = fmt.Sprintf("%s. %s", missing.Reason, missing.Remedy)
	}
	loaded, err = s.on("cpu", from)
	return loaded, reason, err
}

// on loads the model on the named device.
func (s settings) on(name string, from source) (*anylane.Model, error) {
	device, err := gpu.OpenNamed(name, s.cache)
	if err != nil {
		return nil, failure{err, C.ANYLANE_NO_DEVICE}
	}
	defer device.Close()
	loaded, err := from(anylane.On(device), anylane.Precision(s.bestPrecision(device)), anylane.Threads(s.threads))
	_, fromDriver := errors.AsType[*opencl.Error](err)
	if statusOf(err) == C.ANYLANE_FAILED && !fromDriver {
		err = failure{err, C.ANYLANE_BAD_MODEL}
	}
	return loaded, err
}

// bestPrecision falls back from F16 to Mixed where the device lacks it, so that one app can ask for F16 on every phone.
func (s settings) bestPrecision(device *gpu.Device) anylane.PrecisionMode {
	if s.precision != anylane.F16 {
		return s.precision
	}
	nothing := graph.New()
	nothing.Output("y", nothing.Input("x", tensor.Float32))
	if anylane.Validate(nothing, anylane.On(device), anylane.Precision(anylane.F16)) != nil {
		return anylane.Mixed
	}
	return s.precision
}
