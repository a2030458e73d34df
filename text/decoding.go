package text

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/pretrained"
	"github.com/anylane/anylane/tokenizer"
)

// Decoding says how tokens are chosen, and when to stop. The zero Decoding takes the likeliest token each time, until the model ends
// its text. The repetition penalty in the model's own files always applies.
type Decoding struct {
	// MaxTokens ends the text quietly after so many. With 0 there is no such limit, and a text that fills the model's context ends
	// with [ErrTooLong].
	MaxTokens int
	// Stop ends the text before the first of these strings, which is not yielded.
	Stop []string

	// Temperature above 0 draws each token at random; 1 leaves the model's probabilities as they are.
	Temperature float64
	// TopK draws from so many of the likeliest tokens, and TopP from the fewest of those that have this share of the probability.
	// With 0, each keeps all.
	TopK int
	TopP float64
	// Seed makes the draws. The same seed and the same text give the same result on one device.
	Seed uint64
}

func (d Decoding) check() error {
	switch {
	case d.MaxTokens < 0 || d.TopK < 0:
		return fmt.Errorf("MaxTokens is %d and TopK is %d, expected neither to be negative", d.MaxTokens, d.TopK)
	case math.IsNaN(d.Temperature) || math.IsInf(d.Temperature, 0) || d.Temperature < 0:
		return fmt.Errorf("the temperature is %v, expected a number from 0 up", d.Temperature)
	case math.IsNaN(d.TopP) || d.TopP < 0 || d.TopP > 1:
		return fmt.Errorf("TopP is %v, expected a number from 0 to 1", d.TopP)
	case slices.Contains(d.Stop, ""):
		return errors.New("a stop string is empty")
	}
	return nil
}

// A completion is the request for one text.
type completion struct {
	sequence *pretrained.Sequence
	tokens   []int
	how      Decoding
	// continuesText keeps the space before the first word, which some tokenizers drop from the start of a text.
	continuesText bool
}

// complete emits the text that follows some tokens. It reports whether MaxTokens cut it short.
func (g *Generator) complete(ctx context.Context, c completion, emit func(string) bool) (isCut bool, err error) {
	if err := c.how.check(); err != nil {
		return false, err
	}
	if len(c.tokens) == 0 {
		return false, errors.New("the prompt has no tokens")
	}
	if len(c.tokens) > g.maxTokens {
		return false, fmt.Errorf("the prompt is %w: it has %d tokens, and the most is %d", ErrTooLong, len(c.tokens), g.maxTokens)
	}

	decoder, stops := g.tokenizer.NewDecoder(), stopFilter{stops: c.how.Stop}
	held := "" // the end of the prompt, which the decoder will give with the first new text
	if c.continuesText {
		decoder, held = g.decoderAfter(c.tokens), g.decoderAfter(c.tokens).Flush()
	}
	fresh := func(piece string) string {
		if piece != "" {
			piece, held = strings.TrimPrefix(piece, held), ""
		}
		return stops.add(piece)
	}

	isCut, err = g.chooseTokens(ctx, c, func(token int) bool { return emit(fresh(g.textOf(decoder, token))) && !stops.found })
	emit(fresh(decoder.Flush()) + stops.flush())
	return isCut, err
}

func (g *Generator) decoderAfter(tokens []int) *tokenizer.Decoder {
	decoder := g.tokenizer.NewDecoder()
	for _, token := range tokens {
		g.textOf(decoder, token)
	}
	return decoder
}

// textOf gives none for a special token, or for one of the ids with which a model rounds up its vocabulary.
func (g *Generator) textOf(decoder *tokenizer.Decoder, token int) string {
	if g.tokenizer.Special(token) {
		return ""
	}
	piece, _ := decoder.Add(token)
	return piece
}

// chooseTokens gives each new token to take, for as long as that returns true.
func (g *Generator) chooseTokens(ctx context.Context, c completion, take func(token int) bool) (isCut bool, err error) {
	// The length of the prompt keeps the turns of a conversation from repeating one series of draws.
	random := rand.New(rand.NewPCG(c.how.Seed, uint64(len(c.tokens))))
	sampler := pretrained.Sampler{Temperature: c.how.Temperature, TopK: c.how.TopK, TopP: c.how.TopP, Random: random}

	for tokens := c.tokens; len(tokens) <= g.maxTokens; {
		logits, err := c.sequence.Logits(ctx, tokens)
		if err != nil {
			return false, err
		}
		g.penaliseRepeats(logits, tokens)
		token, err := sampler.Choose(logits)
		if err != nil || slices.Contains(g.endIDs, token) || !take(token) {
			return false, err
		}

		tokens = append(tokens, token)
		if len(tokens)-len(c.tokens) == c.how.MaxTokens {
			return true, nil
		}
	}
	return false, fmt.Errorf("the text has grown %w, whose context is %d tokens", ErrTooLong, g.maxTokens)
}

// penaliseRepeats lowers the logit of each token that has occurred, as in Keskar et al., "CTRL" (2019).
func (g *Generator) penaliseRepeats(logits []float32, tokens []int) {
	if g.repetitionPenalty == 1 {
		return
	}
	isSeen := make([]bool, len(logits))
	for _, token := range tokens {
		if token >= len(logits) || isSeen[token] {
			continue
		}
		isSeen[token] = true
		if logits[token] < 0 {
			logits[token] *= g.repetitionPenalty
		} else {
			logits[token] /= g.repetitionPenalty
		}
	}
}
