package audio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/anylane/anylane/tensor"
)

// An Option converts a clip. A nil Option changes nothing.
type Option func(*settings)

type settings struct {
	mono    bool
	rate    int
	hasRate bool
}

// Mono mixes the channels into one, which is their mean.
func Mono() Option {
	return func(s *settings) { s.mono = true }
}

// Rate resamples to a rate in hertz. Both rates must be from 1,000 to 768,000 Hz, unless they are equal.
//
// The filter is a Kaiser-windowed sinc. It is flat within 0.001 dB up to 96% of the Nyquist frequency of the lower rate,
// and attenuates by at least 96 dB from 104% of it on, so that only the top 4% can alias. It adds no delay, and n
// samples become ⌈n·to/from⌉. The sound is taken to be silent before and after the clip.
// Ringing may take a loud clip beyond ±1.
func Rate(hertz int) Option {
	return func(s *settings) { s.rate, s.hasRate = hertz, true }
}

func settingsOf(options []Option) (settings, error) {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	if s.hasRate && s.rate < 1 {
		return s, fmt.Errorf("cannot resample to %d Hz; expected a rate from %d to %d Hz", s.rate, minRate, maxRate)
	}
	return s, nil
}

// result returns the rate and the channels that a conversion makes of the given ones.
func (s settings) result(rate, channels int) (int, int) {
	if s.hasRate {
		rate = s.rate
	}
	if s.mono {
		channels = 1
	}
	return rate, channels
}

// Convert applies options to a clip in memory, with the same results as [Decode] gives. It does not change c's samples.
// If the options change nothing, it returns c itself.
func (c Clip) Convert(options ...Option) (Clip, error) {
	return c.convert(context.Background(), options...)
}

func (c Clip) convert(ctx context.Context, options ...Option) (Clip, error) {
	wanted, err := settingsOf(options)
	if err != nil {
		return Clip{}, err
	}
	if err := c.check(); err != nil {
		return Clip{}, err
	}
	if rate, channels := wanted.result(c.Rate, c.Channels); rate == c.Rate && channels == c.Channels {
		return c, nil
	}

	rest := c.Samples
	next := func() ([]float32, error) {
		if len(rest) == 0 {
			return nil, io.EOF
		}
		block := rest[:min(len(rest), max(1, blockSamples/c.Channels)*c.Channels)]
		rest = rest[len(block):]
		return block, nil
	}
	frames := int64(len(c.Samples) / c.Channels)
	return convert(ctx, source{rate: c.Rate, channels: c.Channels, frames: frames, next: next}, wanted)
}

// blockSamples is about how many samples are worked on at once. As floats they take 256 KiB, which an L2 cache holds.
const blockSamples = 1 << 16

// convert reads all of a source.
func convert(ctx context.Context, from source, wanted settings) (Clip, error) {
	rate, channels := wanted.result(from.rate, from.channels)
	frames := math.Ceil(float64(from.frames) * float64(rate) / float64(from.rate))
	result := &collector{expected: frames * float64(channels)}

	write := func(block []float32, _ bool) error { return result.add(block) }
	if rate != from.rate {
		r, err := newResampler(from.rate, rate, channels)
		if err != nil {
			return Clip{}, err
		}
		defer r.close()
		write = func(block []float32, isLast bool) error { return r.write(ctx, result, block, isLast) }
	}

	var mixed []float32
	for isLast := false; !isLast; {
		block, err := from.next()
		isLast = errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return Clip{}, err
		}
		if channels != from.channels {
			mixed = appendMeans(mixed[:0], block, from.channels)
			block = mixed
		}
		if err := write(block, isLast); err != nil {
			return Clip{}, err
		}
	}
	return Clip{Samples: result.samples, Rate: rate, Channels: channels}, nil
}

// appendMeans appends the mean of each frame.
func appendMeans(dst, frames []float32, channels int) []float32 {
	for ; len(frames) > 0; frames = frames[channels:] {
		var sum float64
		for _, x := range frames[:channels] {
			sum += float64(x)
		}
		dst = append(dst, float32(sum/float64(channels)))
	}
	return dst
}

// A collector gathers the samples of a result.
type collector struct {
	samples  []float32
	expected float64 // how many a header claims, which may be more than an int holds
}

// trustRatio is how many times as many samples as have arrived a header may claim and be believed. A true claim then
// spares the last and largest copies, and a false one costs memory only in proportion to the real sound.
const trustRatio = 16

// extend adds count samples, and returns them to be filled.
func (c *collector) extend(count int) ([]float32, error) {
	start := len(c.samples)
	if needed := float64(start) + float64(count); needed > float64(cap(c.samples)) {
		capacity := 2 * needed
		if needed <= c.expected && c.expected <= trustRatio*needed {
			capacity = c.expected
		}

		// Unlike make, tensor.New returns an error when the system has no memory.
		grown, err := tensor.Data[float32](tensor.New(tensor.Float32, int(min(capacity, math.MaxInt/2))))
		if err != nil {
			return nil, fmt.Errorf("there is no memory for %.0f samples: %w", capacity, err)
		}
		c.samples = grown[:copy(grown, c.samples)]
	}
	c.samples = c.samples[:start+count]
	return c.samples[start:], nil
}

func (c *collector) add(block []float32) error {
	room, err := c.extend(len(block))
	copy(room, block)
	return err
}
