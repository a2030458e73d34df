package clgpu

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
)

// A launch is the work of a step: a function over one dimension of work-items.
type launch struct {
	function  *function
	items     int
	group     int  // a power of two
	exact     bool // the function works with no smaller group
	arguments []argument
	// spares are the functions that the node may need for other shapes. They are built now, so that those build
	// nothing.
	spares []*function
}

type argumentKind uint8

const (
	wordsArgument  argumentKind = iota
	bufferArgument              // the allocation that holds buffer
	offsetArgument              // where buffer is in it, in elements of words[1] bytes, plus words[0]
	imageArgument
	faultArgument    // the state's record of an index out of range
	arrivalsArgument // the state's counts of the groups that have done their part of a tile
	stepArgument     // the number of the step
)

// An argument is what a launch knows of a kernel's argument. Only a state knows the allocations.
type argument struct {
	kind   argumentKind
	count  uint8
	words  [4]int32
	buffer *backend.Buffer
	image  *opencl.Image
}

// launch starts a launch whose first argument is the number of its work-items.
func (e *engine) launch(s spec, items int) *launch {
	l := &launch{function: e.function(s), items: items, group: e.family.group, arguments: make([]argument, 0, 32)}
	l.ints(items)
	return l
}

// vector adds an int, an int2 or an int4.
func (l *launch) vector(values ...int) {
	a := argument{count: uint8(len(values))}
	for i, v := range values {
		a.words[i] = int32(v)
	}
	l.arguments = append(l.arguments, a)
}

// ints adds an argument for each value.
func (l *launch) ints(values ...int) {
	for _, v := range values {
		l.vector(v)
	}
}

func (l *launch) float(value float64) { l.vector(int(int32(math.Float32bits(float32(value))))) }

// operand adds the two arguments of INPUT or OUTPUT. One without memory, which the kernel must leave alone, may get some
// other allocation, since not every driver takes a null pointer.
func (l *launch) operand(o backend.Operand) {
	l.arguments = append(l.arguments, argument{kind: bufferArgument, buffer: o.Buffer},
		argument{kind: offsetArgument, buffer: o.Buffer,
			words: [4]int32{int32(o.Offset), int32(ir.ElementSize(stored(o)))}})
}

// strided adds an operand of four axes, then its strides.
func (l *launch) strided(o backend.Operand) {
	l.operand(o)
	l.vector(o.Strides...)
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
