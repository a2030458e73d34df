package lower

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Rearrange splits the axes of x, reorders the parts and merges them again. A pattern has a word for each axis and a
// letter for each part, slowest first: from "n h w ijc" to "n hi wj c" moves depth to space. The sizes, which must be
// above 0, give all but one part of each axis of x. The notation is like that of einops.
func Rearrange(b *ir.Builder, x *ir.Value, from, to string, sizes map[rune]int) *ir.Value {
	axes := strings.Fields(from)
	RequireRank(b, "the input", x, len(axes))

	lengths := map[rune]*ir.Value{}
	var split []*ir.Value
	for axis, word := range axes {
		rest := Dim(b, x, axis)
		for _, part := range word {
			size, given := sizes[part]
			if !given {
				continue
			}
			lengths[part] = ir.Ints(size)
			message := fmt.Sprintf("cannot divide axis %d of %%v into blocks of %d", axis, size)
			Require(b, lengths[part], ir.AtLeast, ir.Ints(1), message, Shape(b, x))
			Require(b, rest, ir.MultipleOf, lengths[part], message, Shape(b, x))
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
			order = append(order, strings.IndexRune(strings.Join(axes, ""), part))
			if i > 0 {
				length = b.Map(ir.Mul, length, lengths[part])
			}
		}
		merged = append(merged, length)
	}
	return Reshape(b, b.Add(ops.Transpose{Perm: order}, Reshape(b, x, split...)), merged...)
}

// Tile repeats a ranked x as often along each axis as a list says. It gives each axis a new one before it, broadcasts
// those, and merges the pairs.
func Tile(b *ir.Builder, x, repeats *ir.Value) *ir.Value {
	repeats = JoinInts(b, repeats)
	given, rank := Shape(b, repeats), Shape(b, Shape(b, x))
	Require(b, given, ir.Matches, rank, "got %d repeats for %d dimensions", given, rank)

	none, one := ir.Ints[int](), ir.Ints(1)
	split, expanded, merged := []*ir.Value{none}, []*ir.Value{none}, []*ir.Value{none}
	for axis := range x.Rank() {
		d := Dim(b, x, axis)
		times := b.Add(ops.Gather{}, repeats, ir.Ints(axis))
		split, expanded = append(split, one, d), append(expanded, times, one)
		merged = append(merged, b.Map(ir.Mul, d, times))
	}
	return Reshape(b, b.Add(ops.Expand{}, Reshape(b, x, split...), JoinInts(b, expanded...)), merged...)
}

// Slice keeps the part of x between two indices along an axis.
func Slice(b *ir.Builder, x *ir.Value, axis int, from, to *ir.Value) *ir.Value {
	return b.Add(ops.Slice{}, x, JoinInts(b, from), JoinInts(b, to), ir.Ints(axis))
}

// Split cuts x along an axis into count parts, whose lengths are listed.
func Split(b *ir.Builder, x *ir.Value, axis int, lengths *ir.Value, count int) (parts []*ir.Value) {
	lengths = JoinInts(b, lengths)
	given := Shape(b, lengths)
	Require(b, given, ir.Matches, ir.Ints(count), "got %d lengths for %d parts", given, ir.Ints(count))
	RequireSplit(b, x, axis, lengths)

	start := ir.Ints(0)
	for i := 0; i < count && b.Err == nil; i++ {
		end := b.Map(ir.Add, start, b.Add(ops.Gather{}, lengths, ir.Ints(i)))
		parts = append(parts, Slice(b, x, axis, start, end))
		start = end
	}
	return parts
}

// RequireSplit asserts that a list of lengths divides an axis of x.
func RequireSplit(b *ir.Builder, x *ir.Value, axis int, lengths *ir.Value) {
	message := fmt.Sprintf("cannot split axis %d of %%v into %%v", axis)
	shape, whole := Shape(b, x), Dim(b, x, axis)
	Require(b, lengths, ir.AtLeast, ir.Ints(0), message, shape, lengths)

	// Each length is capped just above the whole, so that the sum cannot wrap round to it.
	capped := lengths
	if listed, known := lengths.KnownInts(); !known || slices.ContainsFunc(listed, isHuge) {
		capped = b.Map(ir.Min, lengths, b.Map(ir.Add, whole, ir.Ints(1)))
	}
	total := b.Add(ops.Reduce{Kind: ops.ReduceSum, KeepDims: true}, capped)
	Require(b, total, ir.Matches, whole, message, shape, lengths)
}

func isHuge(length int64) bool { return length > math.MaxInt32 }
