package cpu_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
)

// fuseEverything makes even small images run depth-first, in short chunks, until the test ends.
func fuseEverything(t *testing.T) {
	limits, usual := &task.FusionLimits, task.FusionLimits
	t.Cleanup(func() { *limits = usual })
	limits.LeastImage, limits.Chunk, limits.LeastPixels, limits.MostOverlap, limits.MostTotalOverlap = 0, 0, 0, 9, 9
}

// fusableLayers returns a random run of the operators that can be fused, with a branch now and then.
func fusableLayers(seed uint64) *suite.TestGraph {
	s := suite.NewTestGraph(seed)
	r := s.Random
	x := s.In(1+r.IntN(2), 1+r.IntN(40), 1+r.IntN(12), 1+r.IntN(20))
	for range 2 + r.IntN(5) {
		size, stride, channels := 1+r.IntN(5), 1+r.IntN(4)/3, x.Dim(3)
		window := ops.Window{Strides: []int{stride, stride}, Dilations: []int{1 + r.IntN(5)/4, 1},
			AutoPad: ops.SameUpper}
		if r.IntN(4) == 0 {
			window.AutoPad, window.Pads = ops.ExplicitPads,
				[]int{size + r.IntN(3), size / 2, size + r.IntN(3), size / 2}
		}
		switch r.IntN(6) {
		case 0:
			x = s.Add(ops.Conv{Groups: 1}, x, s.Weights(1+r.IntN(40), 1, 1, channels))
		case 1:
			groups := 2 - channels%2
			x = s.Add(ops.Conv{Window: window, Groups: groups}, x,
				s.Weights(2+2*r.IntN(9), size, size, channels/groups))
		case 2, 3:
			x = s.Add(ops.Conv{Window: window, Groups: channels}, x, s.Weights(channels, size, size, 1),
				s.Weights(channels))
		case 4:
			window.Size, window.AutoPad, window.Pads = []int{size, size}, ops.SameLower, nil
			window.Dilations = nil
			x = s.Add(ops.Pool{Window: window, Average: r.IntN(2) == 0}, x)
		default:
			x = s.Map(ir.Mul, x, s.In(x.Dim(0), 1, 1, channels))
		}
		switch r.IntN(8) {
		case 0:
			x = s.Map(ir.Add, x, s.In(x.Shape...))
		case 1:
			x = s.Map(ir.Silu, x)
		case 2:
			s.Out(x)
		}
	}
	s.Out(s.Map(ir.Neg, x))
	return s
}

func TestDepthFirstFusionChangesNoBit(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { checkDepthFirstFusion(t, 1e-4, 50, on) })
}

func checkDepthFirstFusion(t *testing.T, tolerance float64, leastJoined int, options ...anylane.Option) {
	joined := 0
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := fusableLayers(seed)
			want, _ := s.Check(t, tolerance, options...).Run(t.Context(), s.Inputs)
			fuseEverything(t)
			model := s.Compile(t, append(options, anylane.Threads(1+int(seed%2)))...)
			got, err := model.Run(t.Context(), s.Inputs)
			if err != nil {
				t.Fatal(err)
			}
			for name := range want {
				if !bytes.Equal(got[name].Bytes(), want[name].Bytes()) {
					t.Errorf("%s differs: %v", name, suite.Compare(got[name], want[name], 0))
				}
			}
			steps, _ := model.Profile(t.Context(), s.Inputs)
			for _, step := range steps {
				if step.Kernel == "depth-first" {
					joined++
				}
			}
		})
	}
	if joined < leastJoined {
		t.Errorf("only %d depth-first steps ran", joined)
	}
}
