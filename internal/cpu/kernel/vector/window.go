package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A WindowKind says how the taps of a window are combined.
type WindowKind uint8

// The kinds of window.
const (
	Convolve WindowKind = iota // the bias, plus each input times its weight
	MaxPool                    // NaN if an input is; of no inputs, the lowest finite number
	Sum                        // the sum, over Divisor
	Mean                       // the same, but equal inputs give exactly their value; Divisor is their number, or 1 for none
	windowKinds
)

// A Tap is one place in a window: the distances to its input and to its weights.
type Tap struct{ In, Weights int }

// A Window combines the same taps for each of a line of pixels, and each channel by itself: a depthwise convolution or a
// pool, away from the edges or along one.
type Window struct {
	Kind             WindowKind
	In, Out          kernel.Matrix // a row for each pixel
	Pixels, Channels int
	Taps             []Tap
	Weights, Bias    []float32 // for each tap and once, padded to whole vectors
	Divisor          float32
	Epilogue
	args tileArgs
}

// Window computes w, which has at least one pixel and channel. Where its taps run along the line of pixels, a sliding
// kernel loads each input once for all the pixels that read it.
func (s *Set) Window(w *Window) {
	if s.slidePixels == 0 || len(w.Taps) == 0 {
		if s.isForHalves {
			w.halfFallback()
		} else {
			w.fallback()
		}
		return
	}
	var least, most Tap
	for _, t := range w.Taps {
		least.In, most.In = min(least.In, t.In), max(most.In, t.In)
		least.Weights, most.Weights = min(least.Weights, t.Weights), max(most.Weights, t.Weights)
	}
	padded := s.Padded(w.Channels)
	if least != (Tap{}) || w.Kind == Convolve && (most.Weights+padded > len(w.Weights) || padded > len(w.Bias)) {
		panic("vector: the taps of a window are outside its operands")
	}
	p := &w.args
	p.aimOutput(w.Out, &w.Epilogue, w.Pixels, w.Channels)
	p.in, p.inPitch = w.In.Address(w.Pixels, most.In+w.Channels), 4*w.In.Pitch
	p.taps, p.tapsEnd = kernel.Address(w.Taps), kernel.End(w.Taps)
	p.weights, p.bias, p.divisor = kernel.Address(w.Weights), kernel.Address(w.Bias), w.Divisor
	p.unrolled, p.rest = 4*(w.Channels&^(s.windowVectors*s.Lanes-1)), 4*(w.Channels&^(s.Lanes-1))
	p.tail = w.Channels & (s.Lanes - 1)
	if w.Kind == Mean {
		p.run(w.Pixels, 1, s.mean)
		return
	}

	left := w.Pixels
	if run, stride := w.runs(); left >= s.slidePixels && run < len(s.slide) && s.slide[run][stride] != nil {
		p.inGap, p.weightGap = 4*(w.Taps[1].In-w.Taps[0].In), 4*(w.Taps[1].Weights-w.Taps[0].Weights)
		p.run(left/s.slidePixels, s.slidePixels, s.slide[run][stride])
		left %= s.slidePixels
	}
	byPixels := s.window[w.Kind]
	var runs [3]kernel.TileRun
	for _, tiles := range kernel.CoverRows(left, len(byPixels), &runs) {
		p.run(tiles.Count, tiles.Height, byPixels[tiles.Height-1])
	}
}

// runs returns the length of the runs into which weighted taps fall, if they all step evenly along the line of pixels,
// and how many of those steps lie between two pixels. Otherwise it returns zeros.
func (w *Window) runs() (run, stride int) {
	if w.Kind != Convolve || len(w.Taps) < 2 {
		return 0, 0
	}
	gap := func(i int) Tap { return Tap{w.Taps[i].In - w.Taps[i-1].In, w.Taps[i].Weights - w.Taps[i-1].Weights} }
	step := gap(1)
	for run = 2; run < len(w.Taps) && gap(run) == step; {
		run++
	}
	for first := run; first < len(w.Taps); first += run {
		for i := first + 1; i < first+run; i++ {
			if i >= len(w.Taps) || gap(i) != step {
				return 0, 0
			}
		}
	}
	for stride = 1; stride <= 2; stride++ {
		if stride*step.In == w.In.Pitch {
			return run, stride
		}
	}
	return 0, 0
}

func (w *Window) fallback() {
	for pixel := range w.Pixels {
		for c := range w.Channels {
			var sum float32
			at := pixel*w.In.Pitch + c
			switch w.Kind {
			case Convolve:
				sum = w.Bias[c]
				for _, t := range w.Taps {
					sum += w.In.Data[at+t.In] * w.Weights[t.Weights+c]
				}
			case MaxPool:
				sum = w.largest(at)
			default:
				sum = w.average(at)
			}
			w.Out.Data[pixel*w.Out.Pitch+c] = w.apply(sum, pixel, c)
		}
	}
}

func (w *Window) largest(at int) float32 {
	if len(w.Taps) == 0 {
		return -math.MaxFloat32
	}
	largest := float32(math.Inf(-1))
	for _, t := range w.Taps {
		largest = max(largest, w.In.Data[at+t.In])
	}
	return largest
}

func (w *Window) average(at int) float32 {
	var sum, value float32
	equal := w.Kind == Mean
	for _, t := range w.Taps {
		value = w.In.Data[at+t.In]
		sum += value
		equal = equal && value == w.In.Data[at+w.Taps[0].In]
	}
	if equal {
		return value
	}
	return sum / w.Divisor
}
