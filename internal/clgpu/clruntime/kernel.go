package clruntime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/opencl"
)

// ErrGroupSize matches the error for a kernel that a driver has built with too many registers for its work-groups.
var ErrGroupSize = errors.New("the work-group is too large")

// A kernel is a program with the arguments of one step. When the plan changes, the nth step that launches a program
// takes its nth kernel, and finds most of its arguments already set.
type kernel struct {
	*opencl.Kernel
	set           []boundArgument
	pack          []int32 // the first argument of a program that is packed
	global, local [3]int
}

// A boundArgument is an argument as the driver gets it.
type boundArgument struct {
	count  uint8
	null   bool
	words  [4]int32
	buffer *opencl.Buffer
	image  *opencl.Image
}

// A kernelPool holds a state's kernels of one program.
type kernelPool struct {
	all  []*kernel
	used int
}

// pool returns the kernels of a program, which it builds if need be.
func (s *State) pool(f *clcache.Program) (*kernelPool, error) {
	if s.kernels[f] == nil {
		if err := s.Library.Build(s.Context, f); err != nil {
			return nil, err
		}
		s.kernels[f] = new(kernelPool)
	}
	return s.kernels[f], nil
}

func (s *State) buildAll(prebuild []*clcache.Program) error {
	for _, f := range prebuild {
		if _, err := s.pool(f); err != nil {
			return err
		}
	}
	return nil
}

// assignKernels gives each step of the program a kernel and its sizes.
func (s *State) assignKernels(ctx context.Context) error {
	for _, pool := range s.kernels {
		pool.used = 0
	}
	s.steps = s.steps[:0]
	for _, step := range s.program.Steps {
		if err := ctx.Err(); err != nil { // building takes seconds
			return err
		}
		k, err := s.kernelFor(step.Work.(*Launch))
		if err != nil {
			return fmt.Errorf("%s: %w", step.Node, err)
		}
		s.steps = append(s.steps, k)
	}

	if err := s.combineSteps(); err != nil {
		return err
	}
	if copies := s.copies.Load(); copies != nil {
		return s.buildAll(*copies)
	}
	return nil
}

func (s *State) kernelFor(l *Launch) (*kernel, error) {
	if err := s.buildAll(l.Prebuild); err != nil {
		return nil, err
	}
	f := l.program
	pool, err := s.pool(f)
	if err != nil {
		return nil, err
	}

	if l.MinGroupSize > f.MaxGroupSize {
		return nil, fmt.Errorf("%w: %s runs its kernel in groups of at most %d, not %d",
			ErrGroupSize, s.Name(), f.MaxGroupSize, l.MinGroupSize)
	}
	if pool.used == len(pool.all) {
		made, err := f.Built.NewKernel(f.Kernel)
		if err != nil {
			return nil, err
		}
		pool.all = append(pool.all, &kernel{Kernel: made})
	}

	k := pool.all[pool.used]
	pool.used++
	k.local = l.groupShape(intmath.FloorPowerOfTwo(f.MaxGroupSize), s.CL.MaxWorkItemSizes)
	for i, size := range l.GlobalSize {
		k.global[i] = intmath.RoundUp(size, k.local[i])
	}
	if l.countsGroups {
		k.global[0] = l.GlobalSize[0] * k.local[0]
	}
	return k, nil
}

// bind sets those arguments of a step that differ from what its kernel has.
func (s *State) bind(k *kernel, l *Launch, step int) error {
	k.set = extended(k.set, len(l.arguments))
	s.pack = s.pack[:0]
	index := 0
	if l.program.PackedArguments {
		index = 1 // the struct of values is argument 0
	}

	for i := range l.arguments {
		want := s.resolve(&l.arguments[i], step)
		if l.program.PackedArguments && want.count > 0 {
			s.pack = append(padded(s.pack, int(want.count)), want.words[:want.count]...)
			continue
		}
		if err := k.update(index, want); err != nil {
			return err
		}
		index++
	}

	s.pack = padded(s.pack, 4)
	if slices.Equal(s.pack, k.pack) {
		return nil
	}
	k.pack = k.pack[:0]
	if err := k.SetArg(0, s.pack); err != nil {
		return err
	}
	k.pack = append(k.pack, s.pack...)
	return nil
}

// padded returns the words of a struct up to where a vector of n may start.
func padded(words []int32, n int) []int32 {
	for len(words)%n != 0 {
		words = append(words, 0)
	}
	return words
}

func (k *kernel) update(index int, want boundArgument) (err error) {
	have := &k.set[index]
	if want == *have {
		return nil
	}
	*have = want
	switch {
	case want.buffer != nil || want.null:
		err = k.SetArg(index, want.buffer)
	case want.image != nil:
		err = k.SetArg(index, want.image)
	default:
		err = k.SetArg(index, have.words[:have.count])
	}

	if err != nil {
		*have = boundArgument{}
	}
	return err
}

func (s *State) resolve(a *argument, step int) boundArgument {
	switch {
	case a.kind == wordsArgument || a.kind == imageArgument:
		return boundArgument{count: a.count, words: a.words, image: a.image}
	case a.kind == arenaImageArgument:
		return boundArgument{image: s.images[arenaView{a.buffer.Index, opencl.Format(a.words[0])}]}
	case a.kind == zeroPixelArgument:
		pixel := zerosAt(s.program.Arenas[a.buffer.Index]) / opencl.Format(a.words[0]).PixelBytes()
		return boundArgument{count: 1, words: [4]int32{int32(pixel)}}
	case a.kind == stepArgument:
		return boundArgument{count: 1, words: [4]int32{int32(step)}}
	case a.kind == splitCountersArgument:
		return boundArgument{buffer: s.splitCounters}
	case a.kind == offsetArgument && a.buffer == nil:
		return boundArgument{count: 1}
	case a.kind == offsetArgument:
		return boundArgument{count: 1, words: [4]int32{a.words[0] + int32(a.buffer.Offset)/a.words[1]}}
	case a.kind == bufferArgument && a.buffer == nil && s.Family.PackArguments:
		return boundArgument{null: true}
	case a.buffer == nil || a.buffer.Size == 0:
		return boundArgument{buffer: s.fault}
	}

	switch b := a.buffer; b.Space {
	case backend.InArena:
		return boundArgument{buffer: s.arenas[b.Index].Buffer}
	case backend.InPort:
		return boundArgument{buffer: s.ports[b.Index].current, words: [4]int32{s.ports[b.Index].wraps}}
	case backend.InConstants:
		return boundArgument{buffer: s.constants.Buffer}
	default:
		return boundArgument{buffer: b.Memory.(*Memory).buffer}
	}
}
