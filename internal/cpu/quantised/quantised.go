// Package quantised has the CPU's quantised layers: int8 products, convolutions and max pooling, and products with
// block-quantised weights. Each is a format of the driver in package gemm.
//
//	int8.go        preparing and planning the int8 layers
//	format.go      their place in the driver's loops
//	small.go       a product so small that it goes round those
//	amx.go         a product on the tiles of x86
//	pack.go        packing int8 weights
//	parameters.go  each channel's zero-point terms, scale and bias
//	input.go       converting and padding the input
//	linepool.go    max pooling a line at a time
//	requantise.go  recognising an epilogue that only requantises
//	lstm.go        the integer LSTM, which calls the kernels itself
//	dynamic.go     the product in a float32 LSTM with quantised weights, which does too
//	range.go       quantising a value by its own range
//	table.go       a function of the requantised byte, as a table
//	chain.go       element-wise chains from bytes to bytes
//	block.go       block-quantised weights, and their product with float32
//	dot.go         their product with activations that are quantised to int8 in each run
//	dotpack.go     packing them for that
//	gather.go      looking up embeddings in either packing
//
// The int8 kernels multiply unsigned inputs x by signed weights w as they are. As in Jacob et al., "Quantization and
// training of neural networks for efficient integer-arithmetic-only inference" (2018), the zero points come in through
//
//	Σ (x − xZero)(w − wZero) = Σ x·w − xZero · Σ w − wZero · Σ (x − xZero)
//
// The second term is what an accumulator starts from. The third needs the sum of each row, which is a product with a column
// of ones; symmetric weights do without it. Depthwise weights are packed in 16 bits, with their zero point taken off, and
// then rearranged if the kernel takes four taps at once.
package quantised

import (
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/tensor"
)

// A local is what each worker needs to call the kernels.
type local struct {
	requantisation matrix.Requantisation
	blocks         matrix.BlockCall
	quantisation   matrix.Quantisation
	dot            matrix.DotCall
	stateCall      matrix.Call
	rescaling      vector.Rescaling
	small          matrix.Call
	tile           pointwise.Tile
	bytes          vector.Quantised
	fold           vector.FoldArgs
	column         unpackedColumn // in the scratch
}

var locals = task.NewLocal[local]()

func (l *local) Forget() {
	l.requantisation, l.blocks = matrix.Requantisation{}, matrix.BlockCall{}
	l.quantisation.Forget()
	l.dot.Forget()
	l.stateCall.Forget()
	l.rescaling = vector.Rescaling{}
	l.small.Forget()
	l.fold.Forget()
	l.column = unpackedColumn{}
	l.tile.Operands, l.bytes = pointwise.Operands{}, vector.Quantised{}
}

// signFlip returns the bit that turns a byte of one type into the same number in the other: int8 less 128 or uint8 plus 128.
func signFlip(from, to tensor.Type) byte {
	if from == to {
		return 0
	}
	return 0x80
}
