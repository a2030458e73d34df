package pixel

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// The horizontal pass of a separable resize, in fixed point.
//
// The assembly needs no gather. It makes a quad, which is 16 bytes of results, by loading a window of 16 input bytes
// and shuffling it (PSHUFB, TBL) with a table that is worked out beforehand. The more an image shrinks, the fewer of a
// quad's results fit one window. The quads then overlap in the output, and each overwrites the unused end of the one
// before.

const (
	quadBytes = 16
	zeroIndex = 128 // makes a shuffle give 0
)

// An Interpolation is how a row is resampled, and so what the result holds.
type Interpolation uint8

// The interpolations, in the order of their kernels.
const (
	Nearest   Interpolation = iota // one tap; the results are bytes
	Linear                         // two taps; int16 in Q7, for VerticalLinear
	Polyphase                      // any number; int32 with WeightBits, for RoundSums
)

// resultSize returns the bytes in a result.
func (i Interpolation) resultSize() int { return 1 << i }

// A Resampler holds the tables with which rows of one width are resampled to another.
type Resampler struct {
	Interpolation
	Count    int // results in a row
	OutBytes int // that they need, with room for all of the last quad

	channels, taps int
	inBytes        int
	firstTaps      []int32 // for each output pixel, the offset of its first tap
	weights        []int32 // for each output pixel and tap

	// The rest is for the assembly, and unset where Go does the work.
	outStep     int       // bytes between quads in the output
	windows     []uintptr // for each quad, the offset of its window
	shuffles    []byte    // for each quad
	quadWeights []byte    // Linear: a Q15 fraction for each result. Polyphase: int32, by vector and then by tap.
}

// NewResampler takes the pixels in an input row, and for each output pixel the indices and weights of its taps, which
// are neighbours.
func (s *Set) NewResampler(
	kind Interpolation, pixels, channels, taps int, index []int32, weights []float64,
) *Resampler {
	h := &Resampler{
		Interpolation: kind, Count: len(index) / taps * channels,
		channels: channels, taps: taps, inBytes: pixels * channels, weights: FixedWeights(weights),
	}
	h.OutBytes = h.Count * kind.resultSize()
	for i := 0; i < len(index); i += taps {
		h.firstTaps = append(h.firstTaps, index[i]*int32(channels))
	}

	if s.kernels[horizontalNearest+kernelID(kind)] != nil {
		h.planQuads(4 * s.Lanes)
	}
	return h
}

// planQuads makes the assembly's tables, unless the row is too short for a window.
func (h *Resampler) planQuads(vectorBytes int) {
	// Linear finds both taps in one window. Polyphase slides the window by a pixel for each tap.
	secondTap, slide := 0, (h.taps-1)*h.channels
	if h.Interpolation == Linear {
		secondTap, slide = slide, 0
	}
	lastWindow := h.inBytes - slide - quadBytes
	if lastWindow < 0 {
		return
	}

	offsets := make([]int, h.Count) // of each result's first tap
	for i := range offsets {
		offsets[i] = int(h.firstTaps[i/h.channels]) + i%h.channels
	}
	size := h.resultSize()
	perQuad := quadBytes / size
	for !fitWindows(offsets, perQuad, secondTap) {
		perQuad--
	}

	quadsPerVector := vectorBytes / quadBytes
	perVector := perQuad * quadsPerVector
	quads := (h.Count + perVector - 1) / perVector * quadsPerVector
	h.outStep = perQuad * size
	h.OutBytes = (quads-1)*h.outStep + quadBytes
	h.windows = make([]uintptr, quads)
	h.shuffles = slices.Repeat([]byte{zeroIndex}, quadBytes*quads)
	switch h.Interpolation {
	case Linear:
		h.quadWeights = make([]byte, quadBytes*quads)
	case Polyphase:
		h.quadWeights = make([]byte, quadBytes*quads*h.taps)
	}

	for quad := 0; quad*perQuad < h.Count; quad++ {
		group := offsets[quad*perQuad : min((quad+1)*perQuad, h.Count)]
		window := min(slices.Min(group), lastWindow)
		h.windows[quad] = uintptr(window)
		for i, offset := range group {
			at := quadBytes*quad + i*size
			weights := h.weights[(quad*perQuad+i)/h.channels*h.taps:][:h.taps]
			h.shuffles[at] = byte(offset - window)
			switch h.Interpolation {
			case Linear:
				h.shuffles[at+1] = byte(offset + secondTap - window)
				elements[int16](h.quadWeights[at:], 1)[0] = int16(toQ15(weights[h.taps-1]))
			case Polyphase:
				for tap, w := range weights {
					vector := at/vectorBytes*h.taps + tap
					elements[int32](h.quadWeights[vector*vectorBytes+at%vectorBytes:], 1)[0] = w
				}
			}
		}
	}
}

// fitWindows reports whether the taps of every so many results lie within one window.
func fitWindows(offsets []int, perQuad, secondTap int) bool {
	for group := range slices.Chunk(offsets, perQuad) {
		if slices.Max(group)+secondTap-slices.Min(group) >= quadBytes {
			return false
		}
	}
	return true
}

// ResampleHorizontal resamples r.In[0] into r.Out, which has h.OutBytes. It ignores r.Count. The resampler must be from
// this set.
func (s *Set) ResampleHorizontal(r *Row, h *Resampler) {
	if h.windows == nil {
		h.resampleInGo(r.Out, r.In[0])
		return
	}

	p := &r.args
	p.in[0], p.out[0] = checkedAddress(r.In[0], h.inBytes), checkedAddress(r.Out, h.OutBytes)
	p.inEnd = p.in[0] + uintptr(h.taps*h.channels)
	p.pixelBytes, p.outStep = h.channels, h.outStep
	p.windows, p.windowsEnd = addressRange(h.windows)
	p.shuffles, p.weights = kernel.Address(h.shuffles), kernel.Address(h.quadWeights)
	s.kernels[horizontalNearest+kernelID(h.Interpolation)](p)
}

func (h *Resampler) resampleInGo(out, in []byte) {
	for pixel, first := range h.firstTaps {
		weights := h.weights[pixel*h.taps:][:h.taps]
		for c := range h.channels {
			i := pixel*h.channels + c
			taps := in[int(first)+c:]
			switch h.Interpolation {
			case Nearest:
				out[i] = taps[0]
			case Linear:
				a, b := int(taps[0])<<7, int(taps[(h.taps-1)*h.channels])<<7
				elements[int16](out, h.Count)[i] = int16(lerpQ15(a, b, toQ15(weights[h.taps-1])))
			default:
				sum := int32(1 << (WeightBits - 1))
				for tap, w := range weights {
					sum += w * int32(taps[tap*h.channels])
				}
				elements[int32](out, h.Count)[i] = sum
			}
		}
	}
}

// RoundSums makes bytes of a row of Polyphase results, which already include the half that rounds them.
func (s *Set) RoundSums(r *Row) {
	if run := s.lookup(roundSums, r.Count, 1); run != nil {
		run(r.bind(4, 1))
		return
	}

	for i, sum := range elements[int32](r.In[0], r.Count) {
		r.Out[i] = saturate(int(sum >> WeightBits))
	}
}
