package tokenizer

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadWordPiece(t *testing.T) *Tokenizer {
	t.Helper()
	return mustLoad(t, readFile(t, "testdata/wordpiece.json"))
}

func TestInvalidUTF8(t *testing.T) {
	tok := loadWordPiece(t)
	_, err := tok.Encode("\uFFFDé\xc3")
	checkError(t, err, "the text: invalid UTF-8 at byte 5")
	_, err = tok.EncodePair("the", "a\xff")
	checkError(t, err, "the second text: invalid UTF-8 at byte 1")
}

func TestBadOptions(t *testing.T) {
	tok := loadWordPiece(t)
	for want, option := range map[string]Option{
		"truncate to 1 tokens: the template alone has 2": Truncate(1),
		"truncate to -1": Truncate(-1),
		"from -1 to 2":   Literal(Span{-1, 2}),
		"from 2 to 1":    Literal(Span{2, 1}),
	} {
		_, err := tok.Encode("the", nil, option)
		checkError(t, err, want)
	}
}

func TestTextsThatAModelCannotEncode(t *testing.T) {
	for file, want := range map[string]string{
		withModel(`"type": "WordPiece", "unk_token": "?", "vocab": {}`):                     `unknown token "?"`,
		withModel(`"type": "BPE", "unk_token": "?", "vocab": {}, "merges": []`):             `unknown token "?"`,
		withModel(`"type": "Unigram", "vocab": [["b", -1]]`):                                "no unk_id",
		withComponent("normalizer", `{"type": "Sequence", "normalizers": [`+doublings+`]}`): "times as long",
	} {
		_, err := mustLoad(t, file).Encode("a")
		checkError(t, err, want)
	}
}

func TestLongestFirst(t *testing.T) {
	for _, c := range []struct{ first, second, limit, wantFirst, wantSecond int }{
		{3, 4, 7, 3, 4},
		{9, 0, 5, 5, 0},
		{9, 1, 5, 4, 1},
		{1, 9, 5, 1, 4},
		{9, 8, 5, 3, 2},
		{8, 8, 5, 2, 3},
		{8, 8, 0, 0, 0},
	} {
		if first, second := longestFirst(c.first, c.second, c.limit); first != c.wantFirst || second != c.wantSecond {
			t.Errorf("%+v: got %d and %d", c, first, second)
		}
	}
}

func TestLiteralSpans(t *testing.T) {
	const text = "[SEP]the[SEP]"
	neither, both := []int{2, 3, 2}, []int{12, 14, 13, 3, 12, 14, 13}
	first, second := []int{12, 14, 13, 3, 2}, []int{2, 3, 12, 14, 13}
	tok := loadWordPiece(t)
	for _, c := range []struct {
		spans []Span
		want  []int
	}{
		{nil, both},
		{[]Span{{5, 8}}, neither},
		{[]Span{{2, 2}}, neither},
		{[]Span{{4, 8}}, first},
		{[]Span{{5, 9}}, second},
		{[]Span{{12, 99}, {0, 1}}, both},
		{[]Span{{5, 13}, {6, 7}}, second},
	} {
		if ids := mustEncode(t, tok, text, Bare(), Literal(c.spans...)).IDs; !slices.Equal(ids, c.want) {
			t.Errorf("%v: got %v, want %v", c.spans, ids, c.want)
		}
	}
}

func TestLiteralHidesPiecesOfTheModel(t *testing.T) {
	const vocab = `"unk_token": "?", "vocab": {"?": 0, "<": 1, ">": 2, "<>": 3, "##>": 4}`
	for fields, want := range map[string][]int{
		`"type": "BPE", "merges": ["< >"], ` + vocab:                        {1, 2},
		`"type": "BPE", "merges": [], "ignore_merges": true, ` + vocab:      {1, 2},
		`"type": "WordPiece", ` + vocab:                                     {1, 4},
		`"type": "WordLevel", ` + vocab:                                     {0},
		`"unk_id": 0, "vocab": [["?", 0], ["<", -5], [">", -5], ["<>", 0]]`: {1, 2},
		`"unk_id": 0, "vocab": [["?", 0], ["<>", 0]]`:                       {0},
	} {
		tok := mustLoad(t, `{
			"added_tokens": [{"content": "<>", "special": true}],
			"normalizer": {"type": "NFKC"},
			"model": {`+fields+`}}`)
		for _, text := range []string{"<>", "＜＞"} {
			if ids := mustEncode(t, tok, text, Literal(Span{1, 2})).IDs; !slices.Equal(ids, want) {
				t.Errorf("%s: %q gave %v, want %v", fields, text, ids, want)
			}
		}
	}
}

// The control characters make the offsets of t5's normaliser lag.
func TestLiteralInEveryStyle(t *testing.T) {
	prefix := strings.Repeat("\x01", 10)
	for _, file := range styleFiles(t) {
		tok := mustLoad(t, readFile(t, file))
		for _, special := range []string{"<s>", "</s>", "<mask>", "<|end|>", "<Both>"} {
			text := prefix + special
			ids := mustEncode(t, tok, text, Bare(), Literal(Span{len(prefix), len(text)})).IDs
			if id, _ := tok.ID(special); slices.Contains(ids, id) {
				t.Errorf("%s: %s gave %v", filepath.Base(file), special, ids)
			}
		}
	}
}

func TestLiteralNeverDropsText(t *testing.T) {
	tok := mustLoad(t, `{"added_tokens": [{"content": "$", "special": true}], "model": {"vocab": {"$": 0}, "merges": []}}`)
	_, err := tok.Encode("$", Literal())
	checkError(t, err, "only as a special token")
}

func TestScoresRoundAsInPython(t *testing.T) {
	for _, c := range []struct {
		text string
		want float64
	}{
		{"-2.5", -2.5},
		{"-25E-1", -2.5},
		{"-1e3", -1000},
		{"-7.4715776443481445", -7.471577644348144},
		{"-7.7708048820495605", -7.77080488204956},
	} {
		if got := parseScore(json.Number(c.text)); got != c.want {
			t.Errorf("%s is %v, want %v", c.text, got, c.want)
		}
	}
}
