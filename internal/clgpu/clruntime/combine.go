package clruntime

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
)

// On NVIDIA's driver a launch costs the host 5 to 8 µs and the device 2, which is more than most steps of a token take. A state
// therefore runs neighbouring steps as one launch:
//
//   - Two matrix-vector products are paired, if they read the same rows and the second's epilogue reads the first's result, as
//     in a gated MLP.
//   - The last work-group of such a product to finish runs the small steps that follow it, with small_steps.cl.
//   - Other small steps are a launch of one work-group.
//
// Every step still stores its result, so the plan and its memory stay as they are. A profile and an inspection launch each step
// by itself.

// These are fixed by small_steps.cl, or passed to it.
const (
	maxSmallSteps   = 4
	combinedBuffers = 8
	smallStepWords  = 28 // room for the values of any kind
)

// pairArguments is the length of PAIR_LIST in gemv_block_quantised.cl.
const pairArguments = 8

// maxSmallItems is the largest step that one work-group does sooner than the host could launch it.
const maxSmallItems = 2048

// A SmallKind is a kind of step that small_steps.cl can run.
type SmallKind int

// The kinds, as that file numbers them.
const (
	SmallRotary SmallKind = iota + 1
	SmallCacheWrite
	SmallRMSNorm
)

// SmallStepDefines are those of a kernel that runs small steps.
var SmallStepDefines = fmt.Sprintf(" MAX_STEPS=%d STEP_WORDS=%d", maxSmallSteps, smallStepWords)

// combinable says how a launch can be combined with its neighbours.
type combinable struct {
	smallKind SmallKind
	asSmall   *Launch // its grid and its arguments as a step of that kind

	// It can be paired with the next launch if its firstKey is that one's secondKey. The pair then has the arguments asFirst.
	firstKey, secondKey any
	asFirst             []argument

	ownArguments int // how many precede those for its neighbours, if its kernel takes any
}

// OfferAsSmall lets the launch be replaced by a small step, which has the arguments of form. The first is a grid.
func (l *Launch) OfferAsSmall(kind SmallKind, form *Launch) { l.smallKind, l.asSmall = kind, form }

// OfferAsFirst lets the next launch compute this one's product, if it has asked for an equal key. The result is a matrix.
func (l *Launch) OfferAsFirst(key any, codes backend.Operand, gain float64, result backend.Operand) {
	var pair Launch
	pair.addPair(true, codes, gain, result)
	l.firstKey, l.asFirst = key, pair.arguments
}

// AcceptNeighbours ends the arguments of gemv_block_quantised.cl with room for other steps. Unless the key is nil, the launch
// may be paired with one that offers it.
func (l *Launch) AcceptNeighbours(key any) {
	l.secondKey, l.ownArguments = key, len(l.arguments)
	l.addPair(false, backend.Operand{}, 0, backend.Operand{})
	l.SplitCounters(false)
	l.endSmallSteps(0, nil)
}

// addPair adds PAIR_LIST.
func (l *Launch) addPair(paired bool, codes backend.Operand, gain float64, result backend.Operand) {
	l.Ints(kernels.Flag(paired))
	l.Float(gain)
	l.Operand(codes)
	l.Ints(kernels.Flag(IsHalf(result)))
	l.Operand(result)
	l.Ints(result.RowStride())
}

// endSmallSteps completes SMALL_STEPS_LIST after so many steps.
func (l *Launch) endSmallSteps(count int, buffers []argument) {
	for range (maxSmallSteps - count) * (2 + smallStepWords/4) {
		l.Vector(0, 0, 0, 0)
	}
	l.arguments = append(l.arguments, buffers...)
	for range combinedBuffers - len(buffers) {
		l.arguments = append(l.arguments, argument{kind: bufferArgument})
	}
}

// A combination is the steps from first up to end, as one launch.
type combination struct {
	first, end int
	launch     Launch
	buffers    []argument // of its small steps, each allocation once
	kernel     *kernel
}

// combineSteps finds the combinations of the program. It reuses the memory of earlier ones, since a decoder changes plans
// with every prompt.
func (s *State) combineSteps() (err error) {
	s.combinations = s.combinations[:0]
	if !s.Family.PackArguments || s.canReplay {
		return nil
	}

	// A prompt thus builds what its tokens need.
	steps := s.program.Steps
	if slices.ContainsFunc(steps, func(step backend.Step) bool { return step.Work.(*Launch).asSmall != nil }) {
		if _, err := s.pool(s.smallStepsProgram()); err != nil {
			return err
		}
	}

	for first := 0; first < len(steps); first++ {
		count := len(s.combinations)
		s.combinations = slices.Grow(s.combinations, 1)
		c := &s.combinations[:count+1][count]
		s.fill(c, first)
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

func (s *State) smallStepsProgram() *clcache.Program {
	if s.smallSteps == nil {
		defines := fmt.Sprintf("GROUP=%d VALUE=float4 WRAPPING=float4%s", s.Family.GroupSize, SmallStepDefines)
		s.smallSteps = s.Program(kernels.Spec{Kernel: "combined_steps", Defines: defines, PackedArguments: true})
	}
	return s.smallSteps
}

// fill takes as many steps as fit, and makes their launch.
func (s *State) fill(c *combination, first int) {
	steps := s.program.Steps
	l := steps[first].Work.(*Launch)
	c.first, c.end, c.buffers = first, first, c.buffers[:0]
	switch {
	case l.ownArguments > 0:
		c.addProducts(steps)
		if !s.Family.FusedSplitK { // no work-group can see the results of the others
			steps = steps[:c.end]
		}
		c.launch.SplitCounters(c.end < len(steps) && steps[c.end].Work.(*Launch).asSmall != nil)
		c.addSmallSteps(steps)
	case l.asSmall != nil:
		c.launch = Launch{
			program: s.smallStepsProgram(), GlobalSize: [3]int{1, 1, 1}, GroupSize: s.Family.GroupSize, countsGroups: true,
			arguments: c.launch.arguments[:0],
		}
		c.launch.Vector(1, 1, 1, 1)
		c.addSmallSteps(steps)
	}
}

// addProducts starts the launch with the next step, or with the next two if they are a pair.
func (c *combination) addProducts(steps []backend.Step) {
	l := steps[c.end].Work.(*Launch)
	pair := l.arguments[l.ownArguments:][:pairArguments]
	c.end++
	isPair := l.firstKey != nil && c.end < len(steps) && steps[c.end].Work.(*Launch).secondKey == l.firstKey
	if isPair {
		pair, l = l.asFirst, steps[c.end].Work.(*Launch)
		c.end++
	}

	reused := c.launch.arguments[:0]
	c.launch = *l
	c.launch.arguments = append(reused, l.arguments[:l.ownArguments]...)
	c.launch.arguments = append(c.launch.arguments, pair...)
	if isPair {
		c.launch.GlobalSize[0] *= 2
	}
}

// addSmallSteps ends the launch with as many as fit.
func (c *combination) addSmallSteps(steps []backend.Step) {
	first := c.end
	for c.end < min(len(steps), first+maxSmallSteps) && c.addSmallStep(steps[c.end].Work.(*Launch)) {
		c.end++
	}
	c.launch.endSmallSteps(c.end-first, c.buffers)
}

// addSmallStep appends the arguments of the next step, if it is small and there is room.
func (c *combination) addSmallStep(step *Launch) bool {
	l := step.asSmall
	if l == nil {
		return false
	}
	grid := l.arguments[0]
	if grid.words[0]*grid.words[1]*grid.words[2] > maxSmallItems {
		return false
	}
	numbers, ok := c.numberBuffers(l)
	if !ok {
		return false
	}

	c.launch.arguments = append(c.launch.arguments, grid)
	c.launch.Vector(int(step.smallKind), numbers, 0, 0)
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
	for range smallStepWords - words {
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
