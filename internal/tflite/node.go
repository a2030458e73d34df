package tflite

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A node is an operator of the file while it is being lowered. After a failure its methods hand out placeholders, so
// that a lowering need check nothing but what it indexes or loops over. Every value is ranked until then.
type node struct {
	*graphImporter
	*fileOperator
	outputCount int // how many outputs have their values
}

func (n *node) failf(format string, args ...any) { n.Fail(fmt.Errorf(format, args...)) }

func (n *node) refusef(format string, args ...any) { n.Fail(refusal(fmt.Sprintf(format, args...))) }

// has reports whether an optional input is given.
func (n *node) has(i int) bool {
	return i < len(n.inputIndices) && n.inputIndices[i] != absent
}

// inputTensor returns what the file says of input i.
func (n *node) inputTensor(i int) *fileTensor {
	if !n.has(i) {
		n.failf("input %d is missing", i)
		return &fileTensor{}
	}
	return &n.tensors[n.inputIndices[i]]
}

// outputTensor returns what the file says of the next output.
func (n *node) outputTensor() *fileTensor {
	if n.outputCount >= len(n.outputIndices) {
		n.failf("output %d is missing", n.outputCount)
		return &fileTensor{}
	}
	return &n.tensors[n.outputIndices[n.outputCount]]
}

// inputParts returns input i, which may be complex.
func (n *node) inputParts(i int) value {
	n.inputTensor(i)
	if n.Err != nil {
		return value{Value: ir.Placeholder()}
	}
	return n.value(n.inputIndices[i])
}

// raw returns the elements of input i as they are, even if they are quantised.
func (n *node) raw(i int) *ir.Value {
	v := n.inputParts(i)
	if v.imaginary != nil {
		n.refusef("complex inputs are not supported")
	}
	return v.Value
}

// in returns the numbers that input i stands for.
func (n *node) in(i int) *ir.Value { return n.dequantise(n.raw(i), n.inputTensor(i), 0) }

// inOutputScale reads an input of an operator whose LiteRT kernel works on the stored integers and does not requantise
// them. It uses the quantisation of the next output, which a converter makes the same as the input's.
func (n *node) inOutputScale(i int) *ir.Value {
	from := n.inputTensor(i)
	to := n.outputTensor()
	if from.quantised() && to.quantised() && from.typ() == to.typ() {
		return n.dequantise(n.raw(i), to, 0)
	}
	return n.in(i)
}

// indices returns the integers in input i in a type that primitives take as indices.
func (n *node) indices(i int) *ir.Value {
	v := n.raw(i)
	if v.Type == tensor.Int8 || v.Type == tensor.Int16 {
		return n.Cast(v, tensor.Int32)
	}
	return v
}

// dequantise dequantises x if the tensor that it holds is quantised. Its axis of scales has moved by shift.
func (n *node) dequantise(x *ir.Value, t *fileTensor, shift int) *ir.Value {
	if t.blocks != nil {
		return n.dequantiseBlocks(x, t)
	}
	if !t.quantised() {
		return x
	}
	q, err := n.quantisation(t)
	n.Fail(err)
	return n.Add(ir.Dequantise{Granularity: ir.Granularity{Axis: q.Axis + shift}}, x, q.scale, q.zero)
}

// quantise gives real numbers the form of a tensor.
func (n *node) quantise(y *ir.Value, t *fileTensor) *ir.Value {
	switch {
	case !ir.IsFloat(y.Type):
		return y
	case ir.IsFloat(t.typ()):
		return n.Cast(y, t.typ())
	case !t.quantised() && !t.scaledInt32():
		return y
	}
	q, err := n.quantisation(t)
	n.Fail(err)
	return n.Add(ir.Quantise{Granularity: q.Granularity, To: t.typ()}, n.Cast(y, tensor.Float32), q.scale, q.zero)
}

// requantised returns input i in the form of the next output.
func (n *node) requantised(i int) *ir.Value {
	if !n.outputTensor().quantised() || n.inputTensor(i).sameScale(n.outputTensor()) {
		return n.raw(i)
	}
	return n.quantise(n.in(i), n.outputTensor())
}

// all returns each input, of which there is at least one.
func (n *node) all(input func(i int) *ir.Value) []*ir.Value {
	list := make([]*ir.Value, max(1, len(n.inputIndices)))
	for i := range list {
		list[i] = input(i)
	}
	return list
}

// isComputed reports whether input i is a list of integers that only a run knows.
func (n *node) isComputed(i int) bool {
	_, isKnown := n.indices(i).KnownInts()
	return !isKnown && n.Err == nil
}

// constantInts returns the integers in input i, which must be a constant with a number of them, unless that is
// ir.Unknown.
func (n *node) constantInts(i, count int) []int {
	v := n.indices(i)
	wide, ok := v.KnownInts()
	switch {
	case !ir.IsIndex(v.Type) || v.Len() > 2*ir.MaxRank:
		n.failf("input %d is %v, expected a short list of integers", i, v.Info)
	case !ok:
		n.refusef("input %d must be a constant", i)
	case count != ir.Unknown && len(wide) != count:
		n.failf("input %d has %d numbers, expected %d", i, len(wide), count)
	}
	if n.Err != nil {
		return make([]int, max(count, 0))
	}

	list := make([]int, len(wide))
	for i, e := range wide {
		list[i] = int(min(max(e, -math.MaxInt32), math.MaxInt32))
	}
	return list
}

// axis counts an axis from 0. The rank may be that of a result.
func (n *node) axis(axis, rank int) int {
	axis, err := ir.NormaliseAxis(axis, rank)
	n.Fail(err)
	if n.Err != nil {
		return 0
	}
	return axis
}

// axisSet counts axes from 0, and drops those that are listed again.
func (n *node) axisSet(axes []int, rank int) *ir.Value {
	set := make([]int, len(axes))
	for i, axis := range axes {
		set[i] = n.axis(axis, rank)
	}
	slices.Sort(set)
	return ints(slices.Compact(set)...)
}

// out gives the next output its value, which is quantised if it is real and the file says so.
func (n *node) out(y *ir.Value) { n.outParts(value{Value: n.quantise(y, n.outputTensor())}) }

// outCast gives the next output indices or sizes, in the integer type that the file chooses.
func (n *node) outCast(y *ir.Value) {
	n.Fail(n.outputTensor().supported())
	n.out(n.Cast(y, n.outputTensor().typ()))
}

// outParts gives the next output a value, which may be complex, and checks it against the type that the file declares.
func (n *node) outParts(y value) {
	t := n.outputTensor()
	isHandle := t.element == resourceElement
	if isHandle && n.handles[y.Value] == nil {
		n.Fail(errChosenVariable)
	}
	if !isHandle && (y.imaginary == nil || y.Type != t.partType()) {
		n.Fail(t.supported())
		if y.Type != t.typ() || y.imaginary != nil {
			n.refusef("its result is %v, but tensor %q is %v, which is not supported", y.Type, t.name, t.element)
		}
	}
	if y.Unranked {
		n.refusef("the rank of its result must be known at load")
	}
	if n.Err == nil {
		n.values[n.outputIndices[n.outputCount]] = y
	}
	n.outputCount++
}

// activate applies the fused activation that a field of the options names.
func (n *node) activate(y *ir.Value, field int) *ir.Value {
	code := n.options.enum(field)
	if code >= len(fusedActivations) {
		n.refusef("the fused activation %d is not supported", code)
		return y
	}
	return fusedActivations[code](n, y)
}

// outActivated applies that activation, and gives the result to the next output.
func (n *node) outActivated(y *ir.Value, field int) { n.out(n.activate(y, field)) }
