package plan_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func kernels(t *testing.T, s *suite.TestGraph, options ...anylane.Option) string {
	steps, err := s.Check(t, 1e-5, options...).Profile(t.Context(), s.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, step := range steps {
		names = append(names, step.Kernel)
	}
	return strings.Join(names, " ")
}

func product(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Add(ops.MatMul{}, x, s.Weights(8, 8))
}

// nested returns a graph of the given inputs.
func nested(build func(b *ir.Builder, in ...*ir.Value) []*ir.Value, infos ...ir.Info) *ir.Graph {
	var b ir.Builder
	for _, info := range infos {
		b.Input("", info)
	}
	b.Graph.Outputs = build(&b, b.Graph.Inputs...)
	return &b.Graph
}

func TestSteps(t *testing.T) {
	for name, c := range map[string]struct {
		want  string
		build func(s *suite.TestGraph, x *ir.Value) *ir.Value
	}{
		"producers write into a concatenation, and consumers read a slice of it": {"gemm gemm gemm",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				y := s.Add(ops.Concat{Axis: -1}, product(s, x), product(s, x))
				return product(s, s.Add(ops.Slice{}, y, ir.Ints(3), ir.Ints(11), ir.Ints(2)))
			}},
		"a product writes through a transpose and a reshape": {"gemm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Reshape{}, s.Add(ops.Transpose{Perm: []int{1, 0, 2}}, product(s, x)), ir.Ints(6, -1))
		}},
		"a channel shuffle is one copy": {"transpose gemm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := s.Add(ops.Reshape{}, s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, x), ir.Ints(4, 2, 4, 6))
			y = s.Add(ops.Reshape{}, s.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, y), ir.Ints(4, 8, 6))
			return product(s, s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, y))
		}},
		"an If on a shape is decided by the planner": {"elementwise", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			squeeze := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
				return []*ir.Value{b.Add(ops.Squeeze{}, in[0], ir.Ints(0))}
			}, x.Like())
			keep := nested(func(_ *ir.Builder, in ...*ir.Value) []*ir.Value { return in }, x.Like())
			single := s.Map(ir.Equal, s.Add(ops.Gather{}, s.Add(ir.ShapeOf{}, x), ir.Ints(0)), ir.Ints(1))
			return s.Map(ir.Tanh, s.Add(ir.If{Then: squeeze, Else: keep}, single, x))
		}},
		"a shape that follows from data ends a stage": {"reduce elementwise gemm",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				mask := s.InputOf(tensor.Of([]float32{1, 1, 0, 1}, 4))
				count := s.Cast(s.Add(ops.Reduce{KeepDims: true}, mask), tensor.Int64)
				return product(s, s.Add(ops.Slice{}, x, ir.Ints(0), count))
			}},
		"a loop runs its body on the tuned path": {"gemm gemm gemm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			body := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
				return []*ir.Value{ir.Scalar(tensor.Bool, 1), b.Add(ops.MatMul{}, in[2], s.Weights(8, 8)), in[0]}
			}, ir.Info{Type: tensor.Int64}, ir.Info{Type: tensor.Bool}, x.Like())
			out := s.AddAll(ir.Loop{Body: body, Carried: 1}, s.InputOf(tensor.Of([]int64{3})), nil, x)
			s.Out(out[1])
			return out[0]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(1)
			s.DynamicShapes = true
			s.Out(c.build(s, s.In(4, 6, 8)))
			if got := kernels(t, s); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestPlansAreKeyedOnControls(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Out(s.Add(ops.Reshape{}, s.In(12), s.InputOf(tensor.Of([]int64{0, 0}, 2))))
	model := s.Compile(t)
	for _, c := range []struct {
		rows int64
		want string
	}{{3, "float32[3 4]"}, {2, "float32[2 6]"}, {5, "cannot reshape [12] to [5 -1]"}, {3, "float32[3 4]"}} {
		s.Inputs["in1"] = tensor.Of([]int64{c.rows, -1}, 2)
		out, err := model.Run(t.Context(), s.Inputs)
		if out["out0"].String() != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%d rows: got %v, %v", c.rows, out, err)
		}
	}
}

func TestAnEndlessLoopStopsWithItsContext(t *testing.T) {
	s := suite.NewTestGraph(1)
	body := nested(func(_ *ir.Builder, in ...*ir.Value) []*ir.Value { return in[1:] },
		ir.Info{Type: tensor.Int64}, ir.Info{Type: tensor.Bool}, ir.Info{Type: tensor.Float32})
	s.Out(s.Add(ir.Loop{Body: body, Carried: 1}, nil, nil, s.In()))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := s.Compile(t, anylane.Limit(anylane.Limits{LoopTurns: 1 << 62})).Run(ctx, s.Inputs); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// partial is a device that cannot do a softmax.
type partial struct{ cpu.Driver }

func (p partial) Supports(n *ir.Node, s backend.Settings) error {
	if _, ok := n.Op.(ops.Softmax); ok {
		return errors.New("no softmax here")
	}
	return p.Driver.Supports(n, s)
}

func TestWhatADeviceCannotRunGoesToTheCPUInOneRegion(t *testing.T) {
	on := anylane.On(backend.NewDevice[anylane.Device](partial{cpu.Driver{Features: isa.Available()[0]}}))
	s := suite.NewTestGraph(1)
	x := product(s, s.In(5, 8))
	s.Label = "first"
	y := s.Add(ops.Softmax{Axis: 0}, x)
	s.Label = "between"
	y = s.Map(ir.Exp, y)
	s.Label = "second"
	s.Out(s.Map(ir.Add, product(s, s.Add(ops.Softmax{Axis: 0}, y)), x))
	var moved []string
	for _, n := range s.Check(t, 1e-5, on).Fallbacks() {
		moved = append(moved, n.Node)
	}
	if got := strings.Join(moved, " "); got != "first between second" {
		t.Errorf("on the CPU: %s", got)
	}
	err := anylane.Validate(s.Public(), on, anylane.Strict())
	if refusal, _ := errors.AsType[*anylane.UnsupportedError](err); refusal == nil || len(refusal.Nodes) != 2 ||
		!strings.Contains(err.Error(), `Softmax (node "first" and 1 more): no softmax here`) {
		t.Errorf("strictly: %v", err)
	}
}
