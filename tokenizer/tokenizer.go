package tokenizer

import "errors"

// A Tokenizer comes from [Load] or [LoadBytes]. It is immutable, and safe for many goroutines.
type Tokenizer struct {
	vocabulary    vocabulary // the model's own tokens
	added         addedVocabulary
	normalisers   []normaliser
	preTokenizers []preTokenizer
	model         model
	postProcessor postProcessor
	decoders      []newStage
}

var errNotLoaded = errors.New("tokenizer: the Tokenizer did not come from Load or LoadBytes")

func (t *Tokenizer) loaded() bool {
	return t != nil && t.model != nil
}

// ID returns the id of a token, spelled as in the file: "##ing", "Ġthe" or "<s>".
func (t *Tokenizer) ID(token string) (int, bool) {
	if !t.loaded() {
		return 0, false
	}
	if id, ok := t.added.ids[token]; ok {
		return id, true
	}
	id, ok := t.vocabulary.ids[token]
	return id, ok
}

// Token returns the token with an id, spelled as in the file. [Tokenizer.Decode] gives its text.
func (t *Tokenizer) Token(id int) (string, bool) {
	if !t.loaded() {
		return "", false
	}
	if token, ok := t.added.tokens[id]; ok {
		return token.Content, true
	}
	return t.vocabulary.token(id)
}

// Special reports whether an id is that of an added token which the file marks as special.
func (t *Tokenizer) Special(id int) bool {
	if !t.loaded() {
		return false
	}
	token, ok := t.added.tokens[id]
	return ok && token.Special
}
