package ops

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// AlignedBins are the bins of a region of a RoiAlign along one axis.
type AlignedBins struct {
	Samples     int     // in each bin
	start, size float64 // of the first bin, in pixels
	length      int     // of the axis
}

// Bins divides a region that runs from low to high along an axis of length pixels.
func (r RoiAlign) Bins(low, high float64, bins, length int) AlignedBins {
	b := AlignedBins{Samples: r.SamplingRatio, start: low * r.SpatialScale, size: (high - low) * r.SpatialScale, length: length}
	if r.HalfPixel {
		b.start -= 0.5
	} else {
		b.size = max(b.size, 1)
	}
	b.size /= float64(bins)

	if b.Samples == 0 && b.size > 0 {
		b.Samples = int(min(math.Ceil(b.size), MaxSamplingRatio))
	}
	if length == 0 {
		b.Samples = 0
	}
	return b
}

// Taps returns the two pixels of a sample of a bin. Those of a sample that is more than a pixel outside have no weight.
func (b *AlignedBins) Taps(bin, sample int) (before, after GridTap) {
	at := b.start + (float64(bin)+(float64(sample)+0.5)/float64(b.Samples))*b.size
	if isNear := at >= -1 && at <= float64(b.length); !isNear {
		return GridTap{}, GridTap{}
	}
	if at <= 0 {
		at = 0
	} else if last := float64(b.length - 1); at > last {
		at = last
	}
	whole := int(at)
	fraction := at - float64(whole)
	return GridTap{whole, 1 - fraction}, GridTap{min(whole+1, b.length-1), fraction}
}

// BinPixels returns the pixels of one bin along an axis of length pixels, on which a region runs from low to high. It
// computes in float32, as Caffe and ONNX Runtime do, because the rounding decides which bin an edge belongs to.
func (p MaxRoiPool) BinPixels(low, high float64, bin, bins, length int) (first, end int) {
	pixel := func(at float64) float64 { return math.Round(float64(float32(at) * p.SpatialScale)) }
	start := pixel(low)
	size := float32(max(pixel(high)-start+1, 1)) / float32(bins)
	within := func(offset float64) int { return int(min(max(ir.Truncate(start+offset, false), 0), int64(length))) }
	return within(math.Floor(float64(float32(bin) * size))), within(math.Ceil(float64(float32(bin+1) * size)))
}
