package anylane_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/suite"
)

func logGraph(t *testing.T, g *ir.Graph, indent string) {
	for _, n := range g.Nodes {
		t.Logf("%s%v%+v of %v gives %v", indent, n, n.Op, n.Infos(), n.Outputs[0].Info)
		if nesting, ok := n.Op.(ir.ControlFlow); ok {
			for i, inner := range nesting.Subgraphs() {
				logGraph(t, inner, fmt.Sprint(indent, i, ": "))
			}
		}
	}
}

func checkRandomGraph(t *testing.T, seed uint64) {
	const tolerance = 1e-4
	s, pick := suite.NewTestGraph(seed), rand.New(rand.NewPCG(seed, 2)).IntN
	s.DynamicShapes, s.Unranked = seed%2 == 0, seed%5 == 0
	nodes := 1 + int(seed%19)
	if seed%3 == 0 {
		s.MakeRandomGraph(nodes, pick)
	} else {
		s.MakeRandomDynamicGraph(nodes, pick)
	}
	defer func() {
		if t.Failed() {
			logGraph(t, &s.Graph, "")
		}
	}()
	model := s.Check(t, tolerance)
	if s.RedrawInputs(t, 1+pick(5), pick(6)) {
		s.Recheck(t, model, tolerance)
	} else if _, err := model.Run(t.Context(), s.Inputs); err != nil && strings.Contains(err.Error(), "internal error") {
		t.Error(err) // success is allowed, since the node that fails may be one whose result is not needed
	}
}

// The passes, the planner and the tuned kernels together must agree with the graph as written, run by package ref.
func TestRandomGraphs(t *testing.T) {
	count := uint64(1500)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		count *= 20
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkRandomGraph(t, seed) })
	}
}

func FuzzRandomGraphs(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(checkRandomGraph)
}
