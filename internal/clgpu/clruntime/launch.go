package clruntime

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
)

// A Launch is the work of a step: a program over a grid of work-items.
type Launch struct {
	program    *clcache.Program
	GlobalSize [3]int
	GroupSize  int // a power of two
	// GroupWidth is how many of a group's items lie along the first dimension, if the others can take the rest. It is 0
	// in a launch of one dimension, whose groups are never cut down to its size.
	GroupWidth   int
	MinGroupSize int  // the program works with no smaller group
	countsGroups bool // GlobalSize does, and not work-items
	arguments    []argument
	assertion    ops.Assertion // what an index out of range means
	fault        error         // or else the whole error
	// Prebuild are the programs that the node may need for other shapes. They are built now, so that those build
	// nothing.
	Prebuild []*clcache.Program
	combinable
}

type argumentKind uint8

const (
	wordsArgument  argumentKind = iota
	bufferArgument              // the allocation that holds buffer
	offsetArgument              // where buffer is in it, in elements of words[1] bytes, plus words[0]
	imageArgument
	arenaImageArgument    // the arena that holds buffer, as an image in the format words[0]
	zeroPixelArgument     // a pixel of that image which is zero
	faultArgument         // the state's record of an index out of range
	splitCountersArgument // the state's counts of the groups that have done their part of a tile
	stepArgument          // the number of the step
)

// An argument is what a launch knows of a kernel's argument. Only a state knows the allocations.
type argument struct {
	kind   argumentKind
	count  uint8
	words  [4]int32
	buffer *backend.Buffer
	image  *opencl.Image
}

// NewLaunch starts a launch whose first argument is the number of its work-items.
func (e *Engine) NewLaunch(s kernels.Spec, items int) *Launch {
	l := e.newLaunch(s, [3]int{items, 1, 1})
	l.Ints(items)
	return l
}

// NewGridLaunch starts a launch of a kernel that includes grid.cl. Its first argument is the size of the grid.
func (e *Engine) NewGridLaunch(s kernels.Spec, x, y, z int) *Launch {
	l := e.newLaunch(s, [3]int{x, y, z})
	l.GroupWidth = l.GroupSize
	l.Vector(x, y, z, 1)
	return l
}

// NewGroupLaunch is NewGridLaunch for a grid of work-groups, whose number stays the same if a driver allows only smaller
// ones. A group's items lie along the first dimension.
func (e *Engine) NewGroupLaunch(s kernels.Spec, x, y, z int) *Launch {
	l := e.newLaunch(s, [3]int{x, y, z})
	l.countsGroups = true
	l.Vector(x, y, z, 1)
	return l
}

func (e *Engine) newLaunch(s kernels.Spec, size [3]int) *Launch {
	return &Launch{program: e.Program(s), GlobalSize: size, GroupSize: e.Family.GroupSize,
		arguments: make([]argument, 0, 32)}
}

// Vector adds an int, an int2 or an int4.
func (l *Launch) Vector(values ...int) {
	a := argument{count: uint8(len(values))}
	for i, v := range values {
		a.words[i] = int32(v)
	}
	l.arguments = append(l.arguments, a)
}

// Ints adds an argument for each value.
func (l *Launch) Ints(values ...int) {
	for _, v := range values {
		l.Vector(v)
	}
}

// Float adds a float.
func (l *Launch) Float(value float64) { l.Vector(int(int32(math.Float32bits(float32(value))))) }

// Operand adds the two arguments of INPUT or OUTPUT. One without memory, which the kernel must leave alone, may get
// some other allocation, since not every driver takes a null pointer.
func (l *Launch) Operand(o backend.Operand) {
	l.arguments = append(l.arguments, argument{kind: bufferArgument, buffer: o.Buffer},
		argument{kind: offsetArgument, buffer: o.Buffer,
			words: [4]int32{int32(o.Offset), int32(ir.ElementSize(StorageType(o)))}})
}

// Strided adds an operand of four axes, then its strides.
func (l *Launch) Strided(o backend.Operand) {
	l.Operand(o)
	l.Vector(o.Strides...)
}

// Image adds an image in place of an operand's buffer, and the place of the operand's first element in it.
func (l *Launch) Image(image *opencl.Image, o backend.Operand) {
	l.Operand(o)
	l.arguments[len(l.arguments)-2] = argument{kind: imageArgument, image: image}
}

// ArenaImage is Image for an operand that [Device.HasArenaImage] accepts.
func (l *Launch) ArenaImage(o backend.Operand) {
	l.Operand(o)
	l.arguments[len(l.arguments)-2] = imageOfArena(arenaImageArgument, o)
}

// ZeroPixel adds the place of a pixel of zeros in the image of an operand's arena.
func (l *Launch) ZeroPixel(o backend.Operand) {
	l.arguments = append(l.arguments, imageOfArena(zeroPixelArgument, o))
}

func imageOfArena(kind argumentKind, o backend.Operand) argument {
	return argument{kind: kind, buffer: o.Buffer, words: [4]int32{int32(ImageFormats[StorageType(o)])}}
}

// IndexFault adds the record in which a kernel reports an index out of range, and the number of its step.
func (l *Launch) IndexFault(assertion ops.Assertion) {
	l.assertion = assertion
	l.arguments = append(l.arguments, argument{kind: faultArgument}, argument{kind: stepArgument})
}

// Fault is IndexFault for a kernel that records only its step, which fails the run with err.
func (l *Launch) Fault(err error) {
	l.IndexFault(ops.Assertion{})
	l.fault = err
}

// explain returns the error for what a launch has recorded.
func (l *Launch) explain(record [4]int32) error {
	if l.fault != nil {
		return l.fault
	}
	_, err := ops.NormaliseIndex(int64(record[2])<<32|int64(uint32(record[1])), int(record[3]), true)
	return l.assertion.Explain(err)
}

// SplitCounters adds the counters with which the work-groups of a split-K tile find the last to finish.
func (l *Launch) SplitCounters(used bool) {
	kind := bufferArgument
	if used {
		kind = splitCountersArgument
	}
	l.arguments = append(l.arguments, argument{kind: kind})
}
