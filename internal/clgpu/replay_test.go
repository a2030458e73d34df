//go:build linux && amd64

package clgpu

import (
	"context"
	"errors"
	"maps"
	"os"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
)

// Intel's runtime has the newest revision of cl_khr_command_buffer that is used, and PoCL the oldest.
func TestCommandBuffers(t *testing.T) { verifyCommandBuffers(t) }

func TestCommandBuffersOnPoCL(t *testing.T) {
	pocl := testenv.PoCL(t)
	if os.Getenv(childVariable) == "" {
		forwarded(t, nil) // skips where the driver cannot be built or loaded
		inChild(t, "runtime")
		return
	}

	loadForwarder(t, pocl)
	verifyCommandBuffers(t)
}

func verifyCommandBuffers(t *testing.T) {
	t.Run("warm runs", func(t *testing.T) { asGPU(t, verifyWarmRunsReplay) })
	t.Run("new shapes", func(t *testing.T) { asGPU(t, verifyNewShapesAreRecordedAfresh) })
	t.Run("cancellation", func(t *testing.T) { asGPU(t, verifyCancellationBetweenReplays) })
	t.Run("failures", func(t *testing.T) { asGPU(t, verifyFailedReplaysAreLaunched) })
	t.Run("revisions", verifyRevisions)
	if full() {
		t.Run("models", verifyModelsReplay)
	}
}

// asGPU is onEachMemory for a runtime that poses as a GPU.
func asGPU(t *testing.T, test func(t *testing.T, d *Driver, b *driverCounters)) {
	for name, answers := range memories {
		t.Run(name, func(t *testing.T) {
			device, b := forwarded(t, overrides{deviceType: gpuType, unifiedMemory: answers[unifiedMemory]})
			test(t, newDriver(t, device, sharedCache()), b)
		})
	}
}

// products has two stretches of three steps that use no port, on either side of a step that reads the second input.
// Its ports are large enough to be lent, and each step's result depends on the one before.
func products() *testGraph {
	const rows = clruntime.MinZeroCopyBytes / 32
	s := newTestGraph()
	s.DynamicShapes = true
	x := s.In(rows, 8)
	for i := range 9 {
		x = s.Add(ops.MatMul{}, x, s.Weights(8, 8))
		if i == 4 {
			x = s.Map(ir.Add, x, s.In(rows, 8))
		}
	}
	s.Out(x)
	return s
}

func (s *testGraph) redraw(rows int) {
	for name := range s.Inputs {
		s.Inputs[name] = s.noise(rows, 8)
	}
}

func verifyWarmRunsReplay(t *testing.T, d *Driver, b *driverCounters) {
	s := products()
	m := s.compile(t, d)
	s.run(t, m)
	if b.recorded.Load() != 0 {
		t.Error("the first run was recorded")
	}

	for range 3 {
		s.redraw(s.Inputs["in0"].Shape()[0])
		if launches := during(&b.launches, func() { s.run(t, m) }); launches != 3 {
			t.Errorf("%d steps were launched, expected the 3 that use a port", launches)
		}
	}
	steps, err := m.Profile(t.Context(), s.Inputs)
	check(t, err)
	for _, step := range steps {
		if step.Duration <= 0 {
			t.Errorf("%s has no time", step.Node)
		}
	}

	const warm = 300
	out := anylane.Tensors{}
	allocations := testing.AllocsPerRun(warm, func() { check(t, m.RunInto(t.Context(), s.Inputs, out)) })
	check(t, s.compare(t, out))
	if allocations > 0 && !raceDetector {
		t.Errorf("a warm run allocates %v times", allocations)
	}
	if b.recorded.Load() != 6 || b.replays.Load() != 2*(3+1+warm) {
		t.Errorf("%d steps were recorded, and there were %d replays", b.recorded.Load(), b.replays.Load())
	}
}

func verifyNewShapesAreRecordedAfresh(t *testing.T, d *Driver, b *driverCounters) {
	s := products()
	m := s.compile(t, d)
	last := 0
	for _, rows := range []int{5, 5, 5, 2000, 2000, 5, 6, 7, 5, 5} {
		s.redraw(rows)
		if replays := during(&b.replays, func() { s.run(t, m) }); (replays > 0) != (rows == last) {
			t.Errorf("%d replays for %d rows after %d", replays, rows, last)
		}
		last = rows
	}
}

// cancelAtReplay is a context that is cancelled once the driver has seen a replay.
type cancelAtReplay struct {
	context.Context
	board *driverCounters
}

func (c cancelAtReplay) Err() error {
	if c.board.replays.Load() > 0 {
		return context.Canceled
	}
	return nil
}

func verifyCancellationBetweenReplays(t *testing.T, d *Driver, b *driverCounters) {
	s := products()
	d.Family.MaxQueuedFlops = 1.5 * 2 * 8 * float64(s.Inputs["in0"].Len()) // reached by the second product
	m := s.compile(t, d)
	s.run(t, m)

	launches := during(&b.launches, func() {
		says(t, m.RunInto(cancelAtReplay{t.Context(), b}, s.Inputs, anylane.Tensors{}), context.Canceled)
	})
	if launches != 1 || b.replays.Load() != 1 || b.recorded.Load() != 4 {
		t.Errorf("%d launches and %d replays, with %d steps recorded", launches, b.replays.Load(), b.recorded.Load())
	}
	s.run(t, m)
	s.run(t, m)
}

// Every call of the run that records and replays fails in turn.
func verifyFailedReplaysAreLaunched(t *testing.T, d *Driver, b *driverCounters) {
	s := products()
	for call, spared := int64(1), false; !spared; call++ {
		m := s.compile(t, d)
		s.run(t, m)
		out := anylane.Tensors{}
		b.failIn.Store(call)
		var err error
		recorded := during(&b.recorded, func() { err = m.RunInto(t.Context(), s.Inputs, out) })
		spared = b.failIn.Swap(0) > 0

		if err == nil {
			check(t, s.compare(t, out))
		} else if recorded > 0 {
			t.Errorf("call %d: %v", call, err)
		}
		if replays := during(&b.replays, func() { s.run(t, m) }); (replays > 0) != spared {
			t.Errorf("call %d: the next run has %d replays", call, replays)
		}
		check(t, m.Close())
	}
}

func verifyRevisions(t *testing.T) {
	revision := func(major, minor, patch uint32) overrides {
		entry := struct {
			Version uint32
			Name    [64]byte
		}{Version: major<<22 | minor<<12 | patch}
		copy(entry.Name[:], "cl_khr_command_buffer")
		return overrides{extensionsWithVersion: entry}
	}
	for name, c := range map[string]struct {
		answers overrides
		replays bool
	}{
		"0.9.0": {revision(0, 9, 0), true}, "1.0.0": {revision(1, 0, 0), true},
		"0.8.0": {revision(0, 8, 0), false}, "2.0.0": {revision(2, 0, 0), false},
		"a CPU":         {overrides{deviceType: cpuType}, false},
		"no revision":   {overrides{extensionsWithVersion: ""}, false},
		"not listed":    {overrides{deviceExtensions: ""}, false},
		"special queue": {overrides{commandBufferRequiredQueueProperties: uint64(1)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			answers := overrides{deviceType: gpuType}
			maps.Copy(answers, c.answers)
			device, b := forwarded(t, answers)
			s := softmaxes(4, 4)
			m := s.compile(t, newDriver(t, device, sharedCache()))
			out := anylane.Tensors{}
			check(t, errors.Join(m.RunInto(t.Context(), s.Inputs, out), m.RunInto(t.Context(), s.Inputs, out)))
			check(t, s.compare(t, out))
			if (b.replays.Load() > 0) != c.replays {
				t.Errorf("%d replays", b.replays.Load())
			}
		})
	}
}

func verifyModelsReplay(t *testing.T) {
	device, b := forwarded(t, overrides{deviceType: gpuType})
	d := newDriver(t, device, sharedCache())
	for _, name := range []string{"mnist", "yunet", "resnet8-int8"} {
		c := suite.ReadCase(t, name)
		m := c.Check(t, on(d, backend.F32)...)
		if replays := during(&b.replays, func() { c.Recheck(t, m) }); replays == 0 {
			t.Errorf("%s: nothing was replayed", name)
		}
	}
}
