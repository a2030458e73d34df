package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// A model divides a word into tokens of its vocabulary.
type model interface {
	tokenize(w *word) error
}

// A word is a model's input, output and working memory.
type word struct {
	text    []byte  // never empty
	special idSet   // the tokens that the text may not match; see Literal
	tokens  []token // with spans in text

	key     []byte
	symbols []symbol
	queue   mergeQueue
	lattice []latticeNode
}

func (w *word) emit(id, start, end int) {
	w.tokens = append(w.tokens, token{id, Span{start, end}})
}

// find returns the id of a token that the word may match, or noID.
func (w *word) find(v *vocabulary, text []byte) int {
	id := v.id(text)
	if w.special.has(id) {
		return noID
	}
	return id
}

type modelConfig struct {
	Type         string          `json:"type"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges"`
	UnknownToken *string         `json:"unk_token"`
	UnknownID    *int            `json:"unk_id"`
	Prefix       *string         `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	MaxWordSize  *int            `json:"max_input_chars_per_word"`
	Dropout      float64         `json:"dropout"`
	FuseUnknown  bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

// kind returns the model's type, which in an old file shows only in its fields.
func (c *modelConfig) kind() string {
	switch {
	case c.Type != "":
		return c.Type
	case c.Merges != nil:
		return "BPE"
	case bytes.HasPrefix(c.Vocab, []byte("[")):
		return "Unigram"
	case c.Prefix != nil && c.MaxWordSize != nil:
		return "WordPiece"
	}
	return "WordLevel"
}

var modelBuilders = map[string]func(*modelConfig, *vocabulary) (model, error){
	"BPE":       newBPE,
	"Unigram":   newUnigram,
	"WordPiece": newWordPiece,
	"WordLevel": newWordLevel,
}

// build also fills the vocabulary.
func (c *modelConfig) build(v *vocabulary) (model, error) {
	build, ok := modelBuilders[c.kind()]
	if !ok {
		return nil, unknownType(c.Type)
	}
	if c.Vocab == nil || string(c.Vocab) == "null" {
		return nil, errors.New(`it has no "vocab"`)
	}
	return build(c, v)
}

// An unknownToken may be missing from the vocabulary. As in Python, that is an error only for a text that needs it.
type unknownToken struct {
	name string
	id   int
}

func (c *modelConfig) unknown(v *vocabulary) unknownToken {
	name := valueOr(c.UnknownToken, "[UNK]")
	return unknownToken{name, v.id([]byte(name))}
}

func (u unknownToken) check() error {
	if u.id == noID {
		return fmt.Errorf("it needs the unknown token %q, which is not in the vocabulary", u.name)
	}
	return nil
}

// replace makes the whole word unknown.
func (u unknownToken) replace(w *word) error {
	w.tokens = w.tokens[:0]
	w.emit(u.id, 0, len(w.text))
	return u.check()
}

// wordLevel looks up whole words.
type wordLevel struct {
	vocabulary *vocabulary
	unknown    unknownToken
}

func newWordLevel(c *modelConfig, v *vocabulary) (model, error) {
	if err := v.read(c.Vocab); err != nil {
		return nil, err
	}
	return &wordLevel{v, c.unknown(v)}, nil
}

func (m *wordLevel) tokenize(w *word) error {
	id := w.find(m.vocabulary, w.text)
	if id == noID {
		return m.unknown.replace(w)
	}
	w.emit(id, 0, len(w.text))
	return nil
}
