package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func findAll(t *testing.T, m matcher, text string) []Span {
	t.Helper()
	matches, err := new(matcherState).find(m, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return matches
}

func TestScannersAgreeWithTheirPatterns(t *testing.T) {
	fragments := strings.Split("'|'|s|S|ſ|t|re|rE|ve|m|LL|l|d|é|中|\u1C89|1|23|½|.|!|\u0301|😀|"+
		" | | |\t|\n|\r|\u0085|\u3000|\x1c|\uFFFD", "|")
	for pattern, scan := range scanners {
		expression, err := matchRegexp(pattern)
		if err != nil {
			t.Fatal(err)
		}

		random := rand.New(rand.NewPCG(1, 2))
		for range 10000 {
			text := ""
			for range random.IntN(10) {
				text += fragments[random.IntN(len(fragments))]
			}
			if got, want := findAll(t, scan.match, text), findAll(t, expression, text); !slices.Equal(got, want) {
				t.Fatalf("%s in %+q: got %v, want %v", pattern, text, got, want)
			}
		}
	}
}

func TestOnigurumaSyntax(t *testing.T) {
	// In want, a bar takes the place of each match.
	for _, c := range []struct{ pattern, text, want string }{
		{`[^(\s|[.,])]+`, "a(b.c d]", "|(|.| |"},
		{`[a[-z]]`, "a-mz", "||m|"},
		{`[a[^a-y]]+`, "azb", "|b"},
		{`[]a]`, "a]b", "||b"},
		{`[\p{L}&&[^\p{Han}]]+`, "ab中c", "|中|"},
		{`[^a-z&&[^m]]`, "am1", "a||"},
		{`[^\W\d]+`, "a1é\u200d", "|1|\u200d"},
		{`\d{1,2}+`, "12345", "|"},
		{`(?:ab){2}?c`, "ababc abc", "| ab|"},
		{`a{,2}b`, "aaab", "a|"},
		{`a++a`, "aaa", "aaa"},
		{`\h+`, "fg0", "|g|"},
		{`\w+`, "x²Ⅻ-", "|-"},
		{`\p{^L}`, "a1", "a|"},
		{`\p{L}`, "\u1C89", "|"},
		{`\x{1F600}\é`, "😀é", "|"},
		{`^`, "a\nb\n", "|a\n|b\n"},
		{`a$`, "a\naa", "|\na|"},
		{`(?m:.)`, "\n", "|"},
		{`a*`, "baab", "|b|b|"},
		{`\b`, "a b", "|a| |b|"},
	} {
		m, err := matchRegexp(c.pattern)
		if err != nil {
			t.Error(err)
			continue
		}
		var a arena
		if got := string(a.replace(a.load(c.text), findAll(t, m, c.text), "|").text); got != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func TestPatternsThatAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		`a\Kb`:                       `\K is not supported`,
		`[[:alpha:]]`:                "[:alpha:] is not supported",
		`a(?i)b|c`:                   "only at the start",
		`[a`:                         "has no end",
		strings.Repeat("[", 99):      "too deeply",
		strings.Repeat("a", 100_000): "longer than",
	} {
		_, err := matchRegexp(pattern)
		checkError(t, err, want)
	}
}

func FuzzPattern(f *testing.F) {
	for _, pattern := range []string{llama3Pattern, `[^a-z&&[^m]]{1,2}+`, `(?i)\b\h{,2}$`, `(?<=a)(b)\1|^`} {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		const text = "abb é1\n中"
		m, err := matchRegexp(pattern)
		if err != nil {
			return
		}
		matches, _ := new(matcherState).find(m, []byte(text))
		var a arena
		a.replace(a.load(text), matches, "|")
	})
}
