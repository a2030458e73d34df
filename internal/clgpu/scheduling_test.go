//go:build linux && amd64

package clgpu

import (
	"context"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// The answers for deviceType.
const cpuType, gpuType = uint64(1 << 1), uint64(1 << 2)

// posing returns the answers of a GPU with a name, and with only some extensions.
func posing(name, extensions string) overrides {
	return overrides{deviceType: gpuType, deviceName: name, deviceExtensions: extensions}
}

// softmaxes has a step for each of them. Only the first and the last use a port.
func softmaxes(count, rows int) *testGraph {
	s := newTestGraph()
	s.DynamicShapes = true
	x := s.In(rows, 8)
	for range count {
		x = s.Add(ops.Softmax{Axis: 1}, x)
	}
	s.Out(x)
	return s
}

func TestPhonesAskForALowPriority(t *testing.T) {
	const all, high, low = "cl_khr_priority_hints cl_qcom_perf_hint cl_qcom_priority_hint", 0x40C3, 0x40CC
	for _, c := range []struct {
		name, extensions      string
		performance, priority int64
		lowQueues             bool
	}{
		{"QUALCOMM Adreno(TM) 740", all, high, low, true},
		{"QUALCOMM Adreno(TM) 650", "cl_qcom_perf_hint cl_qcom_priority_hint", high, low, false},
		{"QUALCOMM Adreno(TM) 505", "cl_qcom_perf_hint", high, 0, false},
		{"QUALCOMM Adreno(TM) 750", "", 0, 0, false},
		{"Mali-G610", "cl_khr_priority_hints", 0, 0, true},
		{"Mali-G52", "", 0, 0, false},
		{"PowerVR BXM-8-256", "cl_khr_priority_hints", 0, 0, true},
		{"Intel(R) Arc(TM) A770 Graphics", all, 0, 0, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			device, b := forwarded(t, posing(c.name, c.extensions))
			s := softmaxes(1, 4)
			s.run(t, s.compile(t, newDriver(t, device, "")))

			if b.performanceHint.Load() != c.performance || b.priorityHint.Load() != c.priority {
				t.Errorf("the context's hints are %#x and %#x", b.performanceHint.Load(), b.priorityHint.Load())
			}
			var want int64
			if c.lowQueues {
				want = b.queues.Load()
			}
			if b.lowPriorityQueues.Load() != want {
				t.Errorf("%d of %d queues have a low priority", b.lowPriorityQueues.Load(), b.queues.Load())
			}

			context, err := device.NewContext()
			check(t, err)
			check(t, context.Close())
			if b.performanceHint.Load() != 0 || b.priorityHint.Load() != 0 {
				t.Error("a program's own context has hints")
			}
		})
	}
}

func TestAHintThatIsRefusedIsLeftOut(t *testing.T) {
	device, b := forwarded(t, posing("QUALCOMM Adreno(TM) 740", "cl_khr_priority_hints cl_qcom_priority_hint"))
	s := softmaxes(1, 4)
	for call, refused := range []string{"context", "queue"} {
		b.failIn.Store(int64(call + 1))
		s.run(t, s.compile(t, newDriver(t, device, "")))
		plainContext, plainQueues := b.priorityHint.Load() == 0, b.queues.Load()-b.lowPriorityQueues.Load()
		if plainContext != (refused == "context") || (plainQueues == 1) != (refused == "queue") {
			t.Errorf("with the %s refused: plain context %v, and %d plain queues", refused, plainContext, plainQueues)
		}
	}
}

func TestFlushesFollowTheFamily(t *testing.T) {
	s := softmaxes(49, 4)
	for name, want := range map[string]int64{
		"Mali-G57": 3, "PowerVR GE8320": 13, "PowerVR BXM-8-256": 4, "QUALCOMM Adreno(TM) 620": 4,
		"QUALCOMM Adreno(TM) 642L": 0, "QUALCOMM Adreno(TM)": 4, "AMD Radeon RX 6800": 4,
	} {
		t.Run(name, func(t *testing.T) {
			answers := posing(name, "")
			answers[unifiedMemory] = uint32(1) // staging has flushes of its own
			device, b := forwarded(t, answers)
			m := s.compile(t, newDriver(t, device, ""))
			check(t, m.RunInto(context.Background(), s.Inputs, anylane.Tensors{}))
			if b.flushes.Load() != want {
				t.Errorf("%d launches took %d flushes, expected %d", b.launches.Load(), b.flushes.Load(), want)
			}
		})
	}
}

func TestExactDivisionFollowsTheCapability(t *testing.T) {
	const roundToNearest, correctlyRounded = 1 << 2, 1 << 7
	for name, capabilities := range map[string]uint64{
		"AMD Radeon HD 6450": roundToNearest, "Mali-G57": roundToNearest,
		"Intel(R) Arc(TM) A770 Graphics": roundToNearest | correctlyRounded,
	} {
		t.Run(name, func(t *testing.T) {
			answers := posing(name, "")
			answers[singleFPConfig] = capabilities
			device, b := forwarded(t, answers)
			s := newTestGraph()
			s.Out(s.Map(ir.Div, s.In(8), s.In(8)))
			s.run(t, s.compile(t, newDriver(t, device, "")))
			if (b.exactBuilds.Load() == b.sources.Load()) != (capabilities&correctlyRounded != 0) {
				t.Errorf("%d of %d programs divide exactly", b.exactBuilds.Load(), b.sources.Load())
			}
		})
	}
}
