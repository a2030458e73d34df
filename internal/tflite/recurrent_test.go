package tflite_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/tflite"
	"github.com/anylane/anylane/tensor"
)

// recurrentCases returns those that testdata/recurrent.py made and that have a given part. A "model" comes with the inputs and
// LiteRT's outputs of consecutive runs, stacked. A "refused" one comes with the "cause" that an error must name.
func recurrentCases(part string) map[string]anylane.Tensors {
	return recordedIn("recurrent.npz.gz", part)
}

// A history is a recorded case, with the model as it is imported.
type history struct {
	name   string
	model  *ir.Model
	arrays anylane.Tensors
}

func eachHistory(t *testing.T, test func(t *testing.T, h history)) {
	cases := recurrentCases("model")
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		for sizes, read := range readers {
			t.Run(name+sizes, func(t *testing.T) {
				model, err := read(ir.Load{}, cases[name]["model"].Bytes(), ir.Limits{})
				if err != nil {
					t.Fatal(err)
				}
				test(t, history{name, model, cases[name]})
			})
		}
	}
}

func (h history) runs() int { return h.arrays[h.model.Inputs[0].Name].Shape()[0] }

// at returns what some ports hold in one run.
func (h history) at(run int, ports []ir.Port) anylane.Tensors {
	tensors := anylane.Tensors{}
	for _, port := range ports {
		all := h.arrays[port.Name]
		size := len(all.Bytes()) / h.runs()
		tensors[port.Name] = tensor.OfBytes(all.Type(), all.Bytes()[run*size:][:size], all.Shape()[1:]...)
	}
	return tensors
}

// check holds an integer LSTM to LiteRT's very bits, but for the fourth output of the basic kernel, which feeds nothing.
func (h history) check(t *testing.T, run int, got anylane.Tensors) {
	t.Helper()
	want := h.at(run, h.model.Outputs)
	for i, port := range h.model.Outputs {
		err := agree(h.name, port, got[port.Name], want[port.Name])
		if strings.Contains(h.name, "LSTM") && port.Scale != 0 && i < 3 {
			err = suite.Compare(got[port.Name], want[port.Name], 0)
		}
		if err != nil {
			t.Fatalf("run %d, output %d: %v", run, i, err)
		}
	}
}

func (h history) compile(t *testing.T, options ...anylane.Option) *anylane.Model {
	compiled, err := anylane.Compile(bridge.NewGraph[graph.Graph](h.model), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { compiled.Close() })
	return compiled
}

func TestRecurrentOperatorsStartAfreshWithoutAStream(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		compiled := h.compile(t)
		for range 2 {
			h.check(t, 0, must(compiled.Run(t.Context(), h.at(0, h.model.Inputs))))
		}
	})
}

func TestRecurrentOperatorsHaveKernels(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		for _, step := range must(h.compile(t).Profile(t.Context(), h.at(0, h.model.Inputs))) {
			if step.Kernel == "plain" {
				t.Errorf("%s has no kernel", step.Node)
			}
		}
	})
}

func TestMisshapenRecurrentOperatorsAreErrors(t *testing.T) {
	cases := recurrentCases("refused")
	if len(cases) == 0 {
		t.Fatal("no case is recorded")
	}
	for name, c := range cases {
		_, err := anylane.LoadBytes(c["refused"].Bytes())
		if cause := string(c["cause"].Bytes()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with %q", name, err, cause)
		}
	}
}

func (h history) checkStream(t *testing.T, options ...anylane.Option) *anylane.Stream {
	stream := must(h.compile(t, options...).NewStream(nil))
	t.Cleanup(func() { stream.Close() })
	for run := range h.runs() {
		h.check(t, run, must(stream.Run(t.Context(), h.at(run, h.model.Inputs))))
	}
	return stream
}

func TestRecurrentOperatorsFollowLiteRTFromRunToRun(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		stream := h.checkStream(t)
		in, out := h.at(0, h.model.Inputs), anylane.Tensors{}
		allocations := testing.AllocsPerRun(100, func() {
			if err := stream.RunInto(t.Context(), in, out); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("a run makes %v allocations", allocations)
		}
	})
}

func TestPlainRecurrentOperatorsFollowLiteRT(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		var states []*tensor.Tensor
		for _, v := range h.model.Variables {
			states = append(states, v.Initial)
		}
		for run := range h.runs() {
			var in []*tensor.Tensor
			for _, port := range h.model.Inputs {
				in = append(in, h.at(run, h.model.Inputs)[port.Name])
			}
			out, got := must(ref.Run(t.Context(), h.model.Graph, append(in, states...)...)), anylane.Tensors{}
			for i, port := range h.model.Outputs {
				got[port.Name] = out[i]
			}
			h.check(t, run, got)
			states = out[len(h.model.Outputs):]
		}
	})
}

// The cells fall back to the CPU, and what surrounds them stays on the device.
func TestRecurrentOperatorsOnOpenCL(t *testing.T) {
	device, cases := openCL(t), recurrentCases("model")
	for _, name := range []string{"UNIDIRECTIONAL_SEQUENCE_LSTM-int8-1", "UNIDIRECTIONAL_SEQUENCE_LSTM-dynamic-3", "SVDF-int8-1"} {
		t.Run(name, func(t *testing.T) {
			model := must(tflite.Import(ir.Load{}, cases[name]["model"].Bytes(), ir.Limits{}))
			history{name, model, cases[name]}.checkStream(t, anylane.On(device))
		})
	}
}
