package tflite_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/tflite"
	"github.com/anylane/anylane/tensor"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %s", err, want)
	}
}

func expectSame(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if err := suite.Compare(got, want, 1e-5); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func describePorts(ports []ir.Port) (all []string) {
	for _, p := range ports {
		all = append(all, fmt.Sprintf("%s %v%v %v", p.Name, p.Type, p.Shape, p.Scale))
	}
	slices.Sort(all)
	return all
}

func TestVariablesAgreeWithLiteRT(t *testing.T) { suite.Variables(t) }

func TestALoopCopiesNoListThatItWritesOrPassesOn(t *testing.T) {
	nodes := must(tflite.Import(ir.Load{}, suite.ReadStatefulModels(t)["lists"].File, ir.Limits{})).Graph.Nodes
	loop := nodes[len(nodes)-1].Op.(ir.Loop)
	for i := 1; i < loop.Carried; i++ { // the first is the counter
		if loop.Body.Outputs[1+i] != loop.Body.Inputs[2+i] {
			t.Errorf("each turn makes value %d anew", i)
		}
	}
}

func TestWhichVariablesAreState(t *testing.T) {
	models := suite.ReadStatefulModels(t)
	for name, want := range map[string][]string{
		"two_sums":  {"other/sum float32[2 3] 0", "sum float32[2 3] 0"},
		"wake_word": {"first int8[1 2 1 11] 0.05", "second int8[1 3 1 19] 0.2"},
		"growing":   {"earlier float32[1 2 ? 8] 0", "keys float32[1 2 ? 8] 0"},
		"only_read": nil,
		"local":     nil,
	} {
		var got []ir.Port
		for _, v := range must(tflite.Import(ir.Load{}, models[name].File, ir.Limits{})).Variables {
			got = append(got, v.Port)
		}
		if diff := cmp.Diff(want, describePorts(got)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}

	for name, want := range map[string][]string{
		"wake_word":     {"first int8[1 2 1 11] 0.05", "second int8[1 3 1 19] 0.2"},
		"in_branch":     {"even float32[3] 0", "odd float32[3] 0"},
		"uninitialised": {"sum float32[3] 0"},
	} {
		got := must(tflite.Describe(models[name].File, ir.Limits{})).State
		if diff := cmp.Diff(want, describePorts(got)); diff != "" {
			t.Errorf("the summary of %s: %s", name, diff)
		}
	}
}

func TestVariablesThatAreRefused(t *testing.T) {
	models := suite.ReadStatefulModels(t)
	for name, want := range map[string]string{
		"uninitialised": `variable "sum" has no initial value`,
		"changing_rank": `variable "any" is assigned float32[3], but a change of its type or rank`,
		"chosen_handle": "a variable that is chosen during a run",
		"late_start":    `initialising variable "sum" after its first use`,
		"huge_start":    "too large for a file of this size",
	} {
		_, err := anylane.LoadBytes(models[name].File)
		expectError(t, err, want)
		if refusal, ok := errors.AsType[*anylane.UnsupportedError](err); !ok || len(refusal.Nodes) != 1 {
			t.Errorf("%s: got %v, want one unsupported node", name, err)
		}
	}
}

func TestOnlyAStreamRunsAModelThatAssignsResources(t *testing.T) {
	models := suite.ReadStatefulModels(t)
	m := models["two_sums"]
	model := m.Load(t)
	if len(model.Inputs()) != 1 || len(model.Outputs()) != 2 {
		t.Errorf("the ports are %v and %v", model.Inputs(), model.Outputs())
	}
	_, err := model.Run(t.Context(), m.Inputs[0])
	expectError(t, err, "NewStream(nil)")

	stream := must(model.NewStream(nil))
	m.Step(t, stream, 0)
	if steps, err := model.Profile(t.Context(), m.Inputs[0]); err != nil || len(steps) == 0 {
		t.Errorf("the profile is %v, %v", steps, err)
	}
	m.Step(t, stream, 1)
	m.Step(t, must(model.NewStream(nil)), 0)

	if err := model.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := model.Run(t.Context(), m.Inputs[0]); !errors.Is(err, anylane.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}

	for _, name := range []string{"only_read", "local"} {
		out := must(models[name].Load(t).Run(t.Context(), models[name].Inputs[1]))
		for port, want := range models[name].Expected[1] {
			expectSame(t, name, out[port], want)
		}
	}
}

func TestCarriedReadsAVariable(t *testing.T) {
	m := suite.ReadStatefulModels(t)["two_sums"]
	model := m.Load(t)
	stream := must(model.NewStream(nil))
	initial := must(stream.Carried(t.Context(), "sum"))
	clear(must(stream.Carried(t.Context(), "sum")).Bytes()) // which is a copy

	m.Step(t, stream, 0)
	for i, name := range []string{"sum", "other/sum"} {
		expectSame(t, name, must(stream.Carried(t.Context(), name)), m.Expected[0][model.Outputs()[i].Name])
	}
	_, err := stream.Carried(t.Context(), "none")
	expectError(t, err, `"none"`)
	expectError(t, stream.Rewind(0), `cannot rewind variable "sum"`)

	if err := stream.Reset(); err != nil {
		t.Fatal(err)
	}
	expectSame(t, "after a reset", must(stream.Carried(t.Context(), "sum")), initial)
}

func TestCarriedKeepsTheTypeOfAQuantisedVariable(t *testing.T) {
	m := suite.ReadStatefulModels(t)["wake_word"]
	model := m.Load(t)
	stream := must(model.NewStream(nil))
	variables := must(tflite.Import(ir.Load{}, m.File, ir.Limits{})).Variables
	for _, v := range variables {
		expectSame(t, v.Name+" at the start", must(stream.Carried(t.Context(), v.Name)), v.Initial)
	}

	out := must(stream.Run(t.Context(), m.Inputs[0]))
	for i, v := range variables {
		expectSame(t, v.Name+" after a run", must(stream.Carried(t.Context(), v.Name)), out[model.Outputs()[1+i].Name])
	}
}

func TestAStreamingLayersStateIsKeptUnsigned(t *testing.T) {
	imported := must(tflite.Import(ir.Load{}, suite.ReadStatefulModels(t)["wake_word"].File, ir.Limits{}))
	optimised := must(passes.ForDevice(ir.Load{}, imported, ir.Limits{}.WithDefaults(), must(cpu.Default()), backend.Settings{}))
	var got []tensor.Type
	for _, v := range slices.Concat(imported.Variables, optimised.Variables) {
		got = append(got, v.Initial.Type())
	}
	// The first holds frames of the model's own input, which would then need converting instead.
	if want := []tensor.Type{tensor.Int8, tensor.Int8, tensor.Int8, tensor.Uint8}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFailedRunLeavesVariablesAsTheyWere(t *testing.T) {
	m := suite.ReadStatefulModels(t)["lookup"]
	model := m.Load(t)
	stream := must(model.NewStream(nil))
	for run, in := range m.Inputs {
		faulty := maps.Clone(in)
		faulty[model.Inputs()[1].Name] = tensor.Of([]int32{99})
		if _, err := stream.Run(t.Context(), faulty); err == nil {
			t.Fatal("an index past the table did not fail")
		}
		m.Step(t, stream, run)
	}
}

func TestAStreamCarriesVariablesBesideNamedValues(t *testing.T) {
	m := suite.ReadStatefulModels(t)["two_sums"]
	model := m.Load(t)
	input, sum, squares := model.Inputs()[0].Name, model.Outputs()[0].Name, model.Outputs()[1].Name
	stream := must(model.NewStream(map[string]string{squares: input}))
	for range 2 {
		_, err := stream.Run(t.Context(), nil)
		expectError(t, err, "got nothing")
		expectSame(t, "the first sum", must(stream.Run(t.Context(), m.Inputs[0]))[sum], m.Expected[0][sum])

		want := ir.ToFloat64(m.Expected[0][sum])
		for i, e := range ir.ToFloat64(m.Expected[0][squares]) {
			want[i] += e
		}
		got := must(stream.Run(t.Context(), nil))[sum]
		expectSame(t, "the second sum", tensor.Of(ir.ToFloat64(got), len(want)), tensor.Of(want, len(want)))

		if err := stream.Reset(); err != nil {
			t.Fatal(err)
		}
	}

	if err := stream.Close(); err != nil {
		t.Fatal(err)
	}
	if err := stream.Reset(); !errors.Is(err, anylane.ErrClosed) {
		t.Errorf("a reset after Close: %v", err)
	}
}

func TestChosenOutputsKeepTheVariablesThatTheyNeed(t *testing.T) {
	m := suite.ReadStatefulModels(t)["delay"]
	outputs := m.Load(t).Outputs()
	for _, expected := range m.Expected {
		delete(expected, outputs[1].Name)
	}

	model := m.Load(t, anylane.Outputs(outputs[0].Name))
	m.Check(t, model)
	_, err := must(model.NewStream(nil)).Carried(t.Context(), "apart")
	expectError(t, err, `"apart"`)
}

func TestAGraphKeepsItsVariables(t *testing.T) {
	m := suite.ReadStatefulModels(t)["two_sums"]
	read := must(anylane.ReadBytes(m.File))
	inputs, outputs := anylane.Ports(read)
	if len(inputs) != 1 || len(outputs) != 2 {
		t.Fatalf("the ports are %v and %v", inputs, outputs)
	}
	m.Check(t, must(anylane.Compile(read)))

	// Each call has variables of its own, so that the second gives what the first does.
	g := graph.New()
	x := g.Input(inputs[0].Name, tensor.Float32, inputs[0].Shape...)
	g.Output(outputs[0].Name, g.Call(read, x)[0])
	g.Output(outputs[1].Name, g.Call(read, x)[1])
	model := must(anylane.Compile(g))
	m.Check(t, model)
	_, err := model.Run(t.Context(), m.Inputs[0])
	expectError(t, err, "NewStream(nil)")

	// Ports that are added to a graph come before its variables.
	read.Output("more", read.Input("extra", tensor.Float32, 1))
	for run := range m.Inputs {
		m.Inputs[run]["extra"] = tensor.Of([]float32{float32(run)}, 1)
		m.Expected[run]["more"] = m.Inputs[run]["extra"]
	}
	m.Check(t, must(anylane.Compile(read)))
}

func TestAWarmStepAndAResetAllocateNothing(t *testing.T) {
	models := suite.ReadStatefulModels(t)
	for _, name := range []string{"wake_word", "moves", "one_turn"} {
		stream, out := must(models[name].Load(t).NewStream(nil)), anylane.Tensors{}
		steps := func() {
			for _, in := range models[name].Inputs {
				if err := stream.RunInto(t.Context(), in, out); err != nil {
					t.Fatal(err)
				}
			}
			if err := stream.Reset(); err != nil {
				t.Fatal(err)
			}
		}
		if count := testing.AllocsPerRun(20, steps); count > 0 {
			t.Errorf("%s: %v allocations", name, count)
		}
	}
}
