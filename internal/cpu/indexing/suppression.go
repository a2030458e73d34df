package indexing

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A suppressor is greedy non-maximum suppression: in order of score, it keeps each box that overlaps no kept one too much.
type suppressor struct {
	ops.NonMaxSuppression
	shaper
	candidates, spare []entry
	kept              []ref.Box
	picks             []int64
	vectors           *vector.Set
	outlines          vector.Boxes // of those that are kept
	haveBiases        bool         // all of those do

	limit               int64
	overlap, leastScore float32
}

// CanSuppress reports whether NonMaxSuppression takes the types of a node's inputs.
func CanSuppress(n *ir.Node) bool {
	return !slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && ir.IsFloat(v.Type) && v.Type != tensor.Float32 })
}

// NonMaxSuppression returns a kernel for an ops.NonMaxSuppression.
func NonMaxSuppression(op ops.NonMaxSuppression, vectors *vector.Set) backend.DynamicKernel {
	return &suppressor{NonMaxSuppression: op, vectors: vectors}
}

func (*suppressor) Name() string { return "suppression" }

// scalarOr returns the one element of an optional input, if that holds T.
func scalarOr[T float32 | int32 | int64](in []*tensor.Tensor, i int, typ tensor.Type, otherwise T) T {
	if i >= len(in) || in[i].Type() != typ {
		return otherwise
	}
	return kernel.As[T](in[i].Bytes())[0]
}

func (k *suppressor) Run(ctx context.Context, in, out []*tensor.Tensor) error {
	boxes, scores := kernel.As[float32](in[0].Bytes()), kernel.As[float32](in[1].Bytes())
	classes, count := in[1].Shape()[1], in[1].Shape()[2]
	k.limit = scalarOr(in, 2, tensor.Int64, int64(scalarOr[int32](in, 2, tensor.Int32, 0)))
	k.overlap = scalarOr[float32](in, 3, tensor.Float32, 0)
	k.leastScore = scalarOr(in, 4, tensor.Float32, float32(math.Inf(-1)))

	length := min(count, len(scores))
	floats := k.vectors.BoxFloats(int(min(int64(length), max(k.limit, 0))))
	if err := cmp.Or(resize(ctx, &k.candidates, length), resize(ctx, &k.spare, length), resize(ctx, &k.outlines.Data, floats)); err != nil {
		return err
	}
	k.picks = k.picks[:0]
	for row := 0; row*count < len(scores) && k.limit > 0 && ctx.Err() == nil; row++ {
		image := row / classes
		k.pick(ctx, k.rank(ctx, scores[row*count:][:count]), boxes[4*image*count:], image, row%classes)
	}

	picks, err := k.resetIndices(ctx, out[0], len(k.picks)/3, 3)
	copy(picks, k.picks)
	return cmp.Or(err, ctx.Err())
}

// rank returns the boxes whose scores are high enough, from the best.
func (k *suppressor) rank(ctx context.Context, scores []float32) []entry {
	count, descending := 0, newOrder(tensor.Float32, true)
	eachPiece(ctx, len(scores), func(first, end int) {
		passed, least, n := k.candidates[count:], k.leastScore, 0
		for i, score := range scores[first:end] {
			passed[n].index = first + i
			n += oneIf(score > least)
		}
		descending.load(passed[:n], kernel.As[byte](scores), 1)
		count += n
	})
	sortBest(ctx, k.candidates[:count], k.spare, count)
	return k.candidates[:count]
}

func (k *suppressor) pick(ctx context.Context, ranked []entry, boxes []float32, image, class int) {
	k.kept, k.haveBiases = k.kept[:0], true
	for _, candidate := range ranked {
		if int64(len(k.kept)) >= k.limit || ctx.Err() != nil {
			return
		}
		box := ref.BoxOf(boxes[4*candidate.index:], k.CentrePointBox)
		if outline := k.outlineOf(&box); !k.isSuppressed(&box, outline) {
			k.vectors.SetBox(&k.outlines, len(k.kept), outline)
			k.kept, k.haveBiases = pages.Append(k.kept, box), k.haveBiases && outline.Bias != 0
			k.picks = pages.Append(k.picks, int64(image), int64(class), int64(candidate.index))
		}
	}
}

// outlineOf returns a box for a test in float32 that errs only towards suppression. The IoU is above t just where the
// intersection is above t/(1 + t) of the sum of the areas, so that share of its area is the bias.
func (k *suppressor) outlineOf(box *ref.Box) vector.Box {
	const margin = 0x1p-20 // for the roundings of the test
	outwards := func(v, direction float64) float32 { return float32(v + direction*margin*math.Abs(v)) }
	outline := vector.Box{
		Top: outwards(box[0][0], -1), Bottom: outwards(box[0][1], 1), Left: outwards(box[1][0], -1), Right: outwards(box[1][1], 1),
	}

	// Beyond these bounds the test could underflow or overflow. Without a bias it proves nothing.
	isOrdinary := func(v float64) bool { return v > 1e-9 && v < 1e9 }
	height, width, t := box[0][1]-box[0][0], box[1][1]-box[1][0], float64(k.overlap)
	if isOrdinary(height) && isOrdinary(width) && isOrdinary(t) {
		outline.Bias = float32(-(1 - margin) * t / (1 + t) * height * width)
	}
	return outline
}

// doubtOf bounds what the margins of an outline, and those of any other, can add to the result of the test.
func doubtOf(outline vector.Box) float64 {
	top, bottom, left, right := float64(outline.Top), float64(outline.Bottom), float64(outline.Left), float64(outline.Right)
	return 0x1p-16 * (math.Abs(top) + math.Abs(bottom) + math.Abs(left) + math.Abs(right)) * (bottom - top + right - left)
}

// isSuppressed lets a vector kernel decide for most boxes. For the rest it computes the IoU of those that meet, which four
// comparisons tell with one branch.
func (k *suppressor) isSuppressed(box *ref.Box, outline vector.Box) bool {
	if len(k.kept) == 0 {
		return false
	}
	switch excess := k.vectors.Overlap(&k.outlines, len(k.kept), outline); {
	case excess < 0:
		return false
	case k.haveBiases && outline.Bias != 0 && float64(excess) > doubtOf(outline):
		return true
	}

	top, bottom, left, right := box[0][0], box[0][1], box[1][0], box[1][1]
	always := oneIf(k.overlap < 0)
	for i := range k.kept {
		other := &k.kept[i]
		meets := oneIf(top < other[0][1]) & oneIf(other[0][0] < bottom) & oneIf(left < other[1][1]) & oneIf(other[1][0] < right)
		if meets|always != 0 && other.IoU(*box) > k.overlap {
			return true
		}
	}
	return false
}
