package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

func products() family {
	return family{"Matrix products", lowerings{"FULLY_CONNECTED": fullyConnected, "BATCH_MATMUL": batchMatMul}}
}

// fullyConnected cuts its input into rows as long as those of the weights, unless it is told to keep its dimensions.
func fullyConnected(n *node) {
	if n.options.enum(1) != 0 {
		n.refusef("shuffled weights are not supported")
	}
	x := n.raw(0)
	weights := n.weights(1, 1, 0)
	if !n.options.flag(2) && (x.Rank() != 2 || x.Dim(1) != weights.Dim(0)) {
		x = n.reshape(x, ints(-1), n.dim(weights, 0))
	}
	product := n.Add(ops.MatMul{}, n.dequantise(x, n.inputTensor(0), 0), weights)
	bias := n.bias(2, 0, 1)
	lower.RequireBroadcast(n.Builder, "the bias", bias, n.dim(weights, 1))
	n.outActivated(lower.AddOptional(n.Builder, product, bias), 0)
}

func batchMatMul(n *node) {
	order := func(i int) []int {
		if !n.options.flag(i) {
			return nil
		}
		rank := max(2, n.raw(i).Rank())
		return append(ir.Iota(rank-2), rank-1, rank-2)
	}
	n.out(n.Add(ops.MatMul{}, n.weights(0, order(0)...), n.weights(1, order(1)...)))
}
