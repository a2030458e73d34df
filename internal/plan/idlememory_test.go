package plan_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/internal/testing/suite"
)

func TestAnIdleModelStopsItsTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := suite.NewTestGraph(1)
		s.Out(s.Map(ir.Neg, s.In(1<<14)))
		model := s.Compile(t, anylane.Threads(1))
		stream, err := model.NewStream(map[string]string{"out0": "in0"})
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()

		for range 2 {
			others := plan.Sweeping()
			if _, err := stream.Run(t.Context(), s.Inputs); err != nil {
				t.Fatal(err)
			}

			var started *plan.Model
			for m := range plan.Sweeping() {
				if m != nil && !others[m] {
					started = m
				}
			}
			if started == nil {
				t.Fatal("the run started no timer")
			}

			before := started.Sweeps()
			time.Sleep(time.Hour)
			if sweeps := started.Sweeps() - before; sweeps < 30 || sweeps > 32 {
				t.Errorf("the timer fired %d times in an idle hour", sweeps)
			}
		}
	})
}
