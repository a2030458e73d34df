package indexing

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A nonZero first marks the elements in a bit set. That counts them, and they are then listed with no branch for each.
type nonZero struct {
	shaper
	marks       []uint64
	coordinates []int64 // of a row
}

// NonZero returns a kernel for ops.NonZero.
func NonZero() backend.DynamicKernel { return new(nonZero) }

func (*nonZero) Name() string { return "nonzero" }

func (k *nonZero) Run(ctx context.Context, in, out []*tensor.Tensor) error {
	x, count := in[0], 0
	if err := resize(ctx, &k.marks, (x.Len()+63)/64); err != nil {
		return err
	}
	if !eachPiece(ctx, x.Len(), func(first, end int) { count += mark(k.marks[first/64:], x, first, end) }) {
		return ctx.Err()
	}

	shape := x.Shape()
	listed, err := k.resetIndices(ctx, out[0], len(shape), count)
	if err != nil || len(listed) == 0 {
		return err
	}
	if err := resize(ctx, &k.coordinates, len(shape)-1); err != nil {
		return err
	}
	k.list(ctx, listed, shape, count)
	return ctx.Err()
}

// mark sets a bit for each element from first up to end that is not zero, and counts them.
func mark(marks []uint64, x *tensor.Tensor, first, end int) (count int) {
	significant := uint64(math.MaxUint64)
	if ir.IsFloat(x.Type()) { // but for the sign
		significant >>= 65 - x.Type().Bits()
	}
	data := x.Bytes()
	switch ir.ElementSize(x.Type()) {
	case 1:
		markBytes(marks, data[first:end])
	case 2:
		markWords(marks, kernel.As[uint16](data)[first:end], uint16(significant))
	case 4:
		markWords(marks, kernel.As[uint32](data)[first:end], uint32(significant))
	default:
		markWords(marks, kernel.As[uint64](data)[first:end], significant)
	}

	for _, word := range marks[:(end-first+63)/64] {
		count += bits.OnesCount64(word)
	}
	return count
}

func markWords[T uint8 | uint16 | uint32 | uint64](marks []uint64, x []T, significant T) {
	for i := 0; len(x) > 0; i++ {
		group := x[:min(64, len(x))]
		var word uint64
		for j := len(group) - 1; j >= 0; j-- {
			word = 2*word + uint64(oneIf(group[j]&significant != 0))
		}
		marks[i], x = word, x[len(group):]
	}
}

// markBytes takes eight at once. A sum carries any low bit of a byte into its top one, and a product collects those.
func markBytes(marks []uint64, x []byte) {
	const low, collector = 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	whole := len(x) / 64
	for i := range whole {
		group := (*[64]byte)(x[64*i:])
		var word uint64
		for j := range 8 {
			eight := binary.LittleEndian.Uint64(group[8*j:])
			tops := ((eight&low + low) | eight) &^ low
			word |= tops * collector >> 56 << (8 * j)
		}
		marks[i] = word
	}
	markWords(marks[whole:], x[64*whole:], math.MaxUint8)
}

// list writes the coordinates of the marked elements. It first puts their places where the last coordinates belong.
func (k *nonZero) list(ctx context.Context, out []int64, shape []int, count int) {
	last := len(shape) - 1
	places, found := out[last*count:], 0
	listed := eachPiece(ctx, len(k.marks), func(first, end int) {
		next := found
		for i := first; i < end; i++ {
			for word := k.marks[i]; word != 0; word &= word - 1 {
				places[next] = int64(64*i + bits.TrailingZeros64(word))
				next++
			}
		}
		found = next
	})
	if !listed || last == 0 {
		return
	}

	length := int64(shape[last])
	clear(k.coordinates)
	var start int64 // of the row that those are of
	eachPiece(ctx, count, func(first, end int) {
		for first < end {
			start = k.advance(shape, start, places[first])
			next := first
			for rowStart := start; next < end && places[next]-rowStart < length; next++ {
				places[next] -= rowStart
			}
			for axis, coordinate := range k.coordinates {
				run := out[axis*count:][first:next]
				for i := range run {
					run[i] = coordinate
				}
			}
			first = next
		}
	})
}

// advance moves the coordinates from the row with one start to the row of a later place, and returns its start.
func (k *nonZero) advance(shape []int, start, place int64) int64 {
	last := len(shape) - 1
	rows := (place - start) / int64(shape[last])
	for axis, carry := last-1, rows; carry > 0; axis-- {
		k.coordinates[axis] += carry
		carry = 0
		if length := int64(shape[axis]); k.coordinates[axis] >= length {
			carry, k.coordinates[axis] = k.coordinates[axis]/length, k.coordinates[axis]%length
		}
	}
	return start + rows*int64(shape[last])
}
