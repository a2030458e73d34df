package audio_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/anylane/anylane/audio"
)

// The last five ratios have no small terms.
var ratePairs = []struct{ from, to int }{
	{44100, 16000}, {48000, 16000}, {22050, 16000}, {8000, 16000}, {44100, 48000}, {11025, 32000},
	{44101, 16000}, {16000, 44101}, {16001, 16000}, {47999, 8000}, {96001, 4000},
}

func forEachRatePair(t *testing.T, test func(t *testing.T, from, to int)) {
	for _, pair := range ratePairs {
		t.Run(fmt.Sprint(pair.from, " to ", pair.to), func(t *testing.T) { test(t, pair.from, pair.to) })
	}
}

// sines has a channel of amplitude 1 for each frequency.
func sines(rate, frames int, hertz []float64) audio.Clip {
	clip := audio.Clip{Rate: rate, Channels: len(hertz)}
	for i := range frames {
		for _, f := range hertz {
			clip.Samples = append(clip.Samples, float32(math.Sin(1+2*math.Pi*f*float64(i)/float64(rate))))
		}
	}
	return clip
}

// middle drops the first and last tenth of a clip, where the filter sees the silence around it.
func middle(c audio.Clip) audio.Clip {
	margin := len(c.Samples) / c.Channels / 10 * c.Channels
	c.Samples = c.Samples[margin : len(c.Samples)-margin]
	return c
}

// Comparing samples bounds the ripple, the delay and the images at once. A ripple of 0.001 dB is an error of 1.15e-4.
func TestThePassBandIsKept(t *testing.T) {
	forEachRatePair(t, func(t *testing.T, from, to int) {
		var hertz []float64
		for _, fraction := range []float64{0, 0.1, 0.5, 0.8, 0.9, 0.95, 0.955, 0.96} {
			hertz = append(hertz, fraction*float64(min(from, to))/2)
		}
		got := must(sines(from, from/4, hertz).Convert(audio.Rate(to)))
		want := sines(to, len(got.Samples)/len(hertz), hertz)
		expectClip(t, middle(got), middle(want), 5e-5)
	})
}

func TestTheStopBandIsRemoved(t *testing.T) {
	forEachRatePair(t, func(t *testing.T, from, to int) {
		if 1.04*float64(to) > float64(from) {
			return
		}
		// The first side lobes are the highest, and are 1/88 of the Nyquist frequency wide.
		var hertz []float64
		for _, fraction := range []float64{1.04, 1.041, 1.042, 1.044, 1.046, 1.05, 1.06, 1.3, 2.1, 5.7, 24} {
			hertz = append(hertz, min(fraction*float64(to), float64(from))/2)
		}
		got := middle(must(sines(from, from/4, hertz).Convert(audio.Rate(to))))
		silence := audio.Clip{Samples: make([]float32, len(got.Samples)), Rate: to, Channels: len(hertz)}
		expectClip(t, got, silence, math.Pow(10, -96.0/20))
	})
}

func TestBlocksJoinWithoutASeam(t *testing.T) {
	forEachRatePair(t, func(t *testing.T, from, to int) {
		hertz := []float64{997}
		got := must(sines(from, 200_000, hertz).Convert(audio.Rate(to)))
		expectClip(t, middle(got), middle(sines(to, len(got.Samples), hertz)), 5e-5)
	})
}

func TestTheLengthIsRoundedUp(t *testing.T) {
	forEachRatePair(t, func(t *testing.T, from, to int) {
		for _, frames := range []int{0, 1, 441, 1000} {
			got := len(must(noise(from, 2, frames).Convert(audio.Rate(to))).Samples)
			if want := 2 * ((frames*to + from - 1) / from); got != want {
				t.Errorf("%d frames became %d samples, want %d", frames, got, want)
			}
		}
	})
}

func TestDecodeAndConvertAgreeExactly(t *testing.T) {
	for _, file := range [][]byte{wavOf(noise(44100, 3, 150_000)), testFile("22050-stereo.mp3")} {
		whole := must(decode(file))
		for _, options := range [][]audio.Option{
			{audio.Mono()}, {audio.Rate(16000)}, {audio.Rate(16001), nil, audio.Mono()}, {audio.Mono(), audio.Rate(48000)},
		} {
			expectClip(t, must(decode(file, options...)), must(whole.Convert(options...)), 0)
		}
	}
}

func TestMonoIsTheMean(t *testing.T) {
	clip := audio.Clip{Samples: []float32{1, 0.5, 0, -1, 0, 0.25}, Rate: 10, Channels: 3}
	expectClip(t, must(clip.Convert(audio.Mono())), audio.Clip{Samples: []float32{0.5, -0.25}, Rate: 10, Channels: 1}, 0)
}

func TestAClipThatNeedsNoChangeIsNotCopied(t *testing.T) {
	clip := noise(100, 1, 10)
	if same := must(clip.Convert(audio.Mono(), audio.Rate(100))); &same.Samples[0] != &clip.Samples[0] {
		t.Error("the samples were copied")
	}
}

func TestConvertRefuses(t *testing.T) {
	for _, clip := range []audio.Clip{{}, {Rate: 8000}, {Samples: make([]float32, 3), Rate: 8000, Channels: 2}, noise(1, 1, 9)} {
		if _, err := clip.Convert(audio.Rate(8000)); err == nil {
			t.Errorf("%+v was converted", clip)
		}
	}
	for _, rate := range []int{-1, 0, 999, 768001, math.MaxInt} {
		if _, err := noise(8000, 1, 9).Convert(audio.Rate(rate)); err == nil {
			t.Errorf("a rate of %d was accepted", rate)
		}
	}
}

func TestDuration(t *testing.T) {
	if got := noise(8000, 2, 12001).Duration(); got != 1500125*time.Microsecond {
		t.Errorf("got %v", got)
	}
	if got := new(audio.Clip).Duration(); got != 0 {
		t.Errorf("the zero Clip lasts %v", got)
	}
}
