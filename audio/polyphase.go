package audio

import (
	"context"
	"math"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// The low-pass filter. Kaiser's formulas give its length and β for 106 dB and a transition from 96% to 104% of the
// lower rate's Nyquist frequency. That leaves 10 dB over what [Rate] promises, for the rounding of long float32 sums.
//
// A transition below the Nyquist frequency would let nothing alias, but would dull the top band of a speech model's features.
const (
	filterRadius = 88   // in samples of the lower rate
	kaiserBeta   = 10.8 // trades the width of the transition for attenuation
)

// A polyphase filter changes the rate by a ratio of small numbers.
//
// The input is cut into rows of stride samples, and each row gives phases outputs. Every output of a row has its own set
// of taps, which reach into the neighbouring rows. That is a convolution over the rows with stride channels in and phases
// channels out, and so runs as a matrix product.
type polyphase struct {
	phases, stride int
	radius         int // how many input samples before a row its taps start
	width          int // how many rows the taps span

	model   *anylane.Model
	in, out anylane.Tensors
}

// newPolyphase returns a filter that makes up outputs of down inputs. The band that it keeps is a fraction of the input's.
func newPolyphase(up, down int, band float64) (*polyphase, error) {
	// A row has several periods if one would leave vector lanes empty, but not so many that most taps are zero.
	const wantedPhases, longestStride = 32, 512
	periods := max(1, min((wantedPhases+up-1)/up, longestStride/down))
	p := &polyphase{phases: up * periods, stride: down * periods, radius: int(math.Ceil(filterRadius / band))}
	p.width = 1 + (2*p.radius+p.stride-1)/p.stride

	span := p.width * p.stride
	taps := make([]float32, p.phases*span)
	for phase := range p.phases {
		centre := float64(p.radius) + float64(phase*down)/float64(up)
		for i := phase * down / up; i <= phase*down/up+2*p.radius; i++ {
			taps[phase*span+i] = float32(band * windowedSinc((float64(i)-centre)*band))
		}
	}

	g := graph.New()
	rows := g.Input("rows", tensor.Float32, 1, 1, g.Dim("rows"), p.stride)
	g.Output("filtered", g.Conv2D(rows, g.Const(tensor.Of(taps, p.phases, 1, p.width, p.stride))))
	var err error
	p.model, err = anylane.Compile(g)
	p.in, p.out = anylane.Tensors{"rows": new(tensor.Tensor)}, anylane.Tensors{}
	return p, err
}

// windowedSinc is the filter's impulse response, at a time in samples of the lower rate.
func windowedSinc(t float64) float64 {
	if t == 0 {
		return 1
	}
	edge := t / filterRadius
	if math.Abs(edge) >= 1 {
		return 0
	}
	window := besselI0(kaiserBeta*math.Sqrt(1-edge*edge)) / kaiserPeak
	return math.Sin(math.Pi*t) / (math.Pi * t) * window
}

var kaiserPeak = besselI0(kaiserBeta)

// besselI0 sums the power series of the modified Bessel function of the first kind and order 0.
func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-10*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

// rows returns the first row, and the number of rows, that hold the outputs from start up to end.
func (p *polyphase) rows(start, end int64) (first int64, count int) {
	phases := int64(p.phases)
	first = start / phases
	if start%phases < 0 {
		first--
	}
	return first, int((end - first*phases + phases - 1) / phases)
}

// inputs returns the range of the input that the outputs from start up to end are computed from.
func (p *polyphase) inputs(start, end int64) (from, to int64) {
	first, count := p.rows(start, end)
	from = first*int64(p.stride) - int64(p.radius)
	return from, from + int64((count+p.width-1)*p.stride)
}

// filter returns the outputs from start up to end, which are valid until the next call. It calls fill for the inputs.
func (p *polyphase) filter(ctx context.Context, start, end int64, fill func(dst []float32, from int64)) ([]float32, error) {
	first, count := p.rows(start, end)
	p.in["rows"].Reset(tensor.Float32, 1, 1, count+p.width-1, p.stride)
	rows, err := tensor.Data[float32](p.in["rows"])
	if err != nil {
		return nil, err
	}
	from, _ := p.inputs(start, end)
	fill(rows, from)

	if err := p.model.RunInto(ctx, p.in, p.out); err != nil {
		return nil, err
	}
	filtered, err := tensor.Data[float32](p.out["filtered"])
	if err != nil {
		return nil, err
	}
	offset := first * int64(p.phases)
	return filtered[start-offset : end-offset], nil
}
