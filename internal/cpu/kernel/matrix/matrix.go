// Package matrix holds the GEMM micro-kernels, as a table of descriptors.
//
// As in BLIS (Van Zee and van de Geijn, 2015), a micro-kernel computes one MR × NR tile of C = A·B in registers, and its
// descriptor says how it wants the operands. The driver in package gemm does the rest: cache blocking, threads and
// epilogues. A is read in place, through a list of where its rows start, like XNNPACK's indirection buffer. B is packed
// into panels of NR columns.
//
//	matrix.go      the descriptor, and the choice of one by the processor's features
//	multiply.go    the call of a kernel: its operands, their checks, and the loop over panels and tiles
//	prepared.go    a small call, with all that is done once
//	schedule.go    the choice of a tile for the core that a thread is on
//	fallback.go    the kernels in Go
//	float16.go     products of halves
//	bfloat16.go    products of bfloat16, and rounding to it
//	uniform.go     products of float64 and of integers, and squared distances
//	int8.go        what some integer kernels also do: row sums, requantising in registers, grouped taps
//	amx.go         products on AMX, and its instructions in Go
//	requantise.go  from int32 accumulators to float32 or to quantised values
//	block.go       block-quantised weights of 4 or 8 bits
//	blockdot.go    the same weights, times activations that are quantised in blocks too
//	quantise.go    from float32 to those activations
//	kernels_*.go   the table for each architecture; asmgen writes these and the assembly
package matrix

import (
	"iter"

	"github.com/anylane/anylane/internal/cpu/kernel/isa"
)

// A Format is the arithmetic that a kernel does. Kernels of one format give the same results, but for rounding.
type Format uint8

// The formats.
const (
	Float32       Format = iota // float32 throughout
	Int8                        // uint8 times int8, summed exactly in int32
	Int8AMX                     // the same, by an AMXCall
	Int8Depthwise               // each column of uint8 times its own int16 weight for each tap, summed in int32
	Int8MaxPool                 // the largest uint8 of each column over the taps; there is no B
	BlockInt4                   // float32 times 4-bit weights with a scale and a zero point for each block
	BlockInt8                   // the same with 8-bit weights
	BlockCodebook               // the same with 4-bit weights that stand for the entries of a table
	BlockDotInt4                // int8 times 4-bit weights, with a scale for each block of both
	BlockDotInt8                // the same with 8-bit weights
	Float16                     // halves, with the long sums in float32
	BFloat16                    // pairs of bfloat16, summed in float32
	BFloat16AMX                 // the same, by an AMXCall
	Float64                     // float64 throughout
	Int32                       // integers of 32 bits
	Int64                       // integers of 64 bits
	Distances32                 // float32, with the square of a difference in place of each product
	Distances64                 // the same in float64
	numFormats
)

// IsChannelwise reports whether column j of C reads only column j of A.
func (f Format) IsChannelwise() bool { return f == Int8Depthwise || f == Int8MaxPool }

// An Element is the type of an operand as a kernel reads or writes it.
type Element uint8

// The element types.
const (
	None Element = iota
	U4
	U8
	I8
	U16
	I16
	F16
	I32
	U32
	F32
	U64
	F64
)

var elementBits = [...]int{U4: 4, U8: 8, I8: 8, U16: 16, I16: 16, F16: 16, I32: 32, U32: 32, F32: 32, U64: 64, F64: 64}

// Bits returns the size of an element.
func (e Element) Bits() int { return elementBits[e] }

// Size returns the bytes in an element, or 0 for U4.
func (e Element) Size() int { return elementBits[e] >> 3 }

// A Kernel describes one micro-kernel.
type Kernel struct {
	Name   string
	Format Format
	Needs  isa.Features

	// A may be wider than the format says. On x86 an Int8 kernel without VNNI wants it widened to U16.
	A, B, C Element
	// AOffset is subtracted from each element of A. It is 128 where the instruction multiplies only signed bytes, or else 0.
	AOffset int32
	// ReadsHalfScales says that the scales of a DotLayout may be float16.
	ReadsHalfScales bool

	// MR and NR are the rows and columns of the largest tile. Smaller ones come in multiples of RowStep, which is 1
	// or, as I8MM multiplies two rows at once, 2. Their columns come in multiples of ColumnStep, which is a power of 2.
	MR, NR              int
	RowStep, ColumnStep int
	// KR is the depth step: so many consecutive elements of a column lie side by side in a panel of B. It is a power of
	// 2.
	KR int

	tiles      [][]func(*tileArgs) // by rows in RowSteps, then by columns in ColumnSteps
	unroll     int                 // the bytes of a row of A in one turn of their main loop
	gemv       func(*tileArgs)     // optional: one row times gemvPanels panels at once
	gemvPanels int
	peak       func(*tileArgs) // optional: nothing but the multiply-adds of the largest tile, for Peak
	fallback   func(*Call)     // in place of the tiles

	// schedules optionally has the largest tile again for some kinds of core. Each gives the same bits as the one in tiles.
	schedules [isa.NumPipelines]func(*tileArgs)

	rowSums        *Kernel // optional: see ForRowSums
	smallWeights   *Kernel // optional: see ForWeights
	tapGroup       int     // optional: see ArrangeDepthwise
	requantisesAll bool    // in registers, for any columns, zero points and residual

	amx          *amxKernels      // nil for those in Go
	requantisers *requantisers    // nil for those in Go
	blockGEMV    func(*blockArgs) // nil for the one in Go
	dequantise   func(*blockArgs) // likewise

	round      func(*roundArgs) // nil for the one in Go
	roundLanes int

	dotTiles       []func(*dotArgs)    // by rows; nil for those in Go
	quantiseBlocks func(*quantiseArgs) // likewise
}

// Padded rounds a count of columns up to the width that they take in a panel.
func (k *Kernel) Padded(columns int) int { return (columns + k.ColumnStep - 1) &^ (k.ColumnStep - 1) }

// Usable yields the kernels of a format that need no more than the given features, the fastest first. The last is in Go.
func Usable(format Format, features isa.Features) iter.Seq[*Kernel] {
	return func(yield func(*Kernel) bool) {
		for i := range accelerated {
			k := &accelerated[i]
			if k.Format == format && features.Has(k.Needs) && !yield(k) {
				return
			}
		}
		yield(&fallbacks[format])
	}
}

// A Set has a kernel for each format.
type Set [numFormats]*Kernel

// Select returns the fastest kernels that need no more than the given features.
func Select(features isa.Features) (best Set) {
	for format := range numFormats {
		for k := range Usable(format, features) {
			best[format] = k
			break
		}
	}
	return best
}
