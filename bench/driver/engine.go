package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/vision"
)

// An Engine holds one model. Its methods are called one at a time, Load first, and Run before Time.
type Engine struct {
	options  []anylane.Option
	model    *anylane.Model
	pipeline *vision.Pipeline
	runInto  func(ctx context.Context, in, out anylane.Tensors) error
	in, out  anylane.Tensors
}

// A Model says what to load. With Carry, runs go through a stream. So do those of a TFLite file, which may have variables.
type Model struct {
	Path    string
	Side    int // if not 0, load a product of square matrices with this side instead
	Threads int
	Carry   map[string]string
	// LastPosition names the outputs of which only the last position is wanted.
	LastPosition []string
	Signature    string // of a TFLite file, or empty for its first graph
}

// Loaded describes a loaded model.
type Loaded struct {
	Device, Go string
	Seconds    float64
	Fallbacks  []anylane.UnsupportedNode
}

// Load loads the model.
func (e *Engine) Load(m Model, reply *Loaded) (err error) {
	start := time.Now()
	options := append(e.options, anylane.Threads(m.Threads))
	if len(m.LastPosition) > 0 {
		options = append(options, anylane.LastPosition(m.LastPosition...))
	}
	if m.Signature != "" {
		options = append(options, anylane.Signature(m.Signature))
	}
	if m.Side > 0 {
		e.model, err = compileGEMM(m.Side, options)
	} else {
		e.model, err = anylane.Load(m.Path, options...)
	}
	if err != nil {
		return err
	}
	*reply = Loaded{e.model.Device(), runtime.Version(), time.Since(start).Seconds(), e.model.Fallbacks()}
	e.runInto, e.out = e.model.RunInto, anylane.Tensors{}
	if len(m.Carry) > 0 || filepath.Ext(m.Path) == ".tflite" {
		stream, err := e.model.NewStream(m.Carry)
		if err != nil {
			return err
		}
		e.runInto = stream.RunInto
	}
	return nil
}

// A Result is the outcome of one run.
type Result struct {
	Outputs map[string]Array
	Seconds float64
}

// Run runs the model once, and keeps the inputs.
func (e *Engine) Run(inputs map[string]Array, reply *Result) error {
	e.in = decode(inputs)
	start := time.Now()
	if err := e.runInto(context.Background(), e.in, e.out); err != nil {
		return err
	}
	reply.Seconds = time.Since(start).Seconds()
	reply.Outputs = encode(e.out)
	return nil
}

// Time repeats the last run until the given seconds have passed, and returns the seconds that each took.
func (e *Engine) Time(seconds float64, times *[]float64) error {
	runtime.GC() // of what crossed the pipe, which is not the model's doing
	for spent := 0.0; spent < seconds; {
		start := time.Now()
		if err := e.runInto(context.Background(), e.in, e.out); err != nil {
			return err
		}
		took := time.Since(start).Seconds()
		*times = append(*times, took)
		spent += took
	}
	return nil
}

// MarkRun repeats the last run between two calls of getppid, at which counter.c notes the instructions so far.
func (e *Engine) MarkRun(struct{}, *struct{}) error {
	debug.FreeOSMemory() // or the collector and the scavenger would be counted
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	os.Getppid()
	defer os.Getppid()
	return e.runInto(context.Background(), e.in, e.out)
}

// Profile runs the model once, outside any stream, and returns its steps.
func (e *Engine) Profile(inputs map[string]Array, steps *[]anylane.Step) (err error) {
	*steps, err = e.model.Profile(context.Background(), decode(inputs))
	return err
}

// Profiles is Profile for the inputs of the last run, a number of times.
func (e *Engine) Profiles(runs int, profiles *[][]anylane.Step) error {
	for range runs {
		steps, err := e.model.Profile(context.Background(), e.in)
		if err != nil {
			return err
		}
		*profiles = append(*profiles, steps)
	}
	return nil
}
