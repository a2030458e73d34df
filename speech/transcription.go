package speech

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/audio"
	"github.com/anylane/anylane/internal/pretrained"
)

// A window holds no speech if the model gives that more than this probability, and is also this unsure of its tokens in the mean.
// Both values are the paper's.
const (
	noSpeechThreshold = 0.6
	logProbThreshold  = -1
)

// temperatures are tried in turn while the model goes round in circles. The paper also retries a text that compresses well, which a
// speaker who repeats a phrase would set off; here the sign is a repetition that never ends.
var temperatures = []float64{0.2, 0.4, 0.6, 0.8, 1}

// A transcription is the work on one recording.
type transcription struct {
	*Transcriber
	settings
	sequence *pretrained.Sequence
}

func (t *Transcriber) transcribe(ctx context.Context, clip audio.Clip, s settings, emit func(Segment) bool) error {
	s.language = cmp.Or(s.language, t.vocabulary.defaults.language)
	s.translate = s.translate || t.vocabulary.defaults.translate
	if err := t.vocabulary.check(s); err != nil {
		return err
	}
	features, err := t.features.spectrogram(ctx, clip)
	if err != nil {
		return err
	}
	sequence, err := t.decoder.NewSequence()
	if err != nil {
		return err
	}
	defer sequence.Close()

	work := transcription{t, s, sequence}
	for first := 0; first < features.frames; {
		tokens, err := work.hear(ctx, features, first)
		if err != nil {
			return err
		}
		frames := min(features.frames-first, features.windowFrames())
		stretches, heard := t.vocabulary.split(tokens, frames)
		for _, stretch := range stretches {
			text, err := t.tokenizer.Decode(stretch.text)
			if err != nil {
				return err
			}
			start, end := features.time(first+min(stretch.start, frames)), features.time(first+min(stretch.end, frames))
			if strings.TrimSpace(text) != "" && !emit(Segment{start, end, text, work.language}) {
				return nil
			}
		}
		first += heard
	}
	return nil
}

// hear returns the tokens of the window that starts at a frame, or none if it holds no speech.
func (w *transcription) hear(ctx context.Context, features *spectrogram, first int) ([]int, error) {
	window, hasSound := features.window(first)
	if !hasSound { // in which the model would make words up
		return nil, ctx.Err()
	}
	if err := w.encode(ctx, window); err != nil {
		return nil, err
	}

	logits, err := w.logits(ctx, []int{w.vocabulary.start})
	if err != nil {
		return nil, err
	}
	noSpeech := math.Exp(float64(logits[w.vocabulary.noSpeech]) - pretrained.LogSumExp(logits))
	s := w.settings
	if s.language == "" {
		s.language = w.vocabulary.likeliestLanguage(logits)
	}

	prompt := w.vocabulary.prompt(s)
	greedy, err := w.decode(ctx, prompt, &pretrained.Sampler{}, noSpeech > noSpeechThreshold)
	if err != nil || greedy.meanLogProb < logProbThreshold {
		return nil, err
	}
	w.language = s.language
	if !w.isLooping(greedy) {
		return greedy.tokens, nil
	}

	for _, temperature := range temperatures {
		sampler := pretrained.Sampler{Temperature: temperature, Random: rand.New(rand.NewPCG(0, uint64(first)))}
		if drawn, err := w.decode(ctx, prompt, &sampler, false); err != nil || drawn.hasEnded {
			return drawn.tokens, err
		}
	}
	return greedy.tokens, nil
}

// isLooping reports whether a text ran out of room while it repeated itself: its second half is one phrase, twice or more. Fast speech
// in a script that takes many tokens may run out of room too, and the next window then goes on from its last whole segment.
func (w *transcription) isLooping(h hypothesis) bool {
	text := slices.DeleteFunc(slices.Clone(h.tokens), func(token int) bool { return token >= w.vocabulary.end })
	half := text[len(text)/2:]
	for period := 1; period <= len(half)/2 && !h.hasEnded; period++ {
		if slices.Equal(half[period:], half[:len(half)-period]) {
			return true
		}
	}
	return false
}

func (w *transcription) encode(ctx context.Context, window []float32) error {
	input := w.encoder.Inputs()[0]
	out, err := w.encoder.Run(ctx, anylane.Tensors{
		input.Name: pretrained.Floats(input, window, 1, w.features.Bands, w.features.windowFrames()),
	})
	if err != nil {
		return err
	}

	// The two graphs may be of different precisions.
	states := out[encoderOutput]
	values, err := pretrained.Float32s(states)
	if err != nil {
		return err
	}
	port, _ := pretrained.FindPort(w.decoder.Inputs(), pretrained.EncoderStates)
	return w.sequence.Attend(pretrained.Floats(port, values, states.Shape()...))
}

func (w *transcription) logits(ctx context.Context, tokens []int) ([]float32, error) {
	logits, err := w.sequence.Logits(ctx, tokens)
	if err == nil && len(logits) <= w.vocabulary.firstTimestamp() {
		return nil, fmt.Errorf("the decoder scores %d tokens, and so none of the timestamps from %d up", len(logits),
			w.vocabulary.firstTimestamp())
	}
	return logits, err
}

// A hypothesis is one try at the text of a window.
type hypothesis struct {
	tokens      []int
	hasEnded    bool
	meanLogProb float64 // 0 unless it was asked for
}

func (w *transcription) decode(ctx context.Context, prompt []int, sampler *pretrained.Sampler, isScored bool) (h hypothesis, err error) {
	// Some merged decoders take one token at a time once they have a cache.
	for n := 2; n < len(prompt); n++ {
		if _, err := w.logits(ctx, prompt[:n]); err != nil {
			return h, err
		}
	}

	sum := 0.0
	for tokens := prompt; len(tokens) < w.maxTokens && !h.hasEnded; {
		logits, err := w.logits(ctx, tokens)
		if err != nil {
			return h, err
		}
		w.vocabulary.constrain(logits, h.tokens)
		token, err := sampler.Choose(logits)
		if err != nil {
			return h, err
		}

		if isScored {
			sum += float64(logits[token]) - pretrained.LogSumExp(logits)
			h.meanLogProb = sum / float64(len(h.tokens)+1)
		}
		h.hasEnded = token == w.vocabulary.end
		if !h.hasEnded {
			tokens = append(tokens, token)
			h.tokens = tokens[len(prompt):]
		}
	}
	return h, nil
}
