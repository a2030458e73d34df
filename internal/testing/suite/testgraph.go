// Package suite holds the tests that every device must pass: operators and small graphs against package ref, and real
// models against their recorded outputs. Only tests import it.
//
//	testgraph.go                        building a small graph, and comparing its results with package ref's
//	operators.go                        the list of operator tests, and the epilogues that they try
//	convpool.go, matmul.go, elementwise.go, reductions.go, movement.go, controlflow.go, quantised.go, blockquantised.go, decoder.go
//	widened.go                          those tests, by family
//	classical.go                        random forests, and the tests of the primitives for classical models
//	algebra.go                          layers of float64, integer products and determinants
//	resampling.go                       resizing, sampling, the pooling of regions, and their kin
//	recurrent.go                        the variants of the LSTM, in floating and in fixed point
//	decoding.go                         small decoders, and a conversation through their streams
//	specialvalues.go                    NaN, infinities and other edges of float32
//	halfrange.go                        values that are too small or too large for a half
//	randomgraph.go, randomdynamic.go, randomquantised.go
//	                                    random graphs, for differential testing
//	images.go                           the image functions
//	models.go, answers.go               real models, and small ones that engines often get wrong
//	fuzz.go, soak.go                    arbitrary bytes as a model; many goroutines for a long time
package suite

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A TestGraph is a small graph together with inputs for it.
type TestGraph struct {
	*ir.Builder
	Random        *rand.Rand
	Inputs        anylane.Tensors
	DynamicShapes bool // declare only the rank and the last dimension of inputs, so that planning does the rest
	// Unranked declares not even the rank of every other input.
	Unranked bool
	// AllowOffByOne lets a few integers in an output be off by one, as after rounding a product that lies near a tie.
	AllowOffByOne bool
	model         *ir.ModelBuilder
	public        *graph.Graph // what model is part of
}

// NewTestGraph returns an empty test graph whose data follows from the seed.
func NewTestGraph(seed uint64) *TestGraph {
	public := graph.New()
	model := bridge.BuilderOf(public)
	return &TestGraph{Builder: model.Builder(), Random: rand.New(rand.NewPCG(seed, 1)), Inputs: anylane.Tensors{},
		model: model, public: public}
}

// RandomTensor returns normal noise, or for an integer type small numbers.
func (s *TestGraph) RandomTensor(typ tensor.Type, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	values := make([]float64, t.Len())
	for i := range values {
		switch {
		case ir.IsFloat(typ):
			values[i] = s.Random.NormFloat64()
		case ir.IsSigned(typ):
			values[i] = float64(s.Random.IntN(19) - 9)
		case typ == tensor.Bool:
			values[i] = float64(s.Random.IntN(2))
		default:
			values[i] = float64(s.Random.IntN(250))
		}
	}
	ir.StoreFloats(t, values)
	return t
}

// InputOf adds an input that will be t.
func (s *TestGraph) InputOf(t *tensor.Tensor) *ir.Value {
	name := fmt.Sprint("in", len(s.Inputs))
	shape := slices.Clone(t.Shape())
	for i := 0; s.DynamicShapes && i < len(shape)-1; i++ {
		shape[i] = ir.Unknown
	}
	s.Inputs[name] = t
	if s.Unranked && len(s.Inputs)%2 == 0 {
		return s.model.Input(name, ir.Info{Type: t.Type(), Unranked: true})
	}
	return s.model.Input(name, ir.Info{Type: t.Type(), Shape: shape})
}

// In adds a float32 input of noise.
func (s *TestGraph) In(shape ...int) *ir.Value {
	return s.InputOf(s.RandomTensor(tensor.Float32, shape...))
}

// Weights returns a float32 constant of noise.
func (s *TestGraph) Weights(shape ...int) *ir.Value {
	return ir.Const(s.RandomTensor(tensor.Float32, shape...))
}

// Out adds outputs.
func (s *TestGraph) Out(values ...*ir.Value) {
	for _, v := range values {
		s.model.Output(fmt.Sprint("out", len(s.Graph.Outputs)), v)
	}
}

// Public returns the test graph as the public API takes it.
func (s *TestGraph) Public() *graph.Graph { return s.public }

// Compile compiles the test graph, and closes the model when the test ends.
func (s *TestGraph) Compile(t testing.TB, options ...anylane.Option) *anylane.Model {
	t.Helper()
	model, err := anylane.Compile(s.Public(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := model.Close(); err != nil {
			t.Error(err)
		}
	})
	return model
}

// Check compares the compiled test graph with its graph as written, run by package ref. It runs twice, the second time
// into outputs that have been spoilt, so that an element which is never written shows.
func (s *TestGraph) Check(t testing.TB, tolerance float64, options ...anylane.Option) *anylane.Model {
	t.Helper()
	model := s.Compile(t, options...)
	s.Recheck(t, model, tolerance)
	return model
}

// Results runs the test graph, and returns the elements of each output.
func (s *TestGraph) Results(t testing.TB, options ...anylane.Option) (all [][]float64) {
	t.Helper()
	model := s.Compile(t, options...)
	out, err := model.Run(t.Context(), s.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	for _, port := range model.Outputs() {
		all = append(all, ir.ToFloat64(out[port.Name]))
	}
	return all
}

// expected computes the graph as written, on copies of the inputs, which it returns too.
func (s *TestGraph) expected(t testing.TB) (in, out []*tensor.Tensor, err error) {
	for _, v := range s.Graph.Inputs {
		in = append(in, s.Inputs[v.Name].Clone())
	}
	out, err = ref.Run(t.Context(), &s.Graph, in...)
	return in, out, err
}

// Recheck is Check for a model that has been compiled already, after the inputs have changed.
func (s *TestGraph) Recheck(t testing.TB, model *anylane.Model, tolerance float64) {
	t.Helper()
	in, want, err := s.expected(t)
	if err != nil {
		t.Fatal(err)
	}
	out := anylane.Tensors{}
	for range 2 {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
		for i, port := range model.Outputs() {
			err := Compare(out[port.Name], want[i], tolerance)
			if err != nil && s.AllowOffByOne && ir.Is8Bit(want[i].Type()) && offByOne(out[port.Name], want[i]) {
				err = nil
			}
			if err != nil {
				t.Fatalf("%s: %v", port.Name, err)
			}
			ir.StoreFloats(out[port.Name], slices.Repeat([]float64{77}, want[i].Len()))
		}
	}
	for i, v := range s.Graph.Inputs {
		if !slices.Equal(in[i].Bytes(), s.Inputs[v.Name].Bytes()) {
			t.Fatalf("the run changed input %s", v.Name)
		}
	}
}

// offByOne reports whether integers differ by at most one, and only in one place and a hundredth of the others.
func offByOne(got, want *tensor.Tensor) bool {
	if got.Type() != want.Type() || !slices.Equal(got.Shape(), want.Shape()) {
		return false
	}
	a, b := ir.ToInt64(got), ir.ToInt64(want)
	allowed := 1 + want.Len()/100
	for i := range a {
		if a[i] != b[i] {
			allowed--
			if allowed < 0 || max(a[i]-b[i], b[i]-a[i]) > 1 {
				return false
			}
		}
	}
	return true
}

// Compare holds floating-point tensors to ‖got − want‖ ≤ tolerance·‖want‖ + 10⁻⁶·√n, and others to equality. Where want
// is not finite, got must be the same.
func Compare(got, want *tensor.Tensor, tolerance float64) error {
	if got.Type() != want.Type() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	if !ir.IsFloat(want.Type()) {
		a, b := ir.ToInt64(got), ir.ToInt64(want)
		for i := range a {
			if a[i] != b[i] {
				return fmt.Errorf("element %d of %v is %d, want %d", i, want, a[i], b[i])
			}
		}
		return nil
	}

	a, b := ir.ToFloat64(got), ir.ToFloat64(want)
	var distance, length float64
	worst := 0
	for i := range b {
		if math.IsNaN(b[i]) && math.IsNaN(a[i]) || math.IsInf(b[i], 0) && a[i] == b[i] {
			a[i], b[i] = 0, 0
		}
		distance += (a[i] - b[i]) * (a[i] - b[i])
		length += b[i] * b[i]
		if !(math.Abs(a[i]-b[i]) <= math.Abs(a[worst]-b[worst])) && !math.IsNaN(a[worst]) {
			worst = i
		}
	}

	allowed := tolerance*math.Sqrt(length) + 1e-6*math.Sqrt(float64(len(b)))
	if !(math.Sqrt(distance) <= allowed) || math.IsInf(allowed, 0) {
		return fmt.Errorf("%v is off by %.3g of its norm, more than %g; element %d is %v, want %v",
			want, math.Sqrt(distance/length), tolerance, worst, a[worst], b[worst])
	}
	return nil
}
