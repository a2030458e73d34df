//go:build linux && amd64

package clgpu

import (
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// afterExpiry is longer than memory is kept for a run that may come.
const afterExpiry = 32 * time.Second

func negation(rows int) *testGraph {
	s := newTestGraph()
	s.DynamicShapes = true
	s.Out(s.Map(ir.Neg, s.In(rows, 1024)))
	return s
}

func TestAnIdleModelGivesBackItsDeviceMemory(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		s := twoInputs()
		s.run(t, s.compile(t, d)) // builds the programs, which the driver keeps
		synctest.Test(t, func(t *testing.T) {
			m := s.compile(t, d)
			loaded := b.live.Load()

			for range 2 {
				s.run(t, m)
				if b.live.Load() <= loaded {
					t.Fatal("the run has kept nothing")
				}
				time.Sleep(afterExpiry)
				if b.live.Load() > loaded {
					t.Errorf("%d handles are live, and %d were before the run", b.live.Load(), loaded)
				}
			}
		})
	})
}

func TestAnIdleStreamKeepsOneBufferOnTheDevice(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		synctest.Test(t, func(t *testing.T) {
			s := negation(64)
			m := s.compile(t, d)
			s.run(t, m)
			time.Sleep(afterExpiry)
			idle := b.live.Load()

			stream, err := m.NewStream(map[string]string{"out0": "in0"})
			check(t, err)
			for _, in := range []anylane.Tensors{s.Inputs, nil, nil} {
				check(t, stream.RunInto(t.Context(), in, anylane.Tensors{}))
			}

			time.Sleep(afterExpiry)
			if kept := b.live.Load() - idle; kept != 1 {
				t.Errorf("the stream keeps %d handles", kept)
			}

			check(t, stream.RunInto(t.Context(), nil, anylane.Tensors{}))
			carried, err := stream.Carried(t.Context(), "in0")
			check(t, err)
			if !slices.Equal(carried.Bytes(), s.Inputs["in0"].Bytes()) {
				t.Error("the carried value has changed")
			}
		})
	})
}

// collectUntil runs the collector, and so the cleanups, until no more than so many handles are live.
func collectUntil(t *testing.T, b *driverCounters, handles int64) {
	t.Helper()
	for range 1000 {
		runtime.GC()
		if b.live.Load() <= handles {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%d handles are live, expected %d", b.live.Load(), handles)
}

func TestWhatIsDroppedWithoutCloseFreesItsDeviceMemory(t *testing.T) {
	onEachMemory(t, func(t *testing.T, d *Driver, b *driverCounters) {
		s := negation(64)
		model, err := anylane.Compile(s.Public(), on(d, backend.F32)...)
		check(t, err)
		start := func(m *anylane.Model) *anylane.Stream {
			stream, err := m.NewStream(map[string]string{"out0": "in0"})
			check(t, err)
			check(t, stream.RunInto(t.Context(), s.Inputs, anylane.Tensors{}))
			return stream
		}

		kept := start(model)
		withOneStream := b.live.Load()
		start(model)
		collectUntil(t, b, withOneStream)

		// A copy of the model keeps it open, and then a stream does, even on a closed device.
		copied := *model
		check(t, d.Close())
		for range 3 {
			runtime.GC()
			s.run(t, &copied)
		}

		for range 3 {
			runtime.GC()
			check(t, kept.RunInto(t.Context(), nil, anylane.Tensors{}))
		}
		collectUntil(t, b, 0)
	})
}
