package kernel

import "math"

// A WindowKind says how the taps of a window are folded.
type WindowKind uint8

// The kinds of window.
const (
	Weighted WindowKind = iota // the bias, plus each input times its weight
	Largest                    // NaN if an input is; of no inputs, the lowest finite number
	Total                      // the sum, over Divisor
	Mean                       // the same, but equal inputs give exactly their value; Divisor is their number, or 1 for none
	windowKinds
)

// A Tap is one place in a window: the distances to its input and to its weights.
type Tap struct{ In, Weights int }

// A Window folds the same taps for each of a line of pixels, and each channel by itself: a depthwise convolution or a
// pool, away from the edges or along one.
type Window struct {
	Kind             WindowKind
	In, Out          Matrix // a row for each pixel
	Pixels, Channels int
	Taps             []Tap
	Weights, Bias    []float32 // for each tap and once, padded to whole vectors
	Divisor          float32
	Epilogue
	args tileArgs
}

// Window computes w, which has at least one pixel and channel.
func (s *Set) Window(w *Window) {
	if s.peak == nil || len(w.Taps) == 0 {
		w.plain()
		return
	}
	var least, most Tap
	for _, t := range w.Taps {
		least.In, most.In = min(least.In, t.In), max(most.In, t.In)
		least.Weights, most.Weights = min(least.Weights, t.Weights), max(most.Weights, t.Weights)
	}
	padded := s.Padded(w.Channels)
	if least != (Tap{}) || w.Kind == Weighted && (most.Weights+padded > len(w.Weights) || padded > len(w.Bias)) {
		panic("kernel: the taps of a window are outside its operands")
	}
	p := &w.args
	p.aim(w.Out, &w.Epilogue, w.Pixels, w.Channels)
	p.in, p.inPitch = w.In.address(w.Pixels, most.In+w.Channels), 4*w.In.Pitch
	p.taps, p.weights, p.bias, p.divisor = address(w.Taps), address(w.Weights), address(w.Bias), w.Divisor
	p.tapsEnd = p.taps + uintptr(16*len(w.Taps))
	p.unrolled, p.rest, p.tail = 4*(w.Channels&^(2*s.Lanes-1)), w.Channels&s.Lanes, w.Channels&(s.Lanes-1)
	if w.Kind == Mean {
		p.repeat(w.Pixels, 1, s.mean)
		return
	}
	left := w.Pixels
	if run, stride := w.runs(); left >= slidePixels && run < len(s.slide) && s.slide[run][stride] != nil {
		p.inGap, p.weightGap = 4*(w.Taps[1].In-w.Taps[0].In), 4*(w.Taps[1].Weights-w.Taps[0].Weights)
		p.repeat(left/slidePixels, slidePixels, s.slide[run][stride])
		left %= slidePixels
	}
	p.cover(left, func(height int) func(*tileArgs) { return s.window[w.Kind][height-1] })
}

// slidePixels is the tile of the kernels that load an input once for all the pixels that read it.
const slidePixels = 4

// runs returns the length of the runs into which weighted taps fall, if they all step evenly along the line of pixels,
// and how many of those steps lie between two pixels. Otherwise it returns zeros.
func (w *Window) runs() (run, stride int) {
	if w.Kind != Weighted || len(w.Taps) < 2 {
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

func (w *Window) plain() {
	for pixel := range w.Pixels {
		for c := range w.Channels {
			var sum float32
			switch at := pixel*w.In.Pitch + c; w.Kind {
			case Weighted:
				sum = w.Bias[c]
				for _, t := range w.Taps {
					sum += w.In.Data[at+t.In] * w.Weights[t.Weights+c]
				}
			case Largest:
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
