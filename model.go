package anylane

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// Tensors are the inputs or the outputs of a run, by name.
type Tensors map[string]*tensor.Tensor

// A Model is ready to run. Many goroutines may use it at once. The first run with new input shapes plans for
// them, which takes well under a millisecond for most models; the most recent plans are kept.
//
// The memory of a run is kept for the next, and goes back to the system once no run has needed it for 30 seconds.
type Model struct {
	driverSlot // the back end's driver, hidden from users; package vision reads it by backend.DriverOf
	runnerSlot // how package gpu runs the model on its own tensors
	handle     *handle[plan.Runnable]
}

// isZero reports whether m is nil or the zero Model, which describes nothing and cannot run.
func (m *Model) isZero() bool { return m == nil || m.handle == nil }

func (m *Model) run(ctx context.Context, r plan.Request) error {
	if m.isZero() {
		return errNoModel
	}
	return runner{m.handle}.Run(ctx, r)
}

// Run computes every output. The results are ordinary Go memory that belongs to the caller. A run stops early, with the
// context's error, when ctx ends.
//
// A TFLite model that assigns resource variables cannot run this way; use [Model.NewStream]. The state of a fused recurrent
// operator starts from zero in each run.
func (m *Model) Run(ctx context.Context, in Tensors) (Tensors, error) {
	return collect(func(out Tensors) error { return m.RunInto(ctx, in, out) })
}

// RunInto is Run for a caller that reuses its outputs. It adds a tensor to out for each output that is not there, and
// grows one that is too small. Otherwise, once it has seen the input shapes, it does not allocate, except in a model
// with sizes that depend on data, or operators that a profile shows as "plain". An output may be, or share memory with,
// an input; that costs a copy. After an error the contents of out are unspecified.
func (m *Model) RunInto(ctx context.Context, in, out Tensors) error {
	return m.run(ctx, plan.Request{In: in, Out: out})
}

// collect calls a RunInto with a new map, and returns the map.
func collect(run func(out Tensors) error) (Tensors, error) {
	out := Tensors{}
	if err := run(out); err != nil {
		return nil, err
	}
	return out, nil
}

// Close waits for the runs in progress and releases the model. Later runs fail with [ErrClosed]. A model that is
// dropped without Close is released too, but only when the garbage collector finds it.
func (m *Model) Close() error {
	if m.isZero() {
		return nil
	}
	return m.handle.planned.Close()
}

// A Port describes an input or an output.
type Port struct {
	Name     string
	Type     tensor.Type
	Shape    []int    // -1 for a dimension that varies
	DimNames []string // for each dimension, the model's name for it or ""
	AnyRank  bool     // even the number of dimensions is open, and Shape is nil
	// If Scale is not 0 the tensor is quantised: an element q stands for the number (q − ZeroPoint) · Scale.
	Scale     float32
	ZeroPoint int
	// If the file says how to normalise an input, a raw value x, such as a pixel from 0 to 255, becomes (x − Mean) / Std.
	// Each has one element, or one for each channel.
	Mean, Std []float32
	// Labels names the classes that an output scores along its last axis, or whose indices it holds, if the file does.
	Labels []string
}

// String gives the type and shape, as in "float32[batch 3 224 224]".
func (p Port) String() string {
	return plan.DescribePort(ir.Port{Type: p.Type, Shape: p.Shape, DimNames: p.DimNames, Unranked: p.AnyRank})
}

func ports(list []ir.Port) []Port {
	out := make([]Port, len(list))
	for i, p := range list {
		out[i] = Port{
			Name: p.Name, Type: p.Type, Shape: slices.Clone(p.Shape), DimNames: make([]string, len(p.Shape)),
			AnyRank: p.Unranked, Scale: p.Scale, ZeroPoint: p.ZeroPoint,
			Mean: slices.Clone(p.Mean), Std: slices.Clone(p.Std), Labels: slices.Clone(p.Labels),
		}
		copy(out[i].DimNames, p.DimNames)
	}
	return out
}

// Inputs describes the inputs, all of which a run needs.
func (m *Model) Inputs() []Port {
	if m.isZero() {
		return nil
	}
	return ports(m.handle.planned.Current().Inputs)
}

// Outputs describes the outputs.
func (m *Model) Outputs() []Port {
	if m.isZero() {
		return nil
	}
	return ports(m.handle.planned.Current().Outputs)
}

// Metadata returns the text that the model's file has about itself: ONNX's metadata_props, or the entries of a TFLite
// file that are text. The keys "name", "description", "version", "author" and "license" hold the formats' own fields of
// that meaning. A model whose metadata is damaged still loads, and "anylane.fault" then says what could not be read.
func (m *Model) Metadata() map[string]string {
	if m.isZero() {
		return nil
	}
	return maps.Clone(m.handle.planned.Current().Metadata)
}

// Device describes what the model runs on, such as "CPU (avx512)". On the device of gpu.Auto, a run may change that.
func (m *Model) Device() string {
	if m.isZero() {
		return ""
	}
	return m.handle.planned.Current().Device
}

// Reason says why a model that was loaded on the device of gpu.Auto is on the CPU. Otherwise it is empty.
func (m *Model) Reason() string {
	if m.isZero() {
		return ""
	}
	return m.handle.planned.Current().Reason
}

// Fallbacks lists the nodes that run on the CPU because the device cannot take them.
func (m *Model) Fallbacks() []UnsupportedNode {
	if m.isZero() {
		return nil
	}
	return publicNodes(m.handle.planned.Current().Fallbacks)
}

// A Step is one kernel of a profiled run.
type Step struct {
	Node     string        // the operators that are fused into it, and the model's name for the first
	Kernel   string        // what ran them; "plain" is the unoptimised reference kernel
	Flops    float64       // operations by the textbook algorithm, with a multiply-add as two
	Duration time.Duration // on a GPU, by the device's clock
	Scalar   bool          // the CPU computes it an element at a time, on no vector kernel
}

// Profile runs the model once and returns the time of each step. Any variables have their initial values.
func (m *Model) Profile(ctx context.Context, in Tensors) ([]Step, error) {
	var timings []plan.Timing
	if err := m.run(ctx, plan.Request{In: in, Out: Tensors{}, Profile: &timings, IsRehearsal: true}); err != nil {
		return nil, err
	}
	steps := make([]Step, len(timings))
	for i, t := range timings {
		steps[i] = Step(t)
	}
	return steps, nil
}
