package anylane_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/anylane/anylane/internal/suite"
)

func checkRandomGraph(t *testing.T, seed uint64) {
	s := suite.NewSketch(seed)
	s.Vague = seed%2 == 0
	s.Grow(1+int(seed%19), rand.New(rand.NewPCG(seed, 2)).IntN)
	defer func() {
		for i := 0; t.Failed() && i < len(s.Graph.Nodes); i++ {
			n := s.Graph.Nodes[i]
			t.Logf("seed %d: %v%+v of %v gives %v", seed, n, n.Op, n.Infos(), n.Outputs[0].Info)
		}
	}()
	s.Check(t, 1e-4)
}

// The passes, the planner and the tuned kernels together must agree with the graph as written, run by package ref.
func TestRandomGraphs(t *testing.T) {
	count := uint64(1500)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		count *= 30
	}
	for seed := range count {
		checkRandomGraph(t, seed)
	}
}

func FuzzRandomGraphs(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(checkRandomGraph)
}
