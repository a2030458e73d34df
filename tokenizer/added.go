package tokenizer

import (
	"bytes"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in the text before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	SingleWord bool   `json:"single_word"` // not found next to a word character
	LeftStrip  bool   `json:"lstrip"`      // takes the white space before it
	RightStrip bool   `json:"rstrip"`

	// Normalised says that it is found in the normalised text.
	Normalised bool `json:"normalized"` //nolint:misspell // the file's spelling

	pattern string // what is searched for and decoded: Content, normalised if the token says so
}

type addedVocabulary struct {
	ids             map[string]int
	tokens          map[int]*addedToken
	raw, normalised trie
	specialInModel  idSet
}

// addTokens ignores the ids in the file, as Python does. A token has the model's id for it, or else the next free one.
func (t *Tokenizer) addTokens(tokens []addedToken) error {
	added := &t.added
	added.ids = make(map[string]int, len(tokens))
	added.tokens = make(map[int]*addedToken, len(tokens))
	next := t.vocabulary.size
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		id, known := t.ID(token.Content)
		if !known {
			id = next
			next++
		}
		token.Special = token.Special || t.Special(id)
		added.ids[token.Content] = id
		added.tokens[id] = &token
	}

	e := encoder{t: t}
	raw, normalised := map[string]int{}, map[string]int{}
	added.specialInModel = make(idSet, len(t.vocabulary.tokens))
	for _, id := range slices.Sorted(maps.Keys(added.tokens)) {
		token := added.tokens[id]
		if id < len(added.specialInModel) {
			added.specialInModel[id] = token.Special
		}
		if !token.Normalised {
			token.pattern = token.Content
			raw[token.pattern] = id
			continue
		}
		token.pattern = string(e.normalise(e.load(token.Content)).text)
		if _, taken := normalised[token.pattern]; !taken {
			normalised[token.pattern] = id
		}
	}
	added.raw = newTrie(raw)
	added.normalised = newTrie(normalised)
	return e.err
}

// splitAdded emits the leftmost longest matches of some added tokens, and hands the text between them to rest.
func (e *encoder) splitAdded(s segment, patterns *trie, rest func(segment)) {
	done := 0
	spaceEnd := 0 // of the last run of white space that a token took, which is scanned only once
	for at := 0; at < len(s.text) && e.err == nil; {
		if !patterns.starts(s.text[at]) {
			at++
			continue
		}
		id, size := patterns.longest(trieRoot, s.text[at:], nil)
		if size == 0 {
			at++
			continue
		}

		start, end := at, at+size
		at = end
		token := e.t.added.tokens[id]
		if e.staysText(token, s, start, end) {
			continue
		}

		if token.LeftStrip {
			start = done + len(bytes.TrimRightFunc(s.text[done:max(start, done)], unicode.IsSpace))
		}
		if token.RightStrip {
			spaceEnd = len(s.text) - len(bytes.TrimLeftFunc(s.text[max(end, spaceEnd):], unicode.IsSpace))
			end = spaceEnd
		}
		if done < start {
			rest(s.slice(done, start))
		}
		if start < end {
			e.emit(id, s.source(start, end), string(s.text[start:end]))
			done = end
		}
	}

	if done < len(s.text) && e.err == nil {
		rest(s.slice(done, len(s.text)))
	}
}

// staysText reports whether a match of a token in s.text[start:end] does not count.
func (e *encoder) staysText(token *addedToken, s segment, start, end int) bool {
	source := s.source(start, end)
	source.End += e.drift
	if token.Special && e.literal.overlaps(source) {
		return true
	}

	if !token.SingleWord {
		return false
	}
	before, _ := utf8.DecodeLastRune(s.text[:start])
	after, _ := utf8.DecodeRune(s.text[end:])
	return isWordCharacter(before) || isWordCharacter(after)
}
