// Package speech turns a recording of any length into text with times, with a Whisper model as the Hugging Face hub has it.
//
//	files, err := hub.Open(ctx, "Xenova/whisper-tiny") // or os.DirFS, or an embed.FS
//	transcriber, err := speech.NewTranscriber(files)
//	clip, err := audio.Read("talk.mp3", audio.Mono(), audio.Rate(transcriber.Rate()))
//	for segment, err := range transcriber.Transcribe(ctx, clip) { ... }
//
// The method is the sequential one of Radford et al., "Robust speech recognition via large-scale weak supervision" (2022): the model
// hears 30 seconds at a time, and the next window starts where the last whole segment ended.
package speech

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// A Transcriber is a Whisper model. Many goroutines may use it at once.
type Transcriber struct {
	encoder    *anylane.Model
	decoder    *pretrained.Decoder
	tokenizer  *tokenizer.Tokenizer
	vocabulary vocabulary
	features   featureConfig
	maxTokens  int // in one window, with those that start it
}

// A modelConfig is config.json.
type modelConfig struct {
	pretrained.Config
	MaxTokens int `json:"max_target_positions"`
	Layers    int `json:"decoder_layers"`
}

// A Segment is a stretch of speech, usually a sentence or a part of one.
type Segment struct {
	Start, End time.Duration // from the start of the recording
	Text       string        // with the space before it, if the language has one, so that segments join into the whole text
	Language   string        // that is spoken, such as "en"
}

// Using returns a model's files with other ONNX files for its graphs, such as "onnx/decoder_model_merged_quantized.onnx".
// For "" the default serves.
func Using(files fs.FS, encoder, decoder string) fs.FS {
	return pretrained.Folder{FS: files, Graphs: []string{encoder, decoder}}
}

// NewTranscriber loads Whisper as optimum exports it, with the options of package anylane. The graphs are encoder_model.onnx and
// decoder_model_merged.onnx, in the folder onnx or at the top; [Using] chooses others.
func NewTranscriber(files fs.FS, options ...anylane.Option) (*Transcriber, error) {
	var config modelConfig
	folder, err := pretrained.Open(files, &config)
	if err != nil {
		return nil, err
	}
	if config.ModelType != "whisper" || config.MaxTokens <= longestPrompt {
		return nil, fmt.Errorf("config.json has the model type %q and %d target positions, expected a Whisper model",
			config.ModelType, config.MaxTokens)
	}

	t := &Transcriber{maxTokens: config.MaxTokens}
	t.tokenizer, err = folder.Tokenizer()
	if err != nil {
		return nil, err
	}
	t.vocabulary, err = readVocabulary(folder, t.tokenizer)
	if err != nil {
		return nil, err
	}
	t.features, err = readFeatureConfig(folder)
	if err != nil {
		return nil, err
	}
	if err := t.loadGraphs(folder, config, options); err != nil {
		return nil, err
	}
	return t, nil
}

// An Option changes how a recording is transcribed. A nil Option changes nothing.
type Option func(*settings)

type settings struct {
	language  string
	translate bool
}

// Language names the language that is spoken by its code or its English name, such as "de". Without it, or with "", the language is
// the one that a fine-tuned model's files state, or else is detected in the first 30 seconds that hold speech.
func Language(code string) Option { return func(s *settings) { s.language = codeOf(code) } }

// Translate asks for the text in English, whatever is spoken.
func Translate() Option { return func(s *settings) { s.translate = true } }

// Transcribe yields the segments of a recording in order, as each window is done. The clip may have any rate and channels. An error is
// the last thing that it yields. To stop early, leave the loop or end ctx.
func (t *Transcriber) Transcribe(ctx context.Context, clip audio.Clip, options ...Option) iter.Seq2[Segment, error] {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return func(yield func(Segment, error) bool) {
		err := t.transcribe(ctx, clip, s, func(segment Segment) bool { return yield(segment, nil) })
		if err != nil {
			yield(Segment{}, err)
		}
	}
}

// Rate is the sample rate at which the model hears. Reading a long file at this rate, as mono, saves memory.
func (t *Transcriber) Rate() int { return t.features.Rate }

// Model returns the encoder's graph, as for its Device and Reason. It belongs to the transcriber.
func (t *Transcriber) Model() *anylane.Model { return t.encoder }

// Close releases the model.
func (t *Transcriber) Close() error { return errors.Join(t.encoder.Close(), t.decoder.Close()) }
