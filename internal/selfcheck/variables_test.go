//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"fmt"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
)

// startedOnGPU returns a stream after two runs of a model with variables. The trial and the check have run it too, and must
// have left the variables alone.
func startedOnGPU(p phone) (suite.StatefulModel, *anylane.Model, *anylane.Stream) {
	m := suite.ReadStatefulModels(p)["lookup"]
	model := m.Load(p, p.start("auto", faulty.None, 0))
	stream := must(model.NewStream(nil))
	m.Step(p, stream, 0)
	m.Step(p, stream, 1)
	says(p, model.Device(), gpuName)
	return m, model, stream
}

func TestVariablesMoveToTheCPU(t *testing.T) {
	p := newPhone(t)
	m, model, stream := startedOnGPU(p)
	fork, unused := must(stream.Fork(t.Context())), must(model.NewStream(nil))

	p.set(faulty.Fail, 1)
	m.Step(t, stream, 2)
	says(t, model.Device(), "CPU")
	m.Step(t, stream, 3)
	m.Step(t, fork, 2)
	m.Step(t, unused, 0)

	_, err := model.Run(t.Context(), m.Inputs[0])
	says(t, fmt.Sprint(err), "NewStream(nil)")
}

func TestLostVariablesDoNotStartAgainQuietly(t *testing.T) {
	p := newPhone(t)
	m, _, stream := startedOnGPU(p)
	p.set(faulty.Lose, 0)
	for range 2 {
		_, err := stream.Run(t.Context(), m.Inputs[2])
		says(t, fmt.Sprint(err), "lost with the device", "reset")
	}
	_, err := stream.Carried(t.Context(), "table")
	says(t, fmt.Sprint(err), "lost with the device")

	check(t, stream.Reset())
	m.Step(t, stream, 0)
}
