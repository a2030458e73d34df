package tokenizer

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

const tinyModel = `"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1}}`

func withComponent(name, component string) string {
	return `{"` + name + `": ` + component + `, ` + tinyModel + `}`
}

func withModel(fields string) string {
	return `{"model": {` + fields + `}}`
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// badFiles are listed by a part of their error.
var badFiles = map[string]string{
	"not a valid tokenizer.json": `{"model": `,
	`has no "model"`:             `{"vocab_size": 3}`,
	"not UTF-8":                  "\n\x0e\xff\xfe",
	"Git LFS":                    "version https://git-lfs.github.com/spec/v1\n",
	`version "2.0"`:              withComponent("version", `"2.0"`),

	`normalizer: unknown type "Rot13"`:     withComponent("normalizer", `{"type": "Sequence", "normalizers": [{"type": "Rot13"}]}`),
	`pre_tokenizer: unknown type "Jieba"`:  withComponent("pre_tokenizer", `{"type": "Jieba", "pattern": 3}`),
	`post_processor: unknown type "Shout"`: withComponent("post_processor", `{"type": "Shout"}`),
	`decoder: unknown type "Morse"`:        withComponent("decoder", `{"type": "Morse"}`),
	`model: unknown type "Neural"`:         withModel(`"type": "Neural"`),
	`normalizer: it has no "type"`:         withComponent("normalizer", `{}`),

	"cut short":           withComponent("normalizer", `{"type": "Precompiled", "precompiled_charsmap": "/////w=="}`),
	`expected a pattern`:  withComponent("normalizer", `{"type": "Replace"}`),
	`expression "(a"`:     withComponent("pre_tokenizer", `{"type": "Split", "pattern": {"Regex": "(a"}}`),
	`behaviour "Doubled"`: withComponent("pre_tokenizer", `{"type": "Punctuation", "behavior": "Doubled"}`),
	`scheme "last"`:       withComponent("pre_tokenizer", `{"type": "Metaspace", "replacement": "_", "prepend_scheme": "last"}`),
	"one character":       withComponent("pre_tokenizer", `{"type": "CharDelimiterSplit", "delimiter": ""}`),
	"length is 0":         withComponent("pre_tokenizer", `{"type": "FixedLength", "length": 0}`),
	`"cls" and "sep"`:     withComponent("post_processor", `{"type": "BertProcessing"}`),
	"the id -1":           withComponent("post_processor", `{"type": "BertProcessing", "cls": ["a", -1], "sep": ["a", 1]}`),
	"single: part 0":      withComponent("post_processor", `{"type": "TemplateProcessing", "single": [{"Sequence": {"id": "B"}}]}`),
	`"x" is not among`:    withComponent("post_processor", `{"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "x"}}]}`),
	"times as long":       withComponent("decoder", `{"type": "Sequence", "decoders": [`+doublings+`]}`),

	`no "vocab"`:                    withModel(`"type": "BPE"`),
	"dropout":                       withModel(`"type": "BPE", "dropout": 0.1, "vocab": {}, "merges": []`),
	`"aa" is not in the vocabulary`: withModel(`"vocab": {"a": 0}, "merges": ["a a"]`),
	"expected two tokens":           withModel(`"vocab": {"a": 0}, "merges": ["a a a"]`),
	"the id 2000000000":             withModel(`"vocab": {"a": 2000000000}`),
	"unk_id is 1":                   withModel(`"vocab": [["a", -1]], "unk_id": 1`),
	"entry 0":                       withModel(`"vocab": [["a"]]`),
}

const doubling = `{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`

var doublings = strings.Repeat(doubling+",", 60) + doubling

func TestBadFiles(t *testing.T) {
	for want, file := range badFiles {
		_, err := LoadBytes([]byte(file))
		checkError(t, err, want)
	}
}

func TestLoadNamesTheFile(t *testing.T) {
	if _, err := Load("testdata/absent.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
	_, err := Load("doc.go")
	checkError(t, err, "doc.go: not a valid tokenizer.json")
}

func TestByteOrderMark(t *testing.T) {
	tok := mustLoad(t, "\uFEFF{"+tinyModel+"}")
	if ids := mustEncode(t, tok, "a").IDs; !slices.Equal(ids, []int{1}) {
		t.Errorf("got %v", ids)
	}
}

func TestModelsWithoutAType(t *testing.T) {
	const vocab = `"vocab": {"?": 0, "a": 1, "b": 2, "ab": 3, "##a": 4}, "unk_token": "?"`
	for fields, want := range map[string][]int{
		vocab + `, "merges": ["#version: 0.2", "a b"]`:                               {3, 1},
		vocab + `, "merges": [ ["a", "b"] ]`:                                         {3, 1},
		vocab + `, "merges": []`:                                                     {1, 2, 1},
		vocab + `, "continuing_subword_prefix": "##", "max_input_chars_per_word": 3`: {3, 4},
		vocab: {0},
		`"unk_id": 0, "vocab": [["?", 0], ["a", -1], ["ba", -1.5], ["ab", -2e0]]`: {1, 2},
	} {
		if ids := mustEncode(t, mustLoad(t, withModel(fields)), "aba").IDs; !slices.Equal(ids, want) {
			t.Errorf("%s: got %v, want %v", fields, ids, want)
		}
	}
}

func TestLookups(t *testing.T) {
	tok := mustLoad(t, `{
		"added_tokens": [{"id": 9, "content": "<a>", "special": true}, {"id": 8, "content": "B", "normalized": true}],
		"normalizer": {"type": "Lowercase"},
		`+tinyModel+`}`)
	for want, token := range []string{"?", "a", "<a>", "B"} {
		id, hasID := tok.ID(token)
		back, hasToken := tok.Token(id)
		if id != want || back != token || !hasID || !hasToken || tok.Special(id) != (token == "<a>") {
			t.Errorf("%q has the id %d, whose token is %q", token, id, back)
		}
	}

	for _, id := range []int{-1, 4} {
		if _, ok := tok.Token(id); ok || tok.Special(id) {
			t.Errorf("%d is a token", id)
		}
	}
	if _, ok := tok.ID("b"); ok {
		t.Error("b has an id")
	}
}

func TestZeroValues(t *testing.T) {
	for _, tok := range []*Tokenizer{nil, {}} {
		_, err := tok.Encode("a")
		checkError(t, err, "did not come from Load")
		_, err = tok.Decode(nil)
		checkError(t, err, "did not come from Load")

		_, hasID := tok.ID("a")
		_, hasToken := tok.Token(0)
		if hasID || hasToken || tok.Special(0) {
			t.Error("it has a token")
		}

		for _, decoder := range []*Decoder{nil, tok.NewDecoder()} {
			_, err = decoder.Add(0)
			checkError(t, err, "did not come from NewDecoder")
			decoder.Flush()
		}
	}
}

func FuzzLoad(f *testing.F) {
	const text = "\x01Héllo <s> wo\u0323\u0302rld's 12 你好 <mask>\r\n"
	for _, file := range append(styleFiles(f), "testdata/wordpiece.json", "testdata/bytelevel.json") {
		f.Add(readFile(f, file), text)
	}
	for _, file := range badFiles {
		f.Add([]byte(file), text)
	}

	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := LoadBytes(file)
		if err != nil {
			return
		}

		for _, options := range [][]Option{nil, {Literal(), Truncate(5)}} {
			if encoding, err := tok.EncodePair(text, text, options...); err == nil {
				checkOffsets(t, text, encoding)
				_, _ = decodeBothWays(t, tok, encoding.IDs) // A template may have ids outside the vocabulary.
			}
		}

		ids := make([]int, len(text))
		for i := range ids {
			ids[i] = int(text[i]) % max(tok.vocabulary.size, 1)
		}
		_, _ = decodeBothWays(t, tok, ids)
	})
}
