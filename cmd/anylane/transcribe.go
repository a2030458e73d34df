package main

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/speech"
)

type transcribeFlags struct {
	target           target
	encoder, decoder string
	language, output string
	translate, json  bool
}

func transcribeCommand() *cobra.Command {
	var f transcribeFlags
	cmd := &cobra.Command{
		Use:   "transcribe MODEL FILE",
		Short: "Turn speech into text or subtitles",
		Long: `Print what is said in a WAV, MP3 or FLAC file of any length, a segment a line, with a Whisper model.
The FILE "-" is standard input.

` + folderHelp,
		Example: `  anylane transcribe hf:Xenova/whisper-tiny talk.mp3
  anylane transcribe hf:Xenova/whisper-tiny interview.wav --language de -o interview.srt`,
		Args: needsArguments(2, aModelFolder, "a recording"),
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
	flags := cmd.Flags()
	flags.StringVar(&f.encoder, "encoder", "", "the ONNX file at `PATH` in MODEL (default encoder_model.onnx, in onnx or at the top)")
	flags.StringVar(&f.decoder, "decoder", "", "the ONNX file at `PATH` in MODEL (default decoder_model_merged.onnx, likewise)")
	flags.StringVar(&f.language, "language", "", "the `CODE` of the language that is spoken, such as de (default detected)")
	flags.BoolVar(&f.translate, "translate", false, "write English, whatever is spoken")
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE`: .txt, or subtitles as .srt or .vtt")
	flags.BoolVar(&f.json, "json", false, "print JSON, with the language and the times")
	return cmd
}

func (f *transcribeFlags) run(cmd *cobra.Command, args []string) error {
	if err := checkOutput(f.output, slices.Sorted(maps.Keys(transcriptFormats))...); err != nil {
		return err
	}
	if _, err := os.Stat(args[1]); err != nil && args[1] != "-" { // before a long download
		return err
	}
	files, err := findFolder(cmd, args[0])
	if err != nil {
		return err
	}

	load := func(options ...anylane.Option) (*speech.Transcriber, error) {
		return speech.NewTranscriber(speech.Using(files, pathInModel(f.encoder), pathInModel(f.decoder)), options...)
	}
	return withTask(cmd, &f.target, "--encoder and --decoder", load, func(transcriber *speech.Transcriber) error {
		segments, err := f.transcribe(cmd, transcriber, args[1])
		if err == nil && f.output != "" {
			err = save(f.output, func(w io.Writer) error { return transcriptFormats[extension(f.output)](w, segments) })
		}
		if err == nil && f.json {
			err = printJSON(cmd.OutOrStdout(), newTranscript(segments))
		}
		return err
	})
}

// transcribe also prints each segment as it comes, unless the result is wanted in another form.
func (f *transcribeFlags) transcribe(cmd *cobra.Command, transcriber *speech.Transcriber, file string) ([]speech.Segment, error) {
	clip, err := readRecording(cmd, file, audio.Mono(), audio.Rate(transcriber.Rate()))
	if err != nil {
		return nil, err
	}
	options := []speech.Option{speech.Language(f.language)}
	if f.translate {
		options = append(options, speech.Translate())
	}

	bar := newProgress(cmd, "transcribing "+timestamp(clip.Duration(), "."), percent, false)
	defer bar.finish()
	var segments []speech.Segment
	for segment, err := range transcriber.Transcribe(cmd.Context(), clip, options...) {
		if err == nil && f.output == "" && !f.json {
			bar.clear()
			_, err = io.WriteString(cmd.OutOrStdout(), prose(strings.TrimSpace(segment.Text))+"\n")
		}
		if err != nil {
			return nil, err
		}
		segments = append(segments, segment)
		bar.show(segment.End.Seconds() / clip.Duration().Seconds())
	}

	if segments == nil {
		bar.clear()
		note(cmd, "no speech was heard")
	}
	return segments, nil
}

func readRecording(cmd *cobra.Command, file string, options ...audio.Option) (audio.Clip, error) {
	if file == "-" {
		return audio.Decode(standardInput(cmd), options...)
	}
	return audio.Read(file, options...)
}
