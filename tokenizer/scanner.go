package tokenizer

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// A scanner returns the length of a pattern's match at the start of a text. Its pattern matches at every position, and
// never matches nothing.
type scanner func(text []byte) int

const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// scanners take the place of the regular expressions that most language models use. Being here is what tests one.
var scanners = map[string]scanner{
	gpt2Pattern:   scanGPT2,
	llama3Pattern: func(text []byte) int { return scanLlama3(text, 3) },
	qwen2Pattern:  func(text []byte) int { return scanLlama3(text, 1) },
}

func (scan scanner) match(state *matcherState, text []byte) error {
	for at := 0; at < len(text); {
		end := at + scan(text[at:])
		state.add(at, end)
		at = end
	}
	return nil
}

func scanGPT2(text []byte) int {
	if size := scanContraction(text, false); size > 0 {
		return size
	}

	start := 0
	if text[0] == ' ' {
		start = 1
	}
	if class, _ := firstClass(text[start:]); class != space && class != endOfText {
		return skipClass(text, start, class)
	}
	return yieldLastSpace(text, skipClass(text, 0, space))
}

func scanLlama3(text []byte, maxDigits int) int {
	if size := scanContraction(text, true); size > 0 {
		return size
	}

	first, size := firstClass(text)
	second, _ := firstClass(text[size:])
	switch {
	case first == number:
		return scanDigits(text, maxDigits)
	case first == letter, second == letter && !isNewline(text[0]):
		return skipClass(text, size, letter)
	case first == other, second == other && text[0] == ' ':
		end := skipClass(text, size, other)
		for end < len(text) && isNewline(text[end]) {
			end++
		}
		return end
	}

	end := skipClass(text, 0, space)
	if newline := bytes.LastIndexAny(text[:end], "\r\n"); newline >= 0 {
		return newline + 1
	}
	return yieldLastSpace(text, end)
}

var contractions = []string{"s", "t", "re", "ve", "m", "ll", "d"}

func scanContraction(text []byte, ignoreCase bool) int {
	if text[0] != '\'' {
		return 0
	}
	if ignoreCase && bytes.HasPrefix(text, []byte("'ſ")) { // The long s folds to s.
		return len("'ſ")
	}

	for _, ending := range contractions {
		found := text[1:min(1+len(ending), len(text))]
		if string(found) == ending || (ignoreCase && bytes.EqualFold(found, []byte(ending))) {
			return 1 + len(ending)
		}
	}
	return 0
}

func scanDigits(text []byte, most int) int {
	end := 0
	for range most {
		class, size := firstClass(text[end:])
		if class != number {
			break
		}
		end += size
	}
	return end
}

// yieldLastSpace is \s+(?!\S)|\s+ for the white space text[:end]. The last of several spaces goes to the next word.
func yieldLastSpace(text []byte, end int) int {
	_, size := utf8.DecodeLastRune(text[:end])
	if end == len(text) || end == size {
		return end
	}
	return end - size
}

func isNewline(b byte) bool {
	return b == '\r' || b == '\n'
}

// A characterClass is \p{L}, \p{N}, \s or none of them.
type characterClass uint8

const (
	other characterClass = iota
	letter
	number
	space
	endOfText
)

func firstClass(text []byte) (class characterClass, size int) {
	r, size := utf8.DecodeRune(text)
	r = inUnicode16(r)
	switch {
	case size == 0:
		return endOfText, 0
	case unicode.IsLetter(r):
		return letter, size
	case unicode.IsSpace(r):
		return space, size
	case unicode.IsNumber(r):
		return number, size
	}
	return other, size
}

// skipClass returns the end of the run of a class that begins at a position.
func skipClass(text []byte, at int, wanted characterClass) int {
	for {
		class, size := firstClass(text[at:])
		if class != wanted {
			return at
		}
		at += size
	}
}
