package speech

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tensor"
)

// Whisper takes log₁₀ of the mel power, within so many decades of the loudest, and scales it to about ±1.
const (
	leastPower   = 1e-10
	dynamicRange = 8
	logOffset    = 4
	logScale     = 0.25
)

// framesPerTick is the stride of the encoder, and so the frames between two timestamps.
const framesPerTick = 2

// A featureConfig is preprocessor_config.json.
type featureConfig struct {
	Rate    int `json:"sampling_rate"`
	Window  int `json:"n_fft"`
	Hop     int `json:"hop_length"`
	Bands   int `json:"feature_size"`
	Seconds int `json:"chunk_length"` // that the encoder hears at once
}

func readFeatureConfig(folder pretrained.Folder) (featureConfig, error) {
	const file = "preprocessor_config.json"
	c := featureConfig{Rate: 16000, Window: 400, Hop: 160, Bands: 80, Seconds: 30}
	err := folder.ReadJSON(file, &c)
	if errors.Is(err, fs.ErrNotExist) { // transformers 5 saves it within the processor's
		processor := struct {
			Features *featureConfig `json:"feature_extractor"`
		}{&c}
		if folder.ReadJSON("processor_config.json", &processor) == nil {
			err = nil
		}
	}
	if err != nil {
		return c, err
	}
	// These bounds are far beyond any Whisper, and keep a window's memory within reason.
	if min(c.Rate, c.Window, c.Hop, c.Bands, c.Seconds) < 1 || c.Rate > 192_000 || c.Seconds > 600 || c.Bands > 1024 ||
		c.windowFrames() < framesPerTick || c.windowFrames() > 100_000 {
		return c, fmt.Errorf("%s has sizes that are not Whisper's: %+v", file, c)
	}
	return c, nil
}

func (c featureConfig) windowFrames() int { return c.Seconds * c.Rate / c.Hop }

func (c featureConfig) time(frame int) time.Duration {
	return time.Duration(math.Round(float64(frame) * float64(c.Hop) / float64(c.Rate) * float64(time.Second)))
}

// A spectrogram is the features of a whole recording.
type spectrogram struct {
	featureConfig
	values []float32 // a row for each band
	frames int       // of the recording
	padded int       // with the silence after a recording that is shorter than a window
	quiet  float32   // the value of leastPower
}

func (c featureConfig) spectrogram(ctx context.Context, clip audio.Clip) (*spectrogram, error) {
	clip, err := clip.Convert(audio.Mono(), audio.Rate(c.Rate))
	if err != nil {
		return nil, err
	}
	s := &spectrogram{featureConfig: c, frames: len(clip.Samples) / c.Hop}
	s.padded = max(s.frames, c.windowFrames())
	if missing := c.Seconds*c.Rate - len(clip.Samples); missing > 0 {
		clip.Samples = slices.Concat(clip.Samples, make([]float32, missing))
	}

	power, err := audio.Mel{Rate: c.Rate, Window: c.Window, Hop: c.Hop, Bands: c.Bands}.Spectrogram(ctx, clip)
	if err != nil {
		return nil, err
	}
	s.values, err = tensor.Data[float32](power)
	if err != nil {
		return nil, err
	}
	return s, s.compress()
}

// compress turns power into what the model takes.
func (s *spectrogram) compress() error {
	loudest := 0.0
	for band := range s.Bands {
		loudest = max(loudest, float64(slices.Max(s.row(band))))
	}
	if math.IsNaN(loudest) || math.IsInf(loudest, 0) {
		return errors.New("the recording has samples that are not finite")
	}

	floor := max(loudest*math.Pow10(-dynamicRange), leastPower)
	compressed := func(power float64) float32 { return float32((math.Log10(max(power, floor)) + logOffset) * logScale) }
	for i, power := range s.values {
		s.values[i] = compressed(float64(power))
	}
	s.quiet = compressed(0)
	return nil
}

func (s *spectrogram) row(band int) []float32 {
	return s.values[band*(len(s.values)/s.Bands):][:s.padded]
}

// window returns the frames from one on. Past the end of a long recording they are zeros, as in Whisper's own code. It reports whether
// there is any sound in them.
func (s *spectrogram) window(first int) (values []float32, hasSound bool) {
	width := s.windowFrames()
	values = make([]float32, s.Bands*width)
	for band := range s.Bands {
		n := copy(values[band*width:][:width], s.row(band)[first:])
		hasSound = hasSound || slices.Max(values[band*width:][:n]) > s.quiet
	}
	return values, hasSound
}
