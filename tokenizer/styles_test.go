package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

// styleFiles are small tokenizers in the styles of well-known models. Beside each are the answers of Python's library,
// which `bench/run tokenising --record` writes.
func styleFiles(t testing.TB) []string {
	t.Helper()
	files, err := filepath.Glob("testdata/styles/*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("no styles: %v", err)
	}
	return files
}

func readFile(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustLoad[Text string | []byte](t testing.TB, contents Text) *Tokenizer {
	t.Helper()
	tok, err := LoadBytes([]byte(contents))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func loadStyle(t testing.TB, name string) *Tokenizer {
	t.Helper()
	return mustLoad(t, readFile(t, "testdata/styles/"+name+".json"))
}

func mustEncode(t testing.TB, tok *Tokenizer, text string, options ...Option) Encoding {
	t.Helper()
	encoding, err := tok.Encode(text, options...)
	if err != nil {
		t.Fatal(err)
	}
	return encoding
}

// decodeBothWays returns Decode's text, after checking that a Decoder's pieces make the same.
func decodeBothWays(t testing.TB, tok *Tokenizer, ids []int) (string, error) {
	t.Helper()
	text, err := tok.Decode(ids)
	if err != nil {
		return "", err
	}

	var pieces strings.Builder
	decoder := tok.NewDecoder()
	for _, id := range ids {
		piece, err := decoder.Add(id)
		if err != nil || !utf8.ValidString(piece) {
			t.Errorf("%v: Add(%d) = %q, %v", ids, id, piece, err)
		}
		pieces.WriteString(piece)
	}
	if joined := pieces.String() + decoder.Flush(); joined != text {
		t.Errorf("%v: the pieces make %q, and Decode %q", ids, joined, text)
	}
	return text, nil
}

type recordedAnswer struct {
	Texts        []string
	Bare         bool
	Truncate     int
	IDs, TypeIDs []int
	Offsets      [][2]int
	Text         string
}

func (want recordedAnswer) check(t *testing.T, tok *Tokenizer) {
	var options []Option
	if want.Bare {
		options = append(options, Bare())
	}
	if want.Truncate > 0 {
		options = append(options, Truncate(want.Truncate))
	}

	got, err := tok.encode(options, want.Texts...)
	sameSpan := func(a Span, b [2]int) bool { return a == Span{b[0], b[1]} }
	sameIDs := slices.Equal(got.IDs, want.IDs) && slices.Equal(got.TypeIDs, want.TypeIDs)
	if err != nil || !sameIDs || !slices.EqualFunc(got.Offsets, want.Offsets, sameSpan) {
		t.Errorf("%+q gave %v, %v\nwant {%v %v %v}", want.Texts, got, err, want.IDs, want.TypeIDs, want.Offsets)
	}
	if text, err := decodeBothWays(t, tok, want.IDs); err != nil || text != want.Text {
		t.Errorf("%v decoded to %+q, %v; want %+q", want.IDs, text, err, want.Text)
	}
}

// The answers are checked all at once, so that the race detector sees a shared Tokenizer.
func TestStylesAgreeWithPython(t *testing.T) {
	for _, file := range styleFiles(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			tok := mustLoad(t, readFile(t, file))
			var group sync.WaitGroup
			for line := range bytes.Lines(readFile(t, file+"l")) {
				var want recordedAnswer
				if err := json.Unmarshal(line, &want); err != nil {
					t.Error(err)
					continue
				}
				group.Go(func() { want.check(t, tok) })
			}
			group.Wait()
		})
	}
}

// A quadratic step would take minutes here.
func TestLongWords(t *testing.T) {
	const size = 1 << 16
	for _, name := range []string{"bert", "t5", "llama2", "llama3", "o200k", "kimi", "deepseek2"} {
		tok := loadStyle(t, name)
		for _, unit := range []string{"l", "\t", "\u0301\u0323"} {
			text := strings.Repeat(unit, size/len(unit)) + "e"
			checkOffsets(t, text, mustEncode(t, tok, text))
		}
	}
}

func checkOffsets(t *testing.T, text string, encoding Encoding) {
	t.Helper()
	if len(encoding.Offsets) != len(encoding.IDs) || len(encoding.TypeIDs) != len(encoding.IDs) {
		t.Fatalf("the lengths differ in %v", encoding)
	}
	for _, span := range encoding.Offsets {
		if span.Start < 0 || span.End < span.Start || span.End > len(text) || !utf8.ValidString(text[span.Start:span.End]) {
			t.Fatalf("%v is not whole characters of %.100q", span, text)
		}
	}
}
