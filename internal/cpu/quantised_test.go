package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/suite"
)

func TestRandomQuantisedGraphs(t *testing.T) {
	count := uint64(300)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		count *= 20
	}
	first := uint64(0) // each set has its own graphs
	check := func(t *testing.T, on anylane.Option) {
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				s := suite.NewSketch(seed)
				s.Vague, s.Unranked = seed%2 == 0, seed%5 == 0
				s.GrowQuantised(1+int(seed%11), rand.New(rand.NewPCG(seed, 2)).IntN)
				defer func() {
					for i := 0; t.Failed() && i < len(s.Graph.Nodes); i++ {
						n := s.Graph.Nodes[i]
						t.Logf("%v%+v of %v gives %v", n, n.Op, n.Infos(), n.Outputs[0].Info)
					}
				}()
				s.Check(t, 0, on, anylane.Threads(1+int(seed%3)))
			})
		}
		first += count
	}
	eachSet(t, check)
	eachOf(t, true, check)
}
