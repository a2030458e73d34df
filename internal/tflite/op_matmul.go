package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func products() family {
	return family{"Matrix products", lowerings{"FULLY_CONNECTED": fullyConnected, "BATCH_MATMUL": batchMatMul}}
}

func fullyConnected(n *node) {
	const formatField, specificationField = 1, 5
	if n.options.enum(formatField) != 0 {
		n.refusef("shuffled weights are not supported")
	}
	if len(n.options.bytes(specificationField)) > 0 {
		n.refusef("a quant_spec is not supported")
	}

	var packed *packedMatrix
	if n.inputTensor(1).blocks != nil {
		packed = n.packedMatrix(1)
	}
	var product *ir.Value
	if packed != nil {
		x := n.Cast(n.inputRows(ints(packed.op.Depth)), tensor.Float32)
		product = n.Add(packed.op, append([]*ir.Value{x}, packed.operands...)...)
	} else {
		weights := n.weights(1, 1, 0)
		product = n.Add(ops.MatMul{}, n.inOneType(n.inputRows(n.dim(weights, 0)), weights)...)
	}

	terms := n.inOneType(product, n.bias(2, 0, 1))
	lower.RequireBroadcast(n.Builder, "the bias", terms[1], n.dim(product, -1))
	n.outActivated(lower.AddOptional(n.Builder, terms[0], terms[1]), 0)
}

// inputRows cuts the input of a fully connected layer into rows of a depth, unless it is told to keep its dimensions.
func (n *node) inputRows(depth *ir.Value) *ir.Value {
	x := n.raw(0)
	known, _ := depth.KnownInts()
	if !n.options.flag(2) && (x.Rank() != 2 || !slices.Equal(known, []int64{int64(x.Dim(1))})) {
		x = n.reshape(x, ints(-1), depth)
	}
	return n.dequantise(x, n.inputTensor(0), 0)
}

func batchMatMul(n *node) {
	order := func(i int) []int {
		if !n.options.flag(i) {
			return nil
		}
		rank := max(2, n.raw(i).Rank())
		return append(ir.Iota(rank-2), rank-1, rank-2)
	}
	if !ir.Is8Bit(n.inputTensor(0).typ()) || n.outputTensor().typ() != tensor.Int32 {
		n.out(n.Add(ops.MatMul{}, n.inOneType(n.weights(0, order(0)...), n.weights(1, order(1)...))...))
		return
	}

	// LiteRT then gives the sums of the stored integers' products, whatever their scales and zero points.
	operands := []*ir.Value{n.raw(0), n.raw(1)}
	for i, x := range operands {
		if order(i) != nil {
			operands[i] = n.transpose(x, order(i)...)
		}
		operands = append(operands, lower.ScalarLike(x, 0))
	}
	n.out(n.Add(ops.IntegerProduct{Op: ops.MatMul{}}, operands...))
}
