package audio

import (
	"context"
	"fmt"
)

// The rates that can be resampled. They bound the length of the filter, and how much longer a clip can become.
const minRate, maxRate = 1000, 768000

// A ratio of up/down in lowest terms has a table of about up·down taps, from 176·max(up, down) values of the sinc. These
// limits admit every pair of the usual rates from 8,000 to 192,000 Hz, and keep a table under 16 MiB.
const maxRatioTerm, maxRatioProduct = 4096, 1 << 20

// Any other ratio goes through an intermediate rate that is a simple ratio from the input's, and at least oversampling
// times the lower rate. Lagrange interpolation of that signal through so many points errs by less than −105 dB.
const oversampling, lagrangePoints = 6, 8

// A resampler changes the rate of a stream. It computes its output in blocks whose bounds do not depend on how the input
// arrives, so that neither do the results.
type resampler struct {
	from, to, channels int
	polyphase          *polyphase
	blockFrames        int64

	// Output n lies at n·numerator/denominator in the polyphase filter's output. They are equal when that is the result.
	numerator, denominator int64

	pending  []float32 // the interleaved input that is still needed
	dropped  int64     // the frames before it
	produced int64     // frames of output
}

func newResampler(from, to, channels int) (*resampler, error) {
	lower := min(from, to)
	if lower < minRate || max(from, to) > maxRate {
		return nil, fmt.Errorf("cannot resample from %d to %d Hz; expected rates from %d to %d Hz", from, to, minRate, maxRate)
	}

	divisor := gcd(from, to)
	up, down := to/divisor, from/divisor
	if max(up, down) > maxRatioTerm || up*down > maxRatioProduct {
		intermediate := oversampling * lower
		up, down = (intermediate+from-1)/from, max(1, from/intermediate)
	}
	filter, err := newPolyphase(up, down, float64(lower)/float64(from))
	if err != nil {
		return nil, err
	}

	phases := int64(filter.phases)
	return &resampler{
		from: from, to: to, channels: channels, polyphase: filter,
		blockFrames: phases * max(1, blockSamples*int64(lower)/int64(from)/phases),
		numerator:   int64(from) * int64(up), denominator: int64(to) * int64(down),
	}, nil
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (r *resampler) close() { r.polyphase.model.Close() }

func (r *resampler) interpolates() bool { return r.numerator != r.denominator }

// write takes whole frames, and adds to result each block of output whose input is complete.
func (r *resampler) write(ctx context.Context, result *collector, frames []float32, isLast bool) error {
	r.pending = append(r.pending, frames...)
	received := r.dropped + int64(len(r.pending)/r.channels)
	total := (received*int64(r.to) + int64(r.from) - 1) / int64(r.from)

	for r.produced < total {
		end := r.produced + r.blockFrames
		if _, needed := r.polyphase.inputs(r.filtered(r.produced, end)); needed > received && !isLast {
			break
		}
		if err := r.produce(ctx, result, min(end, total)); err != nil {
			return err
		}
	}

	if keep, _ := r.polyphase.inputs(r.filtered(r.produced, r.produced+1)); keep > r.dropped && !isLast {
		r.pending = r.pending[:copy(r.pending, r.pending[int(keep-r.dropped)*r.channels:])]
		r.dropped = keep
	}
	return nil
}

// filtered returns the range of the polyphase filter's output that the frames from start up to end are made of.
func (r *resampler) filtered(start, end int64) (from, to int64) {
	if !r.interpolates() {
		return start, end
	}
	const half = lagrangePoints / 2
	return start*r.numerator/r.denominator - half + 1, (end-1)*r.numerator/r.denominator + half + 1
}

// produce adds the frames up to end to result.
func (r *resampler) produce(ctx context.Context, result *collector, end int64) error {
	count := int(end - r.produced)
	block, err := result.extend(count * r.channels)
	if err != nil {
		return err
	}

	from, to := r.filtered(r.produced, end)
	for channel := range r.channels {
		fill := func(dst []float32, start int64) { r.readChannel(dst, channel, start) }
		filtered, err := r.polyphase.filter(ctx, from, to, fill)
		if err != nil {
			return err
		}
		if r.interpolates() {
			filtered = r.interpolate(filtered, count)
		}
		for i, x := range filtered {
			block[i*r.channels+channel] = x
		}
	}
	r.produced = end
	return nil
}

// readChannel fills dst with a channel of the input from a frame on, with silence where there is none.
func (r *resampler) readChannel(dst []float32, channel int, start int64) {
	clear(dst)
	offset := int(start - r.dropped)
	end := min(len(dst), len(r.pending)/r.channels-offset)
	for i := max(0, -offset); i < end; i++ {
		dst[i] = r.pending[(offset+i)*r.channels+channel]
	}
}

// interpolate returns the next count outputs of a channel, from its signal at the intermediate rate.
func (r *resampler) interpolate(filtered []float32, count int) []float32 {
	outputs := make([]float32, count)
	position := r.produced * r.numerator % r.denominator
	for i := range outputs {
		fraction := float64(position%r.denominator) / float64(r.denominator)
		outputs[i] = lagrange(filtered[position/r.denominator:], lagrangePoints/2-1+fraction)
		position += r.numerator
	}
	return outputs
}

// lagrange evaluates at x the polynomial through the first lagrangePoints of y, by Newton's forward differences.
func lagrange(y []float32, x float64) float32 {
	var differences [lagrangePoints]float64
	for i := range differences {
		differences[i] = float64(y[i])
	}

	sum, binomial := differences[0], 1.0
	for order := 1; order < lagrangePoints; order++ {
		for i := range lagrangePoints - order {
			differences[i] = differences[i+1] - differences[i]
		}
		binomial *= (x - float64(order-1)) / float64(order)
		sum += binomial * differences[0]
	}
	return float32(sum)
}
