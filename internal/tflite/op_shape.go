package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func shapes() family {
	return family{"Constants and shapes", lowerings{
		"SHAPE": func(n *node) { n.outCast(n.Add(ir.ShapeOf{}, n.inputParts(0).Value)) },
		"RANK":  func(n *node) { n.out(ir.Scalar(tensor.Int32, float64(n.inputParts(0).Rank()))) },
		"FILL":  eachPart(fill),
		"ZEROS_LIKE": func(n *node) {
			n.out(n.Add(ops.Expand{}, zeroPoint(n.inputTensor(0)), n.shapeOf(n.raw(0))))
		},
		"RANGE":          rangeOfNumbers,
		"WHERE":          func(n *node) { n.out(n.transpose(n.Add(ops.NonZero{}, n.raw(0)), 1, 0)) },
		"BROADCAST_ARGS": broadcastShapes,
		"ONE_HOT":        oneHot,
	}}
}

func fill(n *node, part func(i int) *ir.Value) *ir.Value {
	return n.Add(ops.Expand{}, part(1), n.intList(0))
}

// rangeOfNumbers counts floating-point steps in their own type: from 0 to 0.3 there are three of 0.1, but in float64 four.
func rangeOfNumbers(n *node) {
	const wrongWay = "the step of a range is 0 or leads away from its limit"
	start, limit, step := n.in(0), n.in(1), n.in(2)
	if !ir.IsFloat(start.Type) {
		wide := func(x *ir.Value) *ir.Value { return n.Cast(x, tensor.Int64) }
		distance := n.Map(ir.Sub, wide(limit), wide(start))
		n.requireAtLeast(n.Map(ir.Mul, distance, n.Map(ir.Sign, wide(step))), 0, wrongWay)
		n.out(n.Add(ops.Range{}, start, limit, step))
		return
	}

	steps := n.Map(ir.Div, n.Map(ir.Sub, limit, start), step)
	zero := lower.ScalarLike(steps, 0)
	valid := n.Map(ir.And, n.Map(ir.LessEqual, zero, steps), n.Cast(step, tensor.Bool))
	n.requireAtLeast(n.Cast(valid, tensor.Int32), 1, wrongWay)
	counts := n.Add(ops.Range{}, zero, n.Map(ir.Where, valid, steps, zero), lower.ScalarLike(steps, 1))
	n.out(n.Map(ir.MulAdd, counts, n.scalar(step), n.scalar(start)))
}

// scalar drops the axes of a value of one element.
func (n *node) scalar(x *ir.Value) *ir.Value { return n.reshape(x, ints()) }

func broadcastShapes(n *node) {
	both := n.Add(ops.Expand{}, n.Add(ops.Expand{}, ir.Scalar(tensor.Bool, 0), n.intList(0)), n.intList(1))
	n.outCast(n.Add(ir.ShapeOf{}, both))
}

func oneHot(n *node) {
	indices := n.raw(0)
	rank := indices.Rank() + 1
	axis := n.axis(n.options.integer(0, 0), rank)
	depth := n.Cast(n.raw(1), indices.Type)
	n.requireAtLeast(depth, 0, "the depth is %d, expected at least 0", depth)

	classes := n.Add(ops.Range{}, ir.Scalar(indices.Type, 0), depth, ir.Scalar(indices.Type, 1))
	for range rank - 1 - axis {
		classes = n.unsqueeze(classes, -1)
	}
	hot := n.Map(ir.Equal, n.unsqueeze(indices, axis), classes)
	n.out(n.Map(ir.Where, hot, n.scalar(n.raw(2)), n.scalar(n.raw(3))))
}
