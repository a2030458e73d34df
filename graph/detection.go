package graph

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// NonMaxSuppression picks, for each image and class, up to limit of the best boxes. The boxes [N, count, 4] are two
// opposite corners each, and the scores are [N, classes, count]. A box is dropped if its score is not above minScore, or
// if its intersection over union with one that was picked is above maxOverlap. The result is int64 [picked, 3]: image,
// class and box.
func (g *Graph) NonMaxSuppression(boxes, scores Value, limit int, maxOverlap, minScore float64) Value {
	if limit < 0 || !(maxOverlap >= 0 && maxOverlap <= 1) {
		return g.fail(fmt.Errorf("got a limit of %d and an overlap of %v, expected 0 or more and 0 to 1", limit, maxOverlap))
	}
	return g.apply(ops.NonMaxSuppression{}, boxes, scores, g.ints(limit),
		g.Scalar(tensor.Float32, maxOverlap), g.Scalar(tensor.Float32, minScore))
}

// RoiAlign resamples regions of x [N, H, W, C] to [count, height, width, C], by averaging. The regions [count, 4] are
// left, top, right and bottom in pixels, whose centres lie at halves; images [count] says which image each is in.
func (g *Graph) RoiAlign(x, regions, images Value, height, width int) Value {
	return g.apply(ops.RoiAlign{Height: height, Width: width, SpatialScale: 1, HalfPixel: true}, x, regions, images)
}
