package audio_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"

	"github.com/anylane/anylane/audio"
)

func TestWriteWAVRoundsTo16Bits(t *testing.T) {
	clip := audio.Clip{Samples: []float32{1, -1, 1.6 / 32768, -1.4 / 32768}, Rate: 8000, Channels: 2}
	want := riffWAVE(formatChunk(1, 2, 4, 16), chunk("data", littleEndian([]int16{32767, -32768, 2, -1})))
	if got := wavOf(clip); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	long := noise(44100, 3, 30000)
	expectClip(t, must(decode(wavOf(long))), long, 0x1p-16)
}

func TestWriteWAVKeepsWhatIsBeyondFullScale(t *testing.T) {
	loud := noise(44100, 2, 30000)
	loud.Samples[7] = -1.001
	expectClip(t, must(decode(wavOf(loud))), loud, 0)

	loud.Samples[7] = float32(math.NaN())
	if got := must(decode(wavOf(loud))).Samples[7]; !math.IsNaN(float64(got)) {
		t.Errorf("NaN became %v", got)
	}
}

func TestWriteWAVFails(t *testing.T) {
	for _, clip := range []audio.Clip{{}, {Rate: 8000, Channels: 1 << 15}, {Rate: 1 << 30, Channels: 2}} {
		if clip.WriteWAV(io.Discard) == nil {
			t.Errorf("%+v was written", clip)
		}
	}

	reader, closed := io.Pipe()
	reader.Close()
	if err := noise(8000, 1, 10).WriteWAV(closed); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
	if noise(8000, 1, 10).WriteWAV(nil) == nil {
		t.Error("a nil writer was accepted")
	}
}
