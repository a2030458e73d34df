package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"unicode/utf8"
)

// A Span is the bytes text[Start:End] of a text.
type Span struct{ Start, End int }

// An Encoding has one element in each slice for each token.
type Encoding struct {
	// TypeIDs are the template's token type ids, which tell the texts of a pair apart.
	IDs, TypeIDs []int
	// Offsets are each token's place in the text that it came from, and zero for the template's tokens. They hold whole
	// characters, so the tokens that share a character overlap.
	Offsets []Span
}

// Encode returns the tokens of a text, with the template's special tokens. The text must be valid UTF-8.
func (t *Tokenizer) Encode(text string, options ...Option) (Encoding, error) {
	return t.encode(options, text)
}

// EncodePair returns the tokens of two texts in the template for a pair, such as a query and a passage.
func (t *Tokenizer) EncodePair(first, second string, options ...Option) (Encoding, error) {
	return t.encode(options, first, second)
}

func (t *Tokenizer) encode(options []Option, texts ...string) (Encoding, error) {
	if !t.loaded() {
		return Encoding{}, errNotLoaded
	}
	s, err := newSettings(options)
	if err != nil {
		return Encoding{}, fmt.Errorf("tokenizer: %w", err)
	}

	e := encoders.Get().(*encoder)
	defer e.release()
	e.t = t
	e.literal = s.literal

	var sequences [2][]token
	for i, text := range texts {
		start := len(e.tokens)
		if err := e.encodeText(text); err != nil {
			return Encoding{}, fmt.Errorf("tokenizer: %s: %w", textName(i, len(texts)), err)
		}
		sequences[i] = e.tokens[start:]
	}

	encoding, err := t.postProcessor.templates[len(texts)-1].fill(sequences, s)
	if err != nil {
		return Encoding{}, fmt.Errorf("tokenizer: %w", err)
	}
	return encoding, nil
}

func textName(i, count int) string {
	switch {
	case count == 1:
		return "the text"
	case i == 0:
		return "the first text"
	}
	return "the second text"
}

type token struct {
	id   int
	span Span
}

// An encoder is the state of one call. Its buffers serve the next call too.
type encoder struct {
	t       *Tokenizer
	literal spanSet
	text    string
	first   int // the index in tokens at which this text's begin
	tokens  []token
	err     error // the first failure

	arena
	matcherState
	words, spareWords []segment
	word              word
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// maxPooledBytes keeps one huge text from pinning its buffers, which are some 50 times its size.
const maxPooledBytes = 1 << 18

func (e *encoder) release() {
	if cap(e.arena.text) > maxPooledBytes {
		return
	}
	e.t, e.literal, e.text, e.err = nil, nil, "", nil
	e.word.special = nil
	e.tokens = e.tokens[:0]
	encoders.Put(e)
}

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *encoder) encodeText(text string) error {
	if err := checkText(text); err != nil {
		return err
	}
	e.text = text
	e.first = len(e.tokens)
	e.splitAdded(e.load(text), &e.t.added.raw, e.encodeSegment)
	return e.err
}

func checkText(text string) error {
	if len(text) > math.MaxInt32 {
		return errors.New("it is longer than 2 GiB")
	}
	if utf8.ValidString(text) {
		return nil
	}

	for at := 0; ; {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("invalid UTF-8 at byte %d", at)
		}
		at += size
	}
}

// encodeSegment encodes the text between two of the added tokens that are found before normalising.
func (e *encoder) encodeSegment(s segment) {
	e.word.special = nil
	if e.literal.overlaps(s.source(0, len(s.text))) {
		e.word.special = e.t.added.specialInModel
	}
	e.splitAdded(e.normalise(s), &e.t.added.normalised, e.encodeWords)
	e.drift = 0
}

func (e *encoder) normalise(s segment) segment {
	size := len(s.text)
	for _, normalise := range e.t.normalisers {
		if len(s.text) == 0 {
			break
		}
		s = normalise(e, s)
		if !e.checkGrowth(size, len(s.text)) {
			return segment{}
		}
	}
	return s
}

// checkGrowth stops a file whose steps each multiply the text before it exhausts memory. Real files stay far below the
// bound: NFKD makes at most 11 bytes of one, and the byte-level alphabet 2.
func (e *encoder) checkGrowth(before, after int) bool {
	const factor, allowance = 64, 1 << 16
	if (after-allowance)/factor > before {
		e.fail(fmt.Errorf("the file's steps make it over %d times as long", factor))
	}
	return e.err == nil
}

// encodeWords pre-tokenises normalised text that has no added token, and runs the model on each word.
func (e *encoder) encodeWords(s segment) {
	e.words = append(e.words[:0], s)
	for _, split := range e.t.preTokenizers {
		input := e.words
		e.words, e.spareWords = slices.Grow(e.spareWords[:0], len(input)), input

		written := len(e.arena.text)
		for _, word := range input {
			split(e, word)
		}
		if !e.checkGrowth(len(s.text), len(e.arena.text)-written) {
			return
		}
	}

	e.tokens = slices.Grow(e.tokens, len(e.words))
	for _, word := range e.words {
		e.word.text = word.text
		e.word.tokens = e.word.tokens[:0]
		if err := e.t.model.tokenize(&e.word); err != nil {
			e.fail(err)
			return
		}
		for _, found := range e.word.tokens {
			e.emit(found.id, word.source(found.span.Start, found.span.End), e.t.vocabulary.tokens[found.id])
		}
	}
}

// emit adds a token to the result. Its spelling decides how its offsets are trimmed.
func (e *encoder) emit(id int, span Span, spelling string) {
	for _, trimmer := range e.t.postProcessor.trimmers {
		span = trimmer.trim(e.text, span, spelling, len(e.tokens) == e.first)
	}
	e.tokens = append(e.tokens, token{id, span})
}
