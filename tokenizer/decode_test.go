package tokenizer

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// decoderOf returns a tokenizer with some decoders, and the ids of some tokens.
func decoderOf(t *testing.T, decoders string, tokens []string) (*Tokenizer, []int) {
	t.Helper()
	vocab := map[string]int{}
	var ids []int
	for _, token := range tokens {
		if _, ok := vocab[token]; !ok {
			vocab[token] = len(vocab)
		}
		ids = append(ids, vocab[token])
	}

	text, err := json.Marshal(vocab)
	if err != nil {
		t.Fatal(err)
	}
	return mustLoad(t, `{"decoder": {"type": "Sequence", "decoders": [`+decoders+`]}, "model": {"vocab": `+string(text)+`}}`), ids
}

func TestPieces(t *testing.T) {
	const (
		byteLevel = `{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}`
		fallback  = `{"type": "ByteFallback"}`
		fuse      = `{"type": "Fuse"},`
		strip     = `{"type": "Strip", "content": "_", "start": 2, "stop": 2}`
	)
	// Bars divide the tokens, and the pieces. The last piece is Flush's.
	for _, c := range []struct{ decoders, tokens, pieces string }{
		{byteLevel, "aâ|Ĥ|¬b", "a||€b|"},
		{byteLevel, "âĤ|a|ÿ|ðŁ", "|\uFFFDa|\uFFFD||\uFFFD"},
		{byteLevel, "íł|Ġ你", "\uFFFD\uFFFD|Ġ你|"},
		{fallback, "<0xC3>|<0xA9>|a|<0x41>", "||éa||A"},
		{fallback, "<0x41>|<0xC3>|<0xZZ>", "||\uFFFD\uFFFD<0xZZ>|"},
		{strip, "___a___|b_", "_a_|b|"},
		{fuse + strip, "_|__a_|_|_|b|___", "|_a||_|__b|_|"},
		{fuse + `{"type": "Replace", "pattern": {"String": "ab"}, "content": "c"}`, "a|b", "||c"},
		{`{"type": "BPEDecoder", "suffix": "$"}`, "a|b$|c|d$", "a||b c||d"},
		{`{"type": "WordPiece", "prefix": "##", "cleanup": true}`, "##a|##b|n't|do not|.", "##a|b|n't| don't|.|"},
		{`{"type": "CTC", "pad_token": "-", "word_delimiter_token": "/", "cleanup": true}`, "a|a|-|a|/|b", "a|||a| |b|"},
	} {
		tok, ids := decoderOf(t, c.decoders, strings.Split(c.tokens, "|"))
		decoder := tok.NewDecoder()
		for range 2 { // Flush starts a new text.
			var pieces []string
			for _, id := range ids {
				piece, err := decoder.Add(id)
				if err != nil {
					t.Fatal(err)
				}
				pieces = append(pieces, piece)
			}
			if pieces = append(pieces, decoder.Flush()); !slices.Equal(pieces, strings.Split(c.pieces, "|")) {
				t.Errorf("%s: %q gave %q, want %q", c.decoders, c.tokens, pieces, c.pieces)
			}
		}
	}
}

func TestIDsOutsideTheVocabulary(t *testing.T) {
	tok := mustLoad(t, withModel(`"vocab": {"a": 0, "b": 2}`))
	decoder := tok.NewDecoder()
	for _, id := range []int{-1, 1, 3} {
		_, err := tok.Decode([]int{0, id})
		checkError(t, err, "not in the vocabulary")
		_, err = decoder.Add(id)
		checkError(t, err, "not in the vocabulary")
	}

	if piece, err := decoder.Add(2); piece != "b" || err != nil {
		t.Errorf("after the errors, got %q, %v", piece, err)
	}
}
