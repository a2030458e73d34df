package ref

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Box has the lower and the upper bound along each of two axes.
type Box [2][2]float64

func (b Box) area() float64 { return max(0, b[0][1]-b[0][0]) * max(0, b[1][1]-b[1][0]) }

// IoU returns the intersection over the union, rounded as the threshold was, so that an equal one is not above it.
func (b Box) IoU(other Box) float32 {
	var both Box
	for axis := range both {
		both[axis] = [2]float64{max(b[axis][0], other[axis][0]), min(b[axis][1], other[axis][1])}
	}
	return float32(both.area() / (b.area() + other.area() - both.area()))
}

// BoxOf reads four numbers, which are two opposite corners or else a centre and a size.
func BoxOf[T float32 | float64](numbers []T, centred bool) (box Box) {
	for axis := range box {
		a, b := float64(numbers[axis]), float64(numbers[2+axis])
		if centred {
			a, b = a-b/2, a+b/2
		}
		box[axis] = [2]float64{min(a, b), max(a, b)}
	}
	return box
}

func readBoxes(t *tensor.Tensor, centred bool) []Box {
	numbers := ir.ToFloat64(t)
	boxes := pages.Make[Box](len(numbers) / 4)
	for i := range boxes {
		boxes[i] = BoxOf(numbers[4*i:], centred)
	}
	return boxes
}

// scalarOr returns the one element of an optional input.
func scalarOr(t *tensor.Tensor, otherwise float64) float64 {
	if t == nil {
		return otherwise
	}
	return ir.ToFloat64(t)[0]
}

// nonMaxSuppression is the greedy method: in order of score, it keeps each box that overlaps no kept one too much.
func nonMaxSuppression(op ops.NonMaxSuppression, c *call) {
	scores := ir.ToFloat64(c.in[1])
	maxBoxes := scalarOr(c.input(2), 0) // for each class of each image
	iouThreshold := float32(scalarOr(c.input(3), 0))
	scoreThreshold := scalarOr(c.input(4), math.Inf(-1))
	boxes := readBoxes(c.in[0], op.CentrePointBox)

	classes, count := c.infos[1].Dim(1), c.infos[1].Dim(2)
	var out []int64
	for row := 0; row*count < len(scores); row++ {
		score, image := scores[row*count:][:count], boxes[row/classes*count:]
		candidates := slices.DeleteFunc(ir.Iota(count), func(i int) bool { return !(score[i] > scoreThreshold) })
		slices.SortFunc(candidates, func(a, b int) int { return cmp.Or(cmp.Compare(score[b], score[a]), a-b) })
		var kept []Box
		for _, i := range candidates {
			if float64(len(kept)) >= maxBoxes || c.ctx.Err() != nil {
				break
			}
			if !slices.ContainsFunc(kept, func(b Box) bool { return b.IoU(image[i]) > iouThreshold }) {
				kept = pages.Append(kept, image[i])
				out = pages.Append(out, int64(row/classes), int64(row%classes), int64(i))
			}
		}
	}
	c.out[0] = tensor.Of(out, len(out)/3, 3)
}

func softNonMaxSuppression(c *call) {
	boxes, scores := readBoxes(c.in[0], false), ir.ToFloat64(c.in[1])
	iouThreshold, scoreThreshold, sigma := float32(scalarOr(c.in[3], 0)), scalarOr(c.in[4], 0), scalarOr(c.in[5], 0)
	picks, pickedScores := pages.Make[int64](c.out[0].Len()), pages.Make[float64](c.out[0].Len())

	candidates := slices.DeleteFunc(ir.Iota(len(boxes)), func(i int) bool { return !(scores[i] > scoreThreshold) })
	count := 0
	for ; count < len(picks) && len(candidates) > 0 && c.ctx.Err() == nil; count++ {
		best := slices.MaxFunc(candidates, func(a, b int) int { return cmp.Compare(scores[a], scores[b]) })
		picks[count], pickedScores[count] = int64(best), scores[best]
		candidates = slices.DeleteFunc(candidates, func(i int) bool {
			iou := float64(boxes[best].IoU(boxes[i]))
			if math.IsNaN(iou) { // neither box has an area
				iou = 0
			}
			if sigma > 0 {
				scores[i] *= math.Exp(-iou * iou / (2 * sigma))
			}
			return i == best || iou >= float64(iouThreshold) || !(scores[i] > scoreThreshold)
		})
	}
	store(c.out[0], picks)
	store(c.out[1], pickedScores)
	store(c.out[2], []int64{int64(count)})
}

// A tap is a pixel along one axis and its share in a sample.
type tap struct {
	at     int
	weight float64
}

// binTaps returns two taps for each sample of one bin along an axis of length pixels, on which a region runs from low
// to high.
func binTaps(op ops.RoiAlign, low, high float64, bin, bins, length int) (all []tap) {
	b := op.Bins(low, high, bins, length)
	for i := range b.Samples {
		before, after := b.Taps(bin, i)
		all = append(all, tap{before.At, before.Weight}, tap{after.At, after.Weight})
	}
	return all
}

// roiAlign pools bilinear samples of each bin of each region, as in Mask R-CNN (He et al., 2017).
func roiAlign(op ops.RoiAlign, c *call) error {
	x, regions := ir.ToFloat64(c.in[0]), ir.ToFloat64(c.in[1])
	out := pages.Make[float64](c.out[0].Len())
	images, shape := ir.ToInt64(c.in[2]), c.infos[0].Shape
	height, width, channels := shape[1], shape[2], shape[3]
	for bin := 0; bin < len(out)/channels && c.ctx.Err() == nil; bin++ {
		r, result := bin/op.Width/op.Height, out[bin*channels:][:channels]
		if images[r] < 0 || images[r] >= int64(shape[0]) {
			return fmt.Errorf("region %d lies in image %d of %d", r, images[r], shape[0])
		}

		rows := binTaps(op, regions[4*r+1], regions[4*r+3], bin/op.Width%op.Height, op.Height, height)
		columns := binTaps(op, regions[4*r], regions[4*r+2], bin%op.Width, op.Width, width)
		share := 4 / float64(len(rows)*len(columns)) // each sample has four taps
		for i := range len(rows) * len(columns) {
			if i%len(columns) == 0 && c.ctx.Err() != nil {
				return c.ctx.Err()
			}
			row, column := rows[i/len(columns)], columns[i%len(columns)]
			for k, v := range x[((int(images[r])*height+row.at)*width+column.at)*channels:][:channels] {
				v *= row.weight * column.weight
				if !op.Max {
					result[k] += v * share
				} else if i == 0 || v > result[k] || math.IsNaN(v) {
					result[k] = v
				}
			}
		}
	}
	store(c.out[0], out)
	return nil
}

// maxRoiPool is the pooling of Fast R-CNN (Girshick, 2015).
func maxRoiPool(op ops.MaxRoiPool, c *call) error {
	x, regions := ir.ToFloat64(c.in[0]), ir.ToFloat64(c.in[1])
	out := pages.Make[float64](c.out[0].Len())
	shape := c.infos[0].Shape
	height, width, channels := shape[1], shape[2], shape[3]
	for bin := 0; bin < len(out)/channels && c.ctx.Err() == nil; bin++ {
		r, result := bin/op.Width/op.Height, out[bin*channels:][:channels]
		region := regions[5*r:][:5]
		if !(region[0] > -1 && region[0] < float64(shape[0])) {
			return fmt.Errorf("region %d lies in image %v of %d", r, region[0], shape[0])
		}

		top, bottom := op.BinPixels(region[2], region[4], bin/op.Width%op.Height, op.Height, height)
		left, right := op.BinPixels(region[1], region[3], bin%op.Width, op.Width, width)
		for row := top; row < bottom && left < right; row++ {
			for column := left; column < right; column++ {
				pixel := x[((int(region[0])*height+row)*width+column)*channels:][:channels]
				if row == top && column == left {
					copy(result, pixel)
				}
				for k, v := range pixel {
					result[k] = max(result[k], v)
				}
			}
		}
	}
	store(c.out[0], out)
	return c.ctx.Err()
}
