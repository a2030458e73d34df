package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func shapes() family {
	return family{"Constants and shapes", lowerings{
		"SHAPE":          func(n *node) { n.outCast(n.Add(ir.ShapeOf{}, n.parts(0).Value)) },
		"RANK":           func(n *node) { n.out(ir.Scalar(tensor.Int32, float64(n.parts(0).Rank()))) },
		"FILL":           func(n *node) { n.out(n.Add(ir.Expand{}, n.stored(1), n.list(0))) },
		"ZEROS_LIKE":     func(n *node) { n.out(n.Add(ir.Expand{}, n.zero(0), n.Add(ir.ShapeOf{}, n.stored(0)))) },
		"RANGE":          func(n *node) { n.out(n.Add(ir.Range{}, n.all(n.stored)...)) },
		"WHERE":          func(n *node) { n.out(n.transpose(n.Add(ir.NonZero{}, n.stored(0)), 1, 0)) },
		"BROADCAST_ARGS": broadcastShapes,
		"ONE_HOT":        oneHot,
	}}
}

func broadcastShapes(n *node) {
	both := n.Add(ir.Expand{}, n.Add(ir.Expand{}, ir.Scalar(tensor.Bool, 0), n.list(0)), n.list(1))
	n.outCast(n.Add(ir.ShapeOf{}, both))
}

func oneHot(n *node) {
	indices := n.stored(0)
	rank := indices.Rank() + 1
	axis := n.axis(n.options.integer(0, 0), rank)
	classes := n.Add(ir.Range{}, ir.Scalar(indices.Type, 0), n.Cast(n.stored(1), indices.Type), ir.Scalar(indices.Type, 1))
	for range rank - 1 - axis {
		classes = n.unsqueeze(classes, -1)
	}
	n.out(n.Map(ir.Where, n.Map(ir.Equal, n.unsqueeze(indices, axis), classes), n.stored(2), n.stored(3)))
}
