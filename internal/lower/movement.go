package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
)

// Rearrange splits the axes of x, reorders the parts and merges them again. A pattern has a word for each axis and a
// letter for each part, slowest first: from "n h w ijc" to "n hi wj c" moves depth to space. The sizes, which must be
// above 0, give all but one part of each axis of x.
func Rearrange(b *ir.Builder, x *ir.Value, from, to string, sizes map[rune]int) *ir.Value {
	axes := strings.Fields(from)
	if !x.Unranked && x.Rank() != len(axes) {
		b.Fail(fmt.Errorf("the input has shape %v, expected %d dimensions", x.Shape, len(axes)))
	}
	lengths, split := map[rune]*ir.Value{}, []*ir.Value{}
	for axis, word := range axes {
		rest := Dim(b, x, axis)
		for _, part := range word {
			size, given := sizes[part]
			if !given {
				continue
			}
			if known, ok := rest.KnownInts(); size < 1 || ok && known[0]%int64(size) != 0 {
				b.Fail(fmt.Errorf("cannot divide axis %d of %v into blocks of %d", axis, x.Shape, size))
			}
			lengths[part] = ir.Ints(size)
			rest = b.Map(ir.Div, rest, lengths[part])
		}
		for _, part := range word {
			if lengths[part] == nil {
				lengths[part] = rest
			}
			split = append(split, lengths[part])
		}
	}
	var order []int
	var merged []*ir.Value
	for word := range strings.FieldsSeq(to) {
		length := lengths[rune(word[0])]
		for i, part := range word {
			if order = append(order, strings.IndexRune(strings.Join(axes, ""), part)); i > 0 {
				length = b.Map(ir.Mul, length, lengths[part])
			}
		}
		merged = append(merged, length)
	}
	return Reshape(b, b.Add(ir.Transpose{Order: order}, Reshape(b, x, split...)), merged...)
}

// Tile repeats a ranked x as often along each axis as a list says. It gives each axis a new one before it, broadcasts
// those, and merges the pairs.
func Tile(b *ir.Builder, x, repeats *ir.Value) *ir.Value {
	repeats = List(b, repeats)
	if given := repeats.Len(); given != ir.Unknown && given != x.Rank() {
		b.Fail(fmt.Errorf("got %d repeats for %d dimensions", given, x.Rank()))
	}
	none, one := ir.Ints[int](), ir.Ints(1)
	spread, stretched, merged := []*ir.Value{none}, []*ir.Value{none}, []*ir.Value{none}
	for axis := range x.Rank() {
		d, times := Dim(b, x, axis), b.Add(ir.Gather{}, repeats, ir.Ints(axis))
		spread, stretched = append(spread, one, d), append(stretched, times, one)
		merged = append(merged, b.Map(ir.Mul, d, times))
	}
	return Reshape(b, b.Add(ir.Expand{}, Reshape(b, x, spread...), List(b, stretched...)), merged...)
}

// Slice keeps the part of x between two places along an axis.
func Slice(b *ir.Builder, x *ir.Value, axis int, from, to *ir.Value) *ir.Value {
	return b.Add(ir.Slice{}, x, List(b, from), List(b, to), ir.Ints(axis))
}

// Split cuts x along an axis into count parts, whose lengths are listed.
func Split(b *ir.Builder, x *ir.Value, axis int, lengths *ir.Value, count int) (parts []*ir.Value) {
	if given := lengths.Len(); given != ir.Unknown && given != count {
		b.Fail(fmt.Errorf("got %d lengths for %d parts", given, count))
	}
	start := ir.Ints(0)
	for i := 0; i < count && b.Err == nil; i++ {
		end := b.Map(ir.Add, start, b.Add(ir.Gather{}, List(b, lengths), ir.Ints(i)))
		parts, start = append(parts, Slice(b, x, axis, start, end)), end
	}
	listed, _ := lengths.Ints()
	total, known := start.KnownInts()
	if whole := x.Dim(axis); known && (whole != ir.Unknown && total[0] != int64(whole) ||
		slices.ContainsFunc(listed, func(n int64) bool { return n < 0 })) {
		b.Fail(fmt.Errorf("cannot split axis %d of %v into %v", axis, x.Info, listed))
	}
	return parts
}
