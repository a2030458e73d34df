package speech_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/speech"
)

func ExampleTranscriber() {
	clip, err := audio.Read("talk.mp3", audio.Mono(), audio.Rate(16000))
	if err != nil {
		log.Fatal(err)
	}
	transcriber, err := speech.NewTranscriber(os.DirFS("whisper-tiny"))
	if err != nil {
		log.Fatal(err)
	}
	defer transcriber.Close()

	for segment, err := range transcriber.Transcribe(context.Background(), clip, speech.Language("en")) {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(segment.Start, segment.Text)
	}
}
