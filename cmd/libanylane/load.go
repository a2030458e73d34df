package main

// #include "exports.h"
import "C"

import (
	"errors"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/selfcheck"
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
			return anylane.Load(textOf(path), options...)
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
	case options.precision < C.ANYLANE_F32 || options.precision > C.ANYLANE_BF16:
		return s, badArgument("the precision is %d, expected F32, MIXED, F16 or BF16", options.precision)
	case options.threads < 0:
		return s, badArgument("%d threads, expected 0 or more", options.threads)
	}
	if options.device != nil {
		s.device = textOf(options.device)
	}
	if options.cache != nil {
		s.cache = gpu.Cache(textOf(options.cache))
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
	loaded, err := s.load(from)
	if err != nil {
		return err
	}
	m, err := newModel(loaded)
	if err != nil {
		return errors.Join(err, loaded.Close())
	}
	*out = newHandle(m)
	return nil
}

func (s settings) load(from source) (*anylane.Model, error) {
	device, err := s.open()
	if err != nil {
		return nil, failure{err, C.ANYLANE_NO_DEVICE}
	}
	defer device.Close()

	loaded, err := from(anylane.On(device), anylane.Precision(s.bestPrecision(device)), anylane.Threads(s.threads))
	if statusOf(err) == C.ANYLANE_FAILED && !selfcheck.IsDeviceFault(err) {
		err = failure{err, C.ANYLANE_BAD_MODEL}
	}
	return loaded, err
}

func (s settings) open() (*gpu.Device, error) {
	if s.device == "auto" {
		return gpu.Auto(s.cache), nil // which, unlike OpenNamed, keeps the reason for having no GPU
	}
	return gpu.OpenNamed(s.device, s.cache)
}

// bestPrecision falls back from F16 or BF16 to Mixed where the device lacks it, so that one app can ask for it on every phone.
func (s settings) bestPrecision(device *gpu.Device) anylane.PrecisionMode {
	if s.precision != anylane.F16 && s.precision != anylane.BF16 {
		return s.precision
	}
	nothing := graph.New()
	nothing.Output("y", nothing.Input("x", tensor.Float32))
	if anylane.Validate(nothing, anylane.On(device), anylane.Precision(s.precision)) != nil {
		return anylane.Mixed
	}
	return s.precision
}
