// Transcribe prints what is said in a WAV, MP3 or FLAC file, with whisper-tiny, which it downloads once.
//
//	go run ./examples/transcribe talk.mp3
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/hub"
	"github.com/anylane/anylane/speech"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: transcribe FILE")
	}
	if err := transcribe(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func transcribe(ctx context.Context, file string) error {
	files, err := hub.Open(ctx, "Xenova/whisper-tiny")
	if err != nil {
		return err
	}
	transcriber, err := speech.NewTranscriber(files)
	if err != nil {
		return err
	}
	defer transcriber.Close()
	clip, err := audio.Read(file, audio.Mono(), audio.Rate(transcriber.Rate()))
	if err != nil {
		return err
	}

	for segment, err := range transcriber.Transcribe(ctx, clip) {
		if err != nil {
			return err
		}
		fmt.Printf("%8v %s\n", segment.Start, segment.Text)
	}
	return nil
}
