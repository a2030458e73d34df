package audio

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// A Mel describes a mel spectrogram. Whisper's is Mel{Rate: 16000, Window: 400, Hop: 160, Bands: 80}.
type Mel struct {
	Rate   int // in hertz
	Window int // the samples in a frame, and the length of its FFT: from 2 to 65,536
	Hop    int // the samples from one frame to the next
	Bands  int // from 1 to 1,024
}

// These are far above any model's, and keep the filter bank within 256 MiB.
const maxWindow, maxBands = 1 << 16, 1 << 10

// Spectrogram returns the power in each band of each frame, as float32 [Bands, 1 + samples/Hop]. It first converts the
// clip to mono at m.Rate. It takes no logarithm.
//
// Frame i is centred on sample i·Hop, with the clip reflected at its ends, and has a periodic Hann window. The bands are
// triangles of unit area, evenly spaced on Slaney's mel scale from 0 Hz to Rate/2. That is Whisper's spectrogram, and
// librosa's melspectrogram with pad_mode="reflect".
func (m Mel) Spectrogram(ctx context.Context, c Clip) (*tensor.Tensor, error) {
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	c, err := c.convert(ctx, Mono(), Rate(m.Rate))
	if err != nil {
		return nil, err
	}

	frames := 1 + len(c.Samples)/m.Hop
	result := tensor.New(tensor.Float32, m.Bands, frames)
	power, err := tensor.Data[float32](result)
	if err != nil {
		return nil, err
	}
	model, err := anylane.Compile(m.graph())
	if err != nil {
		return nil, err
	}
	defer model.Close()

	blockFrames := min(frames, blockSamples/m.Window)
	windows := make([]float32, blockFrames*m.Window)
	out := anylane.Tensors{}
	for first := 0; first < frames; first += blockFrames {
		count := min(blockFrames, frames-first)
		for i := range count {
			readReflected(windows[i*m.Window:][:m.Window], c.Samples, (first+i)*m.Hop-m.Window/2)
		}

		in := anylane.Tensors{"frames": tensor.Of(windows[:count*m.Window], count, m.Window)}
		if err := model.RunInto(ctx, in, out); err != nil {
			return nil, err
		}
		block, err := tensor.Data[float32](out["power"])
		if err != nil {
			return nil, err
		}
		for band := range m.Bands {
			copy(power[band*frames+first:], block[band*count:][:count])
		}
	}
	return result, nil
}

func (m Mel) check() error {
	switch {
	case m.Rate < 1:
		return fmt.Errorf("Mel.Rate is %d, expected at least 1", m.Rate)
	case m.Window < 2 || m.Window > maxWindow:
		return fmt.Errorf("Mel.Window is %d, expected 2 to %d", m.Window, maxWindow)
	case m.Hop < 1:
		return fmt.Errorf("Mel.Hop is %d, expected at least 1", m.Hop)
	case m.Bands < 1 || m.Bands > maxBands:
		return fmt.Errorf("Mel.Bands is %d, expected 1 to %d", m.Bands, maxBands)
	}
	return nil
}

// readReflected fills dst from a position in samples, which are reflected about their first and last as often as it takes.
func readReflected(dst, samples []float32, start int) {
	if start >= 0 && start+len(dst) <= len(samples) {
		copy(dst, samples[start:])
		return
	}
	if len(samples) == 0 {
		clear(dst)
		return
	}

	period := max(1, 2*(len(samples)-1))
	for i := range dst {
		position := max(start+i, -start-i) % period
		dst[i] = samples[min(position, period-position)]
	}
}

// graph turns "frames" [count, Window] into "power" [Bands, count].
func (m Mel) graph() *graph.Graph {
	hann := make([]float32, m.Window)
	for i := range hann {
		hann[i] = float32(0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(m.Window)))
	}

	g := graph.New()
	frames := g.Input("frames", tensor.Float32, g.Dim("count"), m.Window)
	spectrum := g.Reshape(g.RealFFT(g.Mul(frames, g.Const(tensor.Of(hann, m.Window)))), 0, -1)
	g.Output("power", g.Transpose(g.MatMul(g.Mul(spectrum, spectrum), g.Const(m.filterBank()))))
	return g
}

// filterBank returns [2·bins, Bands]. Each bin's row is there twice, so that the product also adds the squares of its
// real and imaginary parts.
func (m Mel) filterBank() *tensor.Tensor {
	bins := m.Window/2 + 1
	spacing := hertzToMel(float64(m.Rate)/2) / float64(m.Bands+1)
	weights := make([]float32, 2*bins*m.Bands)
	for band := range m.Bands {
		edge := func(i int) float64 { return melToHertz(spacing * float64(band+i)) }
		low, centre, high := edge(0), edge(1), edge(2)
		for bin := range bins {
			hertz := float64(bin) * float64(m.Rate) / float64(m.Window)
			triangle := max(0, min((hertz-low)/(centre-low), (high-hertz)/(high-centre)))
			weight := float32(triangle * 2 / (high - low))
			weights[2*bin*m.Bands+band] = weight
			weights[(2*bin+1)*m.Bands+band] = weight
		}
	}
	return tensor.Of(weights, 2*bins, m.Bands)
}

// The mel scale of Slaney's Auditory Toolbox is linear up to a break. Above that, 27 mels multiply the frequency by 6.4.
const breakHertz, breakMel = 1000, 15

var logHertzPerMel = math.Log(6.4) / 27

func hertzToMel(hertz float64) float64 {
	if hertz < breakHertz {
		return hertz * breakMel / breakHertz
	}
	return breakMel + math.Log(hertz/breakHertz)/logHertzPerMel
}

func melToHertz(mel float64) float64 {
	if mel < breakMel {
		return mel * breakHertz / breakMel
	}
	return breakHertz * math.Exp((mel-breakMel)*logHertzPerMel)
}
