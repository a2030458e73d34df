package tflite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func detections() family {
	return family{"Detection", lowerings{
		"TFLite_Detection_PostProcess": detectionPostProcess,
		"NON_MAX_SUPPRESSION_V4":       nonMaxSuppression(false), "NON_MAX_SUPPRESSION_V5": nonMaxSuppression(true),
	}}
}

// nonMaxSuppression returns indices and their number. The soft form also takes a sigma, and returns scores between the two.
func nonMaxSuppression(soft bool) func(*node) {
	return func(n *node) {
		sigma := ir.Scalar(tensor.Float32, 0)
		if soft {
			sigma = n.failIfAny(n.in(5), n.mapScalars(ir.Less, n.in(5), 0), "a negative sigma")
		}

		picked := n.AddAll(ops.SoftNonMaxSuppression{}, n.in(0), n.in(1), n.indices(2), n.in(3), n.in(4), sigma)
		if picked == nil {
			return
		}
		n.outCast(picked[0])
		if soft {
			n.out(picked[1])
		}
		n.outCast(picked[2])
	}
}

// maxDetections bounds each count in the options, so that their product fits 32 bits.
const maxDetections = 1 << 15

// A detector is the last operator of an SSD. It takes, for each anchor, a box relative to it and a score for each
// class, and returns the best boxes with their classes, their scores and their number. Unused rows are zero.
type detector struct {
	*node
	settings map[string]float64
}

func (d detector) setting(name string) float64 {
	v, ok := d.settings[name]
	if !ok {
		d.failf("the option %q is missing", name)
	}
	return v
}

func (d detector) count(name string) int {
	v := d.setting(name)
	if !(v >= 1 && v <= maxDetections) {
		d.refusef("the option %q is %v; only 1 to %d is supported", name, v, maxDetections)
		return 1
	}
	return int(v)
}

func detectionPostProcess(n *node) {
	settings, ok := readFlexMap(n.customOptions)
	if !ok {
		n.failf("its options are not a FlexBuffer map")
		return
	}

	d := detector{n, settings}
	limit := d.count("max_detections")
	classes := d.count("num_classes")
	classesPerBox := d.count("max_classes_per_detection")
	d.checkShapes(classes)
	// The scores may start with one for the background.
	scores := n.slice(n.reshape(n.in(1), n.dimRange(n.raw(1), 1, 3)), 1, -classes, toEnd)
	boxes := d.decodeBoxes()
	var found detected
	if settings["use_regular_nms"] != 0 {
		found = d.regularNMS(boxes, scores, limit)
	} else {
		found = d.fastNMS(boxes, scores, limit, min(classesPerBox, classes), classesPerBox)
	}

	filled := func(rows *ir.Value, shape ...int) *ir.Value {
		missing := n.Map(ir.Sub, ints(limit*classesPerBox), n.dim(rows, 0))
		return n.reshape(n.Add(ops.Pad{}, rows, n.concat(0, ints(0), missing), nil, ints(0)), ints(shape...))
	}
	n.out(filled(found.boxes, 1, limit*classesPerBox, 4))
	n.out(filled(n.Cast(found.classes, tensor.Float32), 1, limit*classesPerBox))
	n.out(filled(found.scores, 1, limit*classesPerBox))
	n.out(n.Cast(found.count, tensor.Float32))
}

func (d detector) checkShapes(classes int) {
	anchors, given := d.dim(d.raw(0), 1), d.dim(d.raw(1), 2)
	d.requireShape("the list of anchors", d.raw(2), anchors, ints(4))
	d.requireAtLeast(d.dim(d.raw(0), 2), 4, "a box has %d numbers, expected at least 4", d.dim(d.raw(0), 2))

	const message = "there are scores for %d classes, expected %d and perhaps the background"
	d.requireAtLeast(given, classes, message, given, ints(classes))
	d.requireAtLeast(d.Map(ir.Sub, ints(classes+1), given), 0, message, given, ints(classes))
}

// decodeBoxes returns the corners of each box, from a centre and the logarithm of a size that are relative to its
// anchor's.
func (d detector) decodeBoxes() *ir.Value {
	encodings := d.reshape(d.in(0), d.dimRange(d.raw(0), 1, 3))
	anchors := d.in(2)
	part := func(from int, y, x string) *ir.Value {
		scales := tensor.Of([]float32{float32(d.setting(y)), float32(d.setting(x))}, 2)
		return d.Map(ir.Div, d.slice(encodings, 1, from, from+2), ir.Const(scales))
	}
	sizes := d.slice(anchors, 1, 2, 4)
	centre := d.Map(ir.MulAdd, part(0, "y_scale", "x_scale"), sizes, d.slice(anchors, 1, 0, 2))
	half := d.mapScalars(ir.Mul, d.Map(ir.Mul, d.Map(ir.Exp, part(2, "h_scale", "w_scale")), sizes), 0.5)
	return d.concat(1, d.Map(ir.Sub, centre, half), d.Map(ir.Add, centre, half))
}

// detected has a row for each class of each box that is kept.
type detected struct{ boxes, classes, scores, count *ir.Value }

// suppress returns the class and the anchor of the boxes that are kept, by class and then from the best. The scores are
// [anchors, classes].
func (d detector) suppress(boxes, scores *ir.Value, limit int) (classes, anchors *ir.Value) {
	// A score may equal TFLite's threshold, but must exceed that of the primitive.
	threshold := math.Nextafter32(float32(d.setting("nms_score_threshold")), float32(math.Inf(-1)))
	kept := d.Add(ops.NonMaxSuppression{}, d.unsqueeze(boxes, 0), d.unsqueeze(d.transpose(scores, 1, 0), 0),
		ints(limit),
		ir.Scalar(tensor.Float32, d.setting("nms_iou_threshold")), ir.Scalar(tensor.Float32, float64(threshold)))
	return d.sliceAt(kept, 1, 1), d.sliceAt(kept, 1, 2)
}

// topK returns the largest elements along the last axis, and their indices.
func (d detector) topK(x, count *ir.Value) (values, indices *ir.Value) {
	if found := d.AddAll(ops.TopK{Axis: -1}, x, count); found != nil {
		return found[0], found[1]
	}
	return ir.Placeholder(), ir.Placeholder()
}

// fastNMS lets each box compete with its best score, and reports its best classes in a fixed number of rows.
func (d detector) fastNMS(boxes, scores *ir.Value, limit, classes, rows int) detected {
	_, anchors := d.suppress(boxes, d.Add(ops.Reduce{Kind: ops.ReduceMax, KeepDims: true}, scores, ints(1)), limit)
	values, indices := d.topK(d.Add(ops.Gather{}, scores, anchors), ints(classes))
	corners := d.Add(ops.Expand{}, d.unsqueeze(d.Add(ops.Gather{}, boxes, anchors), 1), ints(classes, 4))
	padRows := func(x *ir.Value, shape ...int) *ir.Value {
		x = d.Add(ops.Pad{}, x, ints(0, rows-classes), nil, ints(1))
		return d.reshape(x, d.Map(ir.Mul, d.dim(x, 0), ints(rows)), ints(shape...))
	}
	return detected{padRows(corners, 4), padRows(indices), padRows(values), d.dim(anchors, 0)}
}

// regularNMS lets boxes compete within each class, and keeps the best of all.
func (d detector) regularNMS(boxes, scores *ir.Value, limit int) detected {
	const name, usual = "detections_per_class", 100
	if _, given := d.settings[name]; !given {
		d.settings[name] = usual
	}
	classes, anchors := d.suppress(boxes, scores, d.count(name))
	count := d.Map(ir.Min, d.dim(anchors, 0), ints(limit))
	pairs := d.concat(1, d.unsqueeze(anchors, 1), d.unsqueeze(classes, 1))
	values, indices := d.topK(d.Add(ops.GatherND{}, scores, pairs), count)
	corners := d.Add(ops.Gather{}, boxes, d.Add(ops.Gather{}, anchors, indices))
	return detected{corners, d.Add(ops.Gather{}, classes, indices), values, count}
}
