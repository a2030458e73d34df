package audio_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/anylane/anylane/audio"
)

func ExampleRead() {
	clip, err := audio.Read("testdata/44100-stereo.mp3", audio.Mono(), audio.Rate(16000))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(clip.Samples), "samples,", clip.Duration())
	// Output: 3629 samples, 226.8125ms
}

func ExampleDecode() {
	_, err := audio.Decode(strings.NewReader("OggS"))
	if errors.Is(err, errors.ErrUnsupported) {
		fmt.Println(err)
	}
	// Output: Ogg is not supported; convert it with: ffmpeg -i FILE out.wav
}

func ExampleClip_Convert() {
	stereo := audio.Clip{Samples: []float32{1, 0, 0.5, -1}, Rate: 48000, Channels: 2}
	mono, err := stereo.Convert(audio.Mono())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(mono.Samples)
	// Output: [0.5 -0.25]
}

func ExampleClip_WriteWAV() {
	second := audio.Clip{Samples: make([]float32, 16000), Rate: 16000, Channels: 1}
	var file bytes.Buffer
	if err := second.WriteWAV(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Len(), "bytes")
	// Output: 32044 bytes
}

func ExampleMel_Spectrogram() {
	second := audio.Clip{Samples: make([]float32, 2*44100), Rate: 44100, Channels: 2}
	whisper := audio.Mel{Rate: 16000, Window: 400, Hop: 160, Bands: 80}
	power, err := whisper.Spectrogram(context.Background(), second)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(power)
	// Output: float32[80 101]
}
