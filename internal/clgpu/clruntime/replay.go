package clruntime

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clbridge"
	"github.com/anylane/anylane/opencl"
)

// On a GPU with cl_khr_command_buffer, a state records its launches when it runs a plan for the second time in a row,
// and from then on replays them. A decoder whose plan changes with every token thus records nothing.
//
// A recording fixes the kernels' arguments and retains their buffers. Steps that use a port are therefore left out: its
// buffer may differ in each run, and may be the caller's to free. The other arguments change only with the plan.

// minSegmentSteps is the fewest launches for which a replay saves a call.
const minSegmentSteps = 2

// A segment is the steps from first up to end, which one command buffer holds.
type segment struct {
	first, end int
	commands   clbridge.CommandBuffer
}

// A replayer is a state's command buffers.
type replayer struct {
	canReplay bool // the device can, and has not failed to
	segments  []segment
	recorded  bool
}

// gainsFromReplay leaves out runtimes for CPUs, which have no submission to save. Intel's spends a quarter more CPU time
// on a replay of small kernels than on their launches.
func gainsFromReplay(device *opencl.Device) bool {
	return device.Kind != opencl.CPU && unexported.HasCommandBuffers(device)
}

func usesPort(step *backend.Step) bool {
	return slices.ContainsFunc(step.Work.(*Launch).arguments, func(a argument) bool {
		return a.buffer != nil && a.buffer.Space == backend.InPort
	})
}

// findSegments divides the program. A segment ends once it has Family.MaxQueuedFlops, so that a run can be cancelled as
// soon as without one.
func (s *State) findSegments() {
	steps := s.program.Steps
	for first := 0; s.canReplay && first < len(steps); {
		end, flops := first, 0.0
		for end < len(steps) && flops <= s.Family.MaxQueuedFlops && !usesPort(&steps[end]) {
			flops += steps[end].Flops
			end++
		}
		if end-first >= minSegmentSteps {
			s.segments = append(s.segments, segment{first: first, end: end})
		}
		first = max(end, first+1)
	}
}

// record fills the segments, once the kernels have their arguments. After a failure the state only launches.
func (s *State) record() {
	for i := range s.segments {
		if err := s.recordSegment(&s.segments[i]); err != nil {
			s.canReplay = false
			_ = s.dropSegments() // the run does not need them
			return
		}
	}
	s.recorded = len(s.segments) > 0
}

func (s *State) recordSegment(g *segment) error {
	for _, k := range s.steps[g.first:g.end] {
		if err := unexported.Record(s.queue, &g.commands, k.Kernel, k.global[:], k.local[:]); err != nil {
			return err
		}
	}
	return unexported.Finalise(s.queue, &g.commands)
}

func (s *State) dropSegments() (err error) {
	for i := range s.segments {
		err = errors.Join(err, unexported.Release(s.queue, &s.segments[i].commands))
	}
	s.segments, s.recorded = s.segments[:0], false
	return err
}
