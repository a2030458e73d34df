package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const soundFormats = "WAV, MP3 or FLAC"

// soundExtensions include formats that are not decoded, for which package audio's error has the remedy.
var soundExtensions = []string{
	".wav", ".mp3", ".flac", ".aac", ".aif", ".aiff", ".amr", ".au", ".caf", ".m4a", ".oga", ".ogg", ".opus", ".webm", ".wma",
}

// isSound reports whether a file that is neither an array nor an image should go to package audio.
func isSound(file string, data []byte) bool {
	hasMark := func(offset int, mark string) bool {
		return bytes.HasPrefix(data[min(offset, len(data)):], []byte(mark))
	}
	hasMP3Header := hasMark(0, "\xff") && len(data) > 1 && data[1]&0xe6 == 0xe2 // the sync word, and Layer III
	return hasMark(8, "WAVE") || hasMark(0, "fLaC") || hasMark(0, "ID3") || hasMark(0, "OggS") || hasMP3Header ||
		slices.Contains(soundExtensions, extension(file))
}

// A rateFlag is 0 until it is given.
type rateFlag int

func (rateFlag) Type() string     { return "HERTZ" }
func (r rateFlag) String() string { return strconv.Itoa(int(r)) }

func (r *rateFlag) Set(text string) error {
	const lowest, highest = 1000, 768000 // what audio.Rate takes
	hertz, err := strconv.Atoi(text)
	if err != nil || hertz < lowest || hertz > highest {
		return fmt.Errorf("expected a rate from %d to %d, such as 16000", lowest, highest)
	}
	*r = rateFlag(hertz)
	return nil
}

// soundFlags say how sound becomes a tensor, and a tensor sound.
type soundFlags struct {
	rate      rateFlag
	firstRate int // of the first sound that became a tensor
}

func (s *soundFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&s.rate, "rate", "resample audio inputs to this rate (default the file's own)")
}

// outputRate is 0 if nothing gives one.
func (s *soundFlags) outputRate() int { return cmp.Or(int(s.rate), s.firstRate) }

// tensorOf decodes a sound file, and lays it out as an input wants it.
func (s *soundFlags) tensorOf(
	cmd *cobra.Command, data []byte, port anylane.Port, limits *fileLimits,
) (*tensor.Tensor, error) {
	shape, channels, err := soundLayout(port)
	if err != nil {
		return nil, err
	}
	clip, err := s.decode(data, channels)
	if err != nil {
		return nil, err
	}

	length, last := len(clip.Samples)/clip.Channels, len(shape)-1
	if shape[last] != ir.Unknown && shape[last] != length {
		return nil, fmt.Errorf("it has %d samples at %d Hz, but the input is %v and takes exactly %d; "+
			"cut or pad the sound, or set --rate or --shape", length, clip.Rate, port, shape[last])
	}
	shape[last] = length
	if err := limits.checkBytes(4 * uint64(channels) * uint64(length)); err != nil {
		return nil, fmt.Errorf("decoded, %w", err)
	}

	if s.rate == 0 {
		note(cmd, "input %q: keeping the file's rate of %d Hz; --rate resamples it", port.Name, clip.Rate)
	}
	if clip.Channels != channels {
		note(cmd, "input %q: each of its %d channels gets the same mono sound", port.Name, channels)
	}
	s.firstRate = cmp.Or(s.firstRate, clip.Rate)

	planes := tensor.New(tensor.Float32, shape...)
	if err := planes.Err(); err != nil {
		return nil, err
	}
	values := ir.Elements[float32](planes)
	for channel := range channels {
		for i := range length {
			values[channel*length+i] = clip.Samples[i*clip.Channels+channel%clip.Channels]
		}
	}
	return convert(planes, port.Type)
}

// soundLayout returns the shape of an input, in which only the last dimension, of the samples, may be open. Any other
// open dimension becomes 1, since most models that leave their channels open were trained on mono.
func soundLayout(port anylane.Port) (shape []int, channels int, err error) {
	shape = slices.Clone(port.Shape)
	if port.AnyRank {
		shape = ir.UnknownShape(2)
	}
	if !ir.IsFloat(port.Type) || len(shape) < 1 || len(shape) > 3 {
		return nil, 0, errNotForSound(port)
	}

	channels = 1
	for axis, size := range shape[:len(shape)-1] {
		switch {
		case size == ir.Unknown || size == 1:
			shape[axis] = 1
		case axis == len(shape)-2 && size > 1 && size <= maxSoundChannels:
			channels = size
		default:
			return nil, 0, errNotForSound(port)
		}
	}
	return shape, channels, nil
}

// maxSoundChannels tells channels from the bands of a spectrogram, of which models have 40 or more.
const maxSoundChannels = 32

func errNotForSound(port anylane.Port) error {
	return fmt.Errorf("it is sound, but the input is %v; expected floats of [samples], [1 samples] or [1 channels samples]",
		port)
}

// decode returns a clip with so many channels if the file has them, and otherwise with one.
func (s *soundFlags) decode(data []byte, channels int) (audio.Clip, error) {
	var options []audio.Option
	if s.rate != 0 {
		options = append(options, audio.Rate(int(s.rate)))
	}
	if channels == 1 {
		options = append(options, audio.Mono())
	}
	clip, err := audio.Decode(bytes.NewReader(data), options...)
	if err != nil || clip.Channels == channels {
		return clip, err
	}
	return clip.Convert(audio.Mono())
}

// checkOutput fails if it is clear before the run that an output cannot be saved as sound.
func (s *soundFlags) checkOutput(port anylane.Port) error {
	switch {
	case !ir.IsFloat(port.Type):
		return usageErrorf(".wav holds floats, but output %q is %v; use .npy", port.Name, port)
	case s.outputRate() == 0:
		return usageErrorf(".wav needs a sample rate, and there is no audio input to take it from; give --rate")
	}
	return nil
}

// writeWAV takes [samples] or [channels, samples], after any dimensions of 1.
func (s *soundFlags) writeWAV(w io.Writer, output *tensor.Tensor) error {
	shape := output.Shape()
	for len(shape) > 1 && shape[0] == 1 {
		shape = shape[1:]
	}
	channels := 1
	if len(shape) == 2 {
		channels = shape[0]
	}
	if len(shape) < 1 || len(shape) > 2 || channels < 1 || channels > maxSoundChannels {
		return fmt.Errorf("the output is %v; expected [samples], or [channels samples] with up to %d channels, "+
			"after any dimensions of 1", output, maxSoundChannels)
	}

	planes, err := convert(output, tensor.Float32)
	if err != nil {
		return err
	}
	length := planes.Len() / channels
	clip := audio.Clip{Samples: make([]float32, planes.Len()), Rate: s.outputRate(), Channels: channels}
	for i, value := range ir.Elements[float32](planes) {
		clip.Samples[i%length*channels+i/length] = value
	}
	return clip.WriteWAV(w)
}
