package audio_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/anylane/anylane/audio"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func testFile(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

func decode(data []byte, options ...audio.Option) (audio.Clip, error) {
	return audio.Decode(bytes.NewReader(data), options...)
}

// tones is what the files in testdata hold. Channel n, counted from 1, is harmonic n of 440 Hz, with amplitude 0.5/n.
func tones(rate, channels, frames int) audio.Clip {
	clip := audio.Clip{Rate: rate, Channels: channels}
	for i := range frames * channels {
		n, seconds := float64(1+i%channels), float64(i/channels)/float64(rate)
		clip.Samples = append(clip.Samples, float32(0.5/n*math.Sin(2*math.Pi*440*n*seconds)))
	}
	return clip
}

func noise(rate, channels, frames int) audio.Clip {
	random := rand.New(rand.NewPCG(1, 2))
	clip := audio.Clip{Samples: make([]float32, frames*channels), Rate: rate, Channels: channels}
	for i := range clip.Samples {
		clip.Samples[i] = random.Float32() - 0.5
	}
	return clip
}

func expectClip(t *testing.T, got, want audio.Clip, tolerance float64) {
	t.Helper()
	if got.Rate != want.Rate || got.Channels != want.Channels || len(got.Samples) != len(want.Samples) {
		t.Fatalf("got %d samples in %d channels at %d Hz, want %d in %d at %d Hz",
			len(got.Samples), got.Channels, got.Rate, len(want.Samples), want.Channels, want.Rate)
	}
	for i, x := range got.Samples {
		if !(math.Abs(float64(x-want.Samples[i])) <= tolerance) {
			t.Fatalf("sample %d is %v, want %v within %v", i, x, want.Samples[i], tolerance)
		}
	}
}

func littleEndian(fields ...any) []byte {
	var data []byte
	for _, field := range fields {
		data = must(binary.Append(data, binary.LittleEndian, field))
	}
	return data
}

func chunk(name string, body []byte) []byte {
	return littleEndian([]byte(name), uint32(len(body)), body, make([]byte, len(body)%2))
}

func riffWAVE(chunks ...[]byte) []byte {
	return chunk("RIFF", append([]byte("WAVE"), slices.Concat(chunks...)...))
}

// formatChunk describes samples at 8,000 Hz.
func formatChunk(tag, channels, frameBytes, bits uint16) []byte {
	return chunk("fmt ", littleEndian(tag, channels, uint32(8000), 8000*uint32(frameBytes), frameBytes, bits))
}

func wavOf(clip audio.Clip) []byte {
	var file bytes.Buffer
	if err := clip.WriteWAV(&file); err != nil {
		panic(err)
	}
	return file.Bytes()
}
