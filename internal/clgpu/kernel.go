package clgpu

import (
	"context"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

// A kernel is a function with the arguments of one step. When the plan changes, the nth step that launches a function
// takes its nth kernel, and finds most of its arguments already set.
type kernel struct {
	*opencl.Kernel
	set           []setting
	pack          []int32 // the first argument of a function that is packed
	global, local [1]int
}

// A setting is an argument as the driver gets it.
type setting struct {
	count  uint8
	null   bool
	words  [4]int32
	buffer *opencl.Buffer
	image  *opencl.Image
}

// A kernelPool holds a state's kernels of one function.
type kernelPool struct {
	all  []*kernel
	used int
}

// pool returns the kernels of a function, which it builds if need be.
func (s *state) pool(f *function) (*kernelPool, error) {
	if s.kernels[f] == nil {
		if err := s.library.build(s.context, f); err != nil {
			return nil, err
		}
		s.kernels[f] = new(kernelPool)
	}
	return s.kernels[f], nil
}

func (s *state) buildSpares(spares []*function) error {
	for _, f := range spares {
		if _, err := s.pool(f); err != nil {
			return err
		}
	}
	return nil
}

// assignKernels gives each step of the program a kernel and its sizes.
func (s *state) assignKernels(ctx context.Context) error {
	for _, pool := range s.kernels {
		pool.used = 0
	}
	s.steps = s.steps[:0]
	for _, step := range s.program.Steps {
		if err := ctx.Err(); err != nil { // building takes seconds
			return err
		}
		k, err := s.kernelFor(step.Work.(*launch))
		if err != nil {
			return fmt.Errorf("%s: %w", step.Node, err)
		}
		s.steps = append(s.steps, k)
	}
	if s.varied.Load() {
		return s.buildSpares(s.spareCopies())
	}
	return nil
}

func (s *state) kernelFor(l *launch) (*kernel, error) {
	if err := s.buildSpares(l.spares); err != nil {
		return nil, err
	}
	f := l.function
	pool, err := s.pool(f)
	if err != nil {
		return nil, err
	}
	if l.exact && l.group > f.largest {
		return nil, fmt.Errorf("%s runs its kernel in groups of at most %d, not %d", s.Name(), f.largest, l.group)
	}
	if pool.used == len(pool.all) {
		made, err := f.program.NewKernel(f.kernel)
		if err != nil {
			return nil, err
		}
		pool.all = append(pool.all, &kernel{Kernel: made})
	}
	k := pool.all[pool.used]
	pool.used++
	k.local[0] = min(l.group, floorPowerOfTwo(f.largest))
	k.global[0] = roundUp(l.items, k.local[0])
	return k, nil
}

// bind sets those arguments of a step that differ from what its kernel has.
func (s *state) bind(k *kernel, step int) error {
	l := s.program.Steps[step].Work.(*launch)
	k.set, s.pack = extended(k.set, len(l.arguments)), s.pack[:0]
	index := flag(l.function.packed)
	for i := range l.arguments {
		want := s.resolve(&l.arguments[i], step)
		if l.function.packed && want.count > 0 {
			s.pack = append(padded(s.pack, int(want.count)), want.words[:want.count]...)
			continue
		}
		if err := k.update(index, want); err != nil {
			return err
		}
		index++
	}
	if s.pack = padded(s.pack, 4); slices.Equal(s.pack, k.pack) {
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

func (k *kernel) update(index int, want setting) (err error) {
	have := &k.set[index]
	if want == *have {
		return nil
	}
	switch *have = want; {
	case want.buffer != nil || want.null:
		err = k.SetArg(index, want.buffer)
	case want.image != nil:
		err = k.SetArg(index, want.image)
	default:
		err = k.SetArg(index, have.words[:have.count])
	}
	if err != nil {
		*have = setting{}
	}
	return err
}

func (s *state) resolve(a *argument, step int) setting {
	switch {
	case a.kind == wordsArgument || a.kind == imageArgument:
		return setting{count: a.count, words: a.words, image: a.image}
	case a.kind == stepArgument:
		return setting{count: 1, words: [4]int32{int32(step)}}
	case a.kind == arrivalsArgument:
		return setting{buffer: s.arrivals}
	case a.kind == offsetArgument && a.buffer == nil:
		return setting{count: 1}
	case a.kind == offsetArgument:
		return setting{count: 1, words: [4]int32{a.words[0] + int32(a.buffer.Offset)/a.words[1]}}
	case a.kind == bufferArgument && a.buffer == nil && s.family.frugal:
		return setting{null: true}
	case a.buffer == nil || a.buffer.Size == 0:
		return setting{buffer: s.fault}
	}
	switch b := a.buffer; b.Space {
	case backend.InArena:
		return setting{buffer: s.arenas[b.Index].Buffer}
	case backend.InPort:
		return setting{buffer: s.ports[b.Index].current, words: [4]int32{s.ports[b.Index].loans}}
	case backend.InConstants:
		return setting{buffer: s.constants.Buffer}
	default:
		return setting{buffer: b.Memory.(*memory).buffer}
	}
}
