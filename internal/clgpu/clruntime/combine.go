package clruntime

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
)

// On NVIDIA's driver a token of a small language model takes as long as the host needs for its launches, 4 to 6 µs each. A third
// of them turn or store a few hundred elements. A state therefore runs neighbouring steps of those kinds as one launch, of
// combined_steps.cl. A profile and an inspection still launch each step by itself.

// These are fixed by combined_steps.cl, or passed to it.
const (
	maxCombinedSteps  = 4
	combinedBuffers   = 8
	combinedStepWords = 32 // room for the values of any kind
)

// maxCombinedItems is the largest step that one work-group does sooner than the host could launch it.
const maxCombinedItems = 2048

var combinedSpec = kernels.Spec{
	Kernel: "combined_steps", PackedArguments: true,
	Defines: fmt.Sprintf("MAX_STEPS=%d STEP_WORDS=%d", maxCombinedSteps, combinedStepWords),
}

// A combination is the steps from first up to end, as one launch.
type combination struct {
	first, end int
	launch     Launch
	buffers    []argument // each allocation once
	kernel     *kernel
}

// combineSteps finds the combinations of the program. It reuses the memory of earlier ones, since a decoder changes plans
// with every prompt.
func (s *State) combineSteps() (err error) {
	s.combinations = s.combinations[:0]
	if !s.Family.PackArguments || s.canReplay {
		return nil
	}

	steps := s.program.Steps
	for first := 0; first < len(steps); first++ {
		if kernels.CombinedKinds[steps[first].Work.(*Launch).program.Kernel] == 0 {
			continue
		}
		program := s.Program(combinedSpec)
		if _, err := s.pool(program); err != nil { // a prompt thus builds what its tokens need
			return err
		}

		count := len(s.combinations)
		s.combinations = slices.Grow(s.combinations, 1)
		c := &s.combinations[:count+1][count]
		c.launch = Launch{
			program: program, GlobalSize: [3]int{1, 1, 1}, GroupSize: s.Family.GroupSize, countsGroups: true,
			arguments: c.launch.arguments[:0],
		}
		c.fill(steps, first)
		if c.end-first < 2 {
			continue
		}
		if c.kernel, err = s.kernelFor(&c.launch); err != nil {
			return err
		}
		s.combinations = s.combinations[:count+1]
		first = c.end - 1
	}
	return nil
}

// fill takes as many steps as fit, and makes the launch's arguments.
func (c *combination) fill(steps []backend.Step, first int) {
	c.first, c.end, c.buffers = first, first, c.buffers[:0]
	c.launch.Vector(1, 1, 1, 1)
	for c.end < min(len(steps), first+maxCombinedSteps) && c.add(steps[c.end].Work.(*Launch)) {
		c.end++
	}

	for range (first + maxCombinedSteps - c.end) * (2 + combinedStepWords/4) {
		c.launch.Vector(0, 0, 0, 0)
	}
	c.launch.arguments = append(c.launch.arguments, c.buffers...)
	for range combinedBuffers - len(c.buffers) {
		c.launch.arguments = append(c.launch.arguments, argument{kind: bufferArgument})
	}
}

// add appends the arguments of the next step, if it can be combined.
func (c *combination) add(l *Launch) bool {
	kind := kernels.CombinedKinds[l.program.Kernel]
	if kind == 0 || l.GlobalSize[0]*l.GlobalSize[1]*l.GlobalSize[2] > maxCombinedItems {
		return false
	}
	numbers, ok := c.numberBuffers(l)
	if !ok {
		return false
	}

	c.launch.arguments = append(c.launch.arguments, l.arguments[0]) // its grid
	c.launch.Vector(kind, numbers, 0, 0)
	words := 0
	for _, a := range l.arguments[1:] {
		if a.isMemory() {
			continue
		}
		if a.kind == stepArgument {
			a = argument{count: 1, words: [4]int32{int32(c.end)}}
		}
		c.launch.arguments = append(c.launch.arguments, a)
		size := max(int(a.count), 1)
		words = intmath.RoundUp(words, size) + size
	}
	for range combinedStepWords - words {
		c.launch.Ints(0)
	}
	return true
}

// numberBuffers returns the places of a launch's allocations among the buffers, in four bits each, if there is room for them.
func (c *combination) numberBuffers(l *Launch) (numbers int, ok bool) {
	known, shift := len(c.buffers), 0
	for _, a := range l.arguments {
		if !a.isMemory() {
			continue
		}
		if a.kind == faultArgument || a.buffer != nil { // the kernel leaves any other alone
			i := slices.IndexFunc(c.buffers, a.sharesAllocation)
			if i < 0 {
				i = len(c.buffers)
				c.buffers = append(c.buffers, a)
			}
			numbers |= i << shift
		}
		shift += 4
	}

	if len(c.buffers) > combinedBuffers {
		c.buffers = c.buffers[:known]
		return 0, false
	}
	return numbers, true
}

func (a argument) isMemory() bool { return a.kind == bufferArgument || a.kind == faultArgument }

func (a argument) sharesAllocation(other argument) bool {
	if a.kind == faultArgument || other.kind == faultArgument {
		return a.kind == other.kind
	}
	x, y := a.buffer, other.buffer
	return x.Space == y.Space && x.Index == y.Index && x.Memory == y.Memory
}
