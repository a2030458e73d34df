package audio_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/tensor"
)

var whisperMel = audio.Mel{Rate: 16000, Window: 400, Hop: 160, Bands: 80}

// plainSpectrum is the power spectrum of one frame, by the definition of the DFT.
func plainSpectrum(m audio.Mel, samples []float32, frame int) []float64 {
	sums := make([]complex128, m.Window/2+1)
	for i := range m.Window {
		at, last := frame*m.Hop-m.Window/2+i, len(samples)-1
		for last > 0 && (at < 0 || at > last) {
			at = max(at, -at)
			at = min(at, 2*last-at)
		}
		hann := math.Pow(math.Sin(math.Pi*float64(i)/float64(m.Window)), 2)
		x := complex(hann*float64(samples[max(0, min(at, last))]), 0)
		turn := cmplx.Rect(1, -2*math.Pi*float64(i)/float64(m.Window))
		for bin := range sums {
			sums[bin] += x
			x *= turn
		}
	}

	var power []float64
	for _, sum := range sums {
		power = append(power, real(sum*cmplx.Conj(sum)))
	}
	return power
}

// plainBand weighs a spectrum by one triangle. The rate must be over 2,000 Hz.
func plainBand(m audio.Mel, spectrum []float64, band int) float64 {
	top := 15 + 27*math.Log(float64(m.Rate)/2000)/math.Log(6.4)
	var edges [3]float64
	for i := range edges {
		mel := top * float64(band+i) / float64(m.Bands+1)
		edges[i] = mel * 200 / 3
		if mel > 15 {
			edges[i] = 1000 * math.Pow(6.4, (mel-15)/27)
		}
	}

	var sum float64
	for bin, power := range spectrum {
		hertz := float64(bin*m.Rate) / float64(m.Window)
		if hertz > edges[0] && hertz <= edges[1] {
			sum += power * (hertz - edges[0]) / (edges[1] - edges[0])
		} else if hertz > edges[1] && hertz < edges[2] {
			sum += power * (edges[2] - hertz) / (edges[2] - edges[1])
		}
	}
	return 2 * sum / (edges[2] - edges[0])
}

func TestSpectrogramAgreesWithAPlainDFT(t *testing.T) {
	for _, c := range []struct {
		mel    audio.Mel
		length int
	}{
		{whisperMel, 1}, {whisperMel, 2}, {whisperMel, 150}, {whisperMel, 480}, {whisperMel, 27000},
		{audio.Mel{Rate: 22050, Window: 1024, Hop: 256, Bands: 128}, 2000},
		{audio.Mel{Rate: 8000, Window: 101, Hop: 250, Bands: 1}, 1000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			clip, frames := noise(c.mel.Rate, 1, c.length), 1+c.length/c.mel.Hop
			result := must(c.mel.Spectrogram(t.Context(), clip))
			if !slices.Equal(result.Shape(), []int{c.mel.Bands, frames}) {
				t.Fatalf("got %v, want %d frames", result, frames)
			}

			power := must(tensor.Data[float32](result))
			for frame := range frames {
				spectrum := plainSpectrum(c.mel, clip.Samples, frame)
				for band := range c.mel.Bands {
					got, want := float64(power[band*frames+frame]), plainBand(c.mel, spectrum, band)
					if !(math.Abs(got-want) <= 1e-4*want+1e-8) {
						t.Fatalf("band %d of frame %d is %v, want %v", band, frame, got, want)
					}
				}
			}
		})
	}
}

func TestSpectrogramConvertsFirst(t *testing.T) {
	clip := noise(44100, 2, 5000)
	converted := must(clip.Convert(audio.Mono(), audio.Rate(16000)))
	got, want := must(whisperMel.Spectrogram(t.Context(), clip)), must(whisperMel.Spectrogram(t.Context(), converted))
	if !slices.Equal(got.Bytes(), want.Bytes()) {
		t.Error("the spectrograms differ")
	}
}

func TestAnEmptyClipIsOneSilentFrame(t *testing.T) {
	result := must(whisperMel.Spectrogram(t.Context(), noise(8000, 2, 0)))
	if !slices.Equal(must(tensor.Data[float32](result)), make([]float32, whisperMel.Bands)) {
		t.Errorf("got %v", result)
	}
}

func TestSpectrogramFails(t *testing.T) {
	clip := noise(16000, 1, 100)
	for _, m := range []audio.Mel{
		{}, {16000, 1, 1, 1}, {16000, math.MaxInt, 1, 1}, {16000, 400, 0, 1}, {16000, 400, 1, 0}, {16000, 400, 1, math.MaxInt},
	} {
		if _, err := m.Spectrogram(t.Context(), clip); err == nil {
			t.Errorf("%+v was accepted", m)
		}
	}
	if _, err := whisperMel.Spectrogram(t.Context(), audio.Clip{}); err == nil {
		t.Error("the zero Clip was accepted")
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, clip := range []audio.Clip{clip, noise(8000, 1, 100)} {
		if _, err := whisperMel.Spectrogram(ctx, clip); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}
