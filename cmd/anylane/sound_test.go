package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

// threeStereoFrames has the channels 0.5 0.25 -1 and 0 0.75 0.
var threeStereoFrames = audio.Clip{Samples: []float32{0.5, 0, 0.25, 0.75, -1, 0}, Rate: 8000, Channels: 2}

func (s *shell) writeClip(name string, clip audio.Clip) {
	var contents bytes.Buffer
	s.check(clip.WriteWAV(&contents))
	s.write(name, contents.Bytes())
}

func (s *shell) expectClip(name string, want audio.Clip) {
	got, err := audio.Read(s.path(name))
	s.check(err)
	if difference := cmp.Diff(want, got); difference != "" {
		s.Errorf("%s (-want +got):\n%s", name, difference)
	}
}

func TestSoundFollowsTheInput(t *testing.T) {
	s := newShell(t)
	s.writeClip("sound", threeStereoFrames)
	const mono, stereo = ` +0.25 0.5 -0.5$`, ` +0.5 0.25 -1 0 0.75 0$`
	for _, c := range []struct {
		model       []byte
		flags, want string
	}{
		{identity(tinyonnx.Float, "samples"), "", `\[3\]` + mono},
		{identity(tinyonnx.Float, "batch", "samples"), "", `\[1 3\]` + mono},
		{identity(tinyonnx.Float, 1, 1, 3), "", `\[1 1 3\]` + mono},
		{identity(tinyonnx.Float, 1, "channels", "samples"), "", `\[1 1 3\]` + mono},
		{identity(tinyonnx.Float, 1, "channels", "samples"), "--shape channels=2", `\[1 2 3\]` + stereo},
		{identity(tinyonnx.Float, "batch", 2, "samples"), "", `\[1 2 3\]` + stereo},
		{identity(tinyonnx.Float, 1, 3, "samples"), "", `\[1 3 3\] +0.25 0.5 -0.5 0.25 `},
		{identity(tinyonnx.Float, 1, 6), "--rate 16000", `\[1 6\]`},
	} {
		s.write("model.onnx", c.model)
		s.match(s.succeeds("run model.onnx sound "+c.flags), c.want)
	}
}

func TestCompressedSoundIsReadAndItsRateNoted(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, 1, "samples"))
	for _, name := range []string{"44100-stereo.mp3", "24-bit.flac"} {
		contents, err := os.ReadFile(filepath.Join("..", "..", "audio", "testdata", name))
		s.check(err)
		s.write("sound", contents)
		_, stderr := s.exits(0, "run model.onnx sound")
		s.match(stderr, `keeping the file's rate of (44100|24000) Hz`)
	}
}

func TestSoundOutputs(t *testing.T) {
	s := newShell(t)
	s.write("stereo.onnx", identity(tinyonnx.Float, 1, 2, "samples"))
	s.writeClip("in.wav", threeStereoFrames)
	s.succeeds("run stereo.onnx in.wav -o same.WAV")
	s.expectClip("same.WAV", threeStereoFrames)

	s.write("speech.onnx", identity(tinyonnx.Float, 1, 1, 1, "samples"))
	s.writeArray("x.npy", tensor.Of([]float32{0.1, -2}, 1, 1, 1, 2))
	s.succeeds("run speech.onnx x.npy --rate 22050 -o loud.wav")
	s.expectClip("loud.wav", audio.Clip{Samples: []float32{0.1, -2}, Rate: 22050, Channels: 1})
}

func TestSoundThatDoesNotFit(t *testing.T) {
	s := newShell(t)
	s.writeClip("in.wav", threeStereoFrames)
	s.write("cut.wav", s.read("in.wav")[:50])
	s.write("voice.m4a", []byte("\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00"))
	s.write("open.onnx", identity(tinyonnx.Float, "rows", "samples"))
	s.write("fixed.onnx", identity(tinyonnx.Float, 1, 512))
	s.write("mel.onnx", identity(tinyonnx.Float, 1, 80, "frames"))
	s.write("bytes.onnx", identity(tinyonnx.Uint8, "samples"))
	s.writeArray("mel.npy", tensor.New(tensor.Float32, 80, 2))
	s.writeArray("bytes.npy", tensor.New(tensor.Uint8, 2))

	s.refuses(1, map[string]string{
		"run fixed.onnx in.wav":   `3 samples at 8000 Hz, but .* takes exactly 512`,
		"run mel.onnx in.wav":     `it is sound, but the input is float32\[1 80 frames\]`,
		"run bytes.onnx in.wav":   `it is sound, but the input is uint8`,
		"run open.onnx cut.wav":   `cut.wav.* truncated`,
		"run open.onnx voice.m4a": `M4A is not supported; convert it with: ffmpeg`,
		"run open.onnx in.wav --rate 768000 --max-input-bytes 100": `decoded, .* over the limit`,
		"run open.onnx mel.npy --rate 8000 -o out.wav":             `the output is float32\[80 2\]; expected \[samples\]`,
	})
	s.refuses(2, map[string]string{
		"run open.onnx mel.npy -o out.wav":                `give --rate`,
		"run open.onnx in.wav --rate 16":                  `expected a rate from 1000`,
		"run bytes.onnx bytes.npy --rate 8000 -o out.wav": `\.wav holds floats`,
	})
}
