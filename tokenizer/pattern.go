package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A matcher appends to state.matches the matches in a text, from left to right and without overlap.
type matcher func(state *matcherState, text []byte) error

type matcherState struct {
	matches []Span
	runes   []rune
	starts  []int // the byte at which each of runes begins, and then the length of the text
}

// find returns the matches, which are valid until the next call.
func (state *matcherState) find(m matcher, text []byte) ([]Span, error) {
	state.matches = state.matches[:0]
	if len(text) == 0 {
		return nil, nil
	}
	err := m(state, text)
	return state.matches, err
}

func (state *matcherState) add(start, end int) {
	state.matches = append(state.matches, Span{start, end})
}

func (e *encoder) match(m matcher, s segment) []Span {
	matches, err := e.find(m, s.text)
	e.fail(err)
	return matches
}

type patternConfig struct {
	String *string `json:"String"`
	Regex  *string `json:"Regex"`
}

func (c patternConfig) build() (matcher, error) {
	switch {
	case c.String != nil && *c.String == "":
		return matchRegexp("")
	case c.String != nil:
		return matchString(*c.String), nil
	case c.Regex == nil:
		return nil, errors.New(`expected a pattern with a "String" or a "Regex"`)
	}

	if scan, ok := scanners[*c.Regex]; ok {
		return scan.match, nil
	}
	return matchRegexp(*c.Regex)
}

// matchString finds a string that is not empty.
func matchString(pattern string) matcher {
	wanted := []byte(pattern)
	return func(state *matcherState, text []byte) error {
		for at := 0; ; {
			skip := bytes.Index(text[at:], wanted)
			if skip < 0 {
				return nil
			}
			state.add(at+skip, at+skip+len(wanted))
			at += skip + len(wanted)
		}
	}
}

// matchEach makes each character of a class a match by itself.
func matchEach(inClass func(rune) bool) matcher {
	return func(state *matcherState, text []byte) error {
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRune(text[at:])
			if inClass(r) {
				state.add(at, at+size)
			}
			at += size
		}
		return nil
	}
}

// matchWordsAndSymbols is \w+|[^\w\s]+.
func matchWordsAndSymbols(state *matcherState, text []byte) error {
	for at := 0; at < len(text); {
		first, size := utf8.DecodeRune(text[at:])
		if unicode.IsSpace(first) {
			at += size
			continue
		}

		inWord := isWordCharacter(first)
		size = bytes.IndexFunc(text[at:], func(r rune) bool { return unicode.IsSpace(r) || isWordCharacter(r) != inWord })
		if size < 0 {
			size = len(text) - at
		}
		state.add(at, at+size)
		at += size
	}
	return nil
}

func matchRegexp(pattern string) (matcher, error) {
	re, err := compileOniguruma(pattern)
	if err != nil {
		return nil, fmt.Errorf("the regular expression %.200q: %w", pattern, err)
	}

	return func(state *matcherState, text []byte) error {
		state.runes, state.starts = state.runes[:0], state.starts[:0]
		for at := 0; at < len(text); {
			r, size := utf8.DecodeRune(text[at:])
			state.runes = append(state.runes, inUnicode16(r))
			state.starts = append(state.starts, at)
			at += size
		}
		state.starts = append(state.starts, len(text))

		lastEnd := -1
		err := re.FindRunesMatches(state.runes, 0, func(match regexp2.MatchView) bool {
			start, length, _ := match.GroupRange(0)
			if length > 0 || start != lastEnd { // Python skips an empty match that touches the one before.
				state.add(state.starts[start], state.starts[start+length])
			}
			lastEnd = start + length
			return true
		})
		if err != nil {
			return fmt.Errorf("the regular expression %.200q: %w", pattern, err)
		}
		return nil
	}, nil
}
