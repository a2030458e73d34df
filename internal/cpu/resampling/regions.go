package resampling

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A regionTask pools the bins of some regions of a stack of images. A tile is a run of rows of bins.
type regionTask struct {
	x, regions, images, out backend.Operand
	kind                    vector.SparseKind
	// listRow lists a row of the bins of a region.
	listRow func(t *regionTask, w *task.Worker, list *tapList, region, row int) error
	tiles   int
}

// usualBinTaps stands in for those of a bin, which depend on the region: two by two bilinear samples.
const usualBinTaps = 16

func prepareRegions(e *task.Engine, op ir.Op, prepared regionTask) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		if in[0].Buffer == nil {
			return e.PlanReference(b, op, in, out[0])
		}
		t, shape := prepared, out[0].Shape
		t.x, t.regions, t.images, t.out = in[0], in[1], in[len(in)-1], out[0]
		t.tiles = countTiles(e, shape[0]*shape[1], shape[2]*usualBinTaps, shape[3])
		b.Emit("regions", &task.Step{Task: &t, Tiles: t.tiles, Scratch: shape[3], Scalar: shape[3] == 1})
		return nil
	}}
}

func (t *regionTask) Tile(w *task.Worker, tile int) {
	shape := t.out.Shape
	first, end := task.Span(shape[0]*shape[1], t.tiles, tile)
	out := task.Elements[float32](w, t.out)[first*shape[2]*shape[3]:]
	list := beginTaps(w, t.kind, out, task.Elements[float32](w, t.x), shape[3])
	for row := first; row < end && !w.Cancelled(); row++ {
		if err := t.listRow(t, w, list, row/shape[1], row%shape[1]); err != nil {
			w.Fail(err)
			return
		}
	}
	list.flush(w)
}

// start returns where a pixel of an image is.
func (t *regionTask) start(image, row, column int) int {
	shape := t.x.Shape
	return ((image*shape[1]+row)*shape[2] + column) * shape[3]
}

// RoiAlign prepares an ops.RoiAlign of float32.
func RoiAlign(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.RoiAlign)
	t := regionTask{kind: vector.WeightedSum, listRow: aligner{op}.listRow}
	if op.Max {
		t.kind = vector.WeightedMax
	}
	return prepareRegions(e, op, t)
}

type aligner struct{ ops.RoiAlign }

func (a aligner) listRow(t *regionTask, w *task.Worker, list *tapList, region, row int) error {
	var image int64
	if t.images.Type == tensor.Int32 {
		image = int64(task.Elements[int32](w, t.images)[region])
	} else {
		image = task.Elements[int64](w, t.images)[region]
	}
	if image < 0 || image >= int64(t.x.Shape[0]) {
		return fmt.Errorf("region %d lies in image %d of %d", region, image, t.x.Shape[0])
	}

	corners := task.Elements[float32](w, t.regions)[4*region:]
	down := a.Bins(float64(corners[1]), float64(corners[3]), a.Height, t.x.Shape[1])
	across := a.Bins(float64(corners[0]), float64(corners[2]), a.Width, t.x.Shape[2])
	share := 1 / float64(down.Samples*across.Samples)
	if a.Max {
		share = 1
	}

	taps := 4 * down.Samples * across.Samples
	for column := range a.Width {
		list.beginRow(w, taps)
		for i := 0; i < down.Samples && (taps <= mostTaps || !w.Cancelled()); i++ {
			above, below := down.Taps(row, i)
			top, bottom := t.start(int(image), above.At, 0), t.start(int(image), below.At, 0)
			for j := range across.Samples {
				left, right := across.Taps(column, j)
				list.addToLong(w, top+left.At*t.x.Shape[3], float32(above.Weight*left.Weight*share))
				list.add(top+right.At*t.x.Shape[3], float32(above.Weight*right.Weight*share)) // a list holds whole samples
				list.add(bottom+left.At*t.x.Shape[3], float32(below.Weight*left.Weight*share))
				list.add(bottom+right.At*t.x.Shape[3], float32(below.Weight*right.Weight*share))
			}
		}
		if taps == 0 {
			list.endEmptyRow(w)
			continue
		}
		list.endRow(w)
	}
	return nil
}

// MaxRoiPool prepares an ops.MaxRoiPool of float32.
func MaxRoiPool(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.MaxRoiPool)
	return prepareRegions(e, op, regionTask{kind: vector.WeightedMax, listRow: pooler{op}.listRow})
}

type pooler struct{ ops.MaxRoiPool }

func (p pooler) listRow(t *regionTask, w *task.Worker, list *tapList, region, row int) error {
	given := task.Elements[float32](w, t.regions)[5*region:]
	image, corners := float64(given[0]), given[1:]
	if isImage := image > -1 && image < float64(t.x.Shape[0]); !isImage {
		return fmt.Errorf("region %d lies in image %v of %d", region, image, t.x.Shape[0])
	}

	top, bottom := p.BinPixels(float64(corners[1]), float64(corners[3]), row, p.Height, t.x.Shape[1])
	for column := range p.Width {
		left, right := p.BinPixels(float64(corners[0]), float64(corners[2]), column, p.Width, t.x.Shape[2])
		if top >= bottom || left >= right {
			list.endEmptyRow(w)
			continue
		}
		list.beginRow(w, (bottom-top)*(right-left))
		for y := top; y < bottom; y++ {
			for x := left; x < right; x++ {
				list.addToLong(w, t.start(int(image), y, x), 1)
			}
		}
		list.endRow(w)
	}
	return nil
}
