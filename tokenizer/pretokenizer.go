package tokenizer

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A preTokenizer divides a segment that is not empty, and adds the parts to the encoder's words.
type preTokenizer func(*encoder, segment)

type preTokenizerConfig struct {
	metaspaceConfig
	Type             string                `json:"type"`
	Members          []*preTokenizerConfig `json:"pretokenizers"`
	UseRegex         *bool                 `json:"use_regex"`
	Pattern          patternConfig         `json:"pattern"`
	Behaviour        *string               `json:"behavior"`
	Invert           bool                  `json:"invert"`
	Delimiter        string                `json:"delimiter"`
	IndividualDigits bool                  `json:"individual_digits"`
	Length           *int                  `json:"length"`
}

func (c *preTokenizerConfig) build() ([]preTokenizer, error) {
	if c == nil {
		return nil, nil
	}

	var step preTokenizer
	var err error
	switch c.Type {
	case "Sequence":
		return buildSequence(c.Members, (*preTokenizerConfig).build)
	case "BertPreTokenizer":
		return []preTokenizer{splitAtSpaces, splitter{find: matchEach(isPunctuation)}.split}, nil
	case "ByteLevel":
		return c.byteLevel(), nil
	case "Whitespace":
		step = splitter{find: matchWordsAndSymbols, behaviour: removed, invert: true}.split
	case "WhitespaceSplit":
		step = splitAtSpaces
	case "UnicodeScripts":
		step = splitScripts
	case "Digits":
		step = c.digits()
	case "Metaspace":
		step, err = c.metaspace()
	case "Punctuation":
		step, err = c.splitter(matchEach(isPunctuation))
	case "Split":
		step, err = c.splitAtPattern()
	case "CharDelimiterSplit":
		_, err = oneCharacter("delimiter", c.Delimiter)
		step = splitter{find: matchString(c.Delimiter), behaviour: removed}.split
	case "FixedLength":
		step, err = fixedLength(valueOr(c.Length, 5))
	default:
		return nil, unknownType(c.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Type, err)
	}
	return []preTokenizer{step}, nil
}

func (e *encoder) addWord(s segment) {
	if len(s.text) > 0 {
		e.words = append(e.words, s)
	}
}

// A behaviour says what becomes of the delimiters at which a text is split.
type behaviour uint8

const (
	isolated behaviour = iota
	removed
	mergedWithPrevious
	mergedWithNext
	contiguous
)

var behaviours = map[string]behaviour{
	"Isolated":           isolated,
	"Removed":            removed,
	"MergedWithPrevious": mergedWithPrevious,
	"MergedWithNext":     mergedWithNext,
	"Contiguous":         contiguous,
}

// joins reports whether two adjacent parts are one word, given whether each is a delimiter.
func (b behaviour) joins(previous, next bool) bool {
	switch b {
	case mergedWithPrevious:
		return !previous && next
	case mergedWithNext:
		return previous && !next
	case contiguous:
		return previous == next
	}
	return false
}

type splitter struct {
	find      matcher
	behaviour behaviour
	invert    bool // the delimiters are the text between the matches
}

var splitAtSpaces = splitter{find: matchEach(unicode.IsSpace), behaviour: removed}.split

func (sp splitter) split(e *encoder, s segment) {
	var start, end int // of the word so far
	var wasDelimiter bool
	endWord := func() {
		if sp.behaviour != removed || !wasDelimiter {
			e.addWord(s.slice(start, end))
		}
		start = end
	}
	addPart := func(partEnd int, isDelimiter bool) {
		if !sp.behaviour.joins(wasDelimiter, isDelimiter) {
			endWord()
		}
		end, wasDelimiter = partEnd, isDelimiter
	}

	matches := e.match(sp.find, s)
	e.words = slices.Grow(e.words, len(matches))
	for _, match := range matches {
		if end < match.Start {
			addPart(match.Start, sp.invert)
		}
		addPart(match.End, !sp.invert)
	}
	if end < len(s.text) {
		addPart(len(s.text), sp.invert)
	}
	endWord()
}

func (c *preTokenizerConfig) splitter(find matcher) (preTokenizer, error) {
	name := valueOr(c.Behaviour, "Isolated")
	b, ok := behaviours[name]
	if !ok {
		return nil, fmt.Errorf("the behaviour %q is not supported", name)
	}
	return splitter{find, b, c.Invert}.split, nil
}

func (c *preTokenizerConfig) splitAtPattern() (preTokenizer, error) {
	find, err := c.Pattern.build()
	if err != nil {
		return nil, err
	}
	return c.splitter(find)
}

func (c *preTokenizerConfig) digits() preTokenizer {
	digits := splitter{find: matchEach(isNumeric), behaviour: contiguous}
	if c.IndividualDigits {
		digits.behaviour = isolated
	}
	return digits.split
}

func (c *preTokenizerConfig) byteLevel() []preTokenizer {
	var steps []preTokenizer
	if valueOr(c.AddPrefixSpace, true) {
		steps = append(steps, addPrefixSpace)
	}
	if valueOr(c.UseRegex, true) {
		steps = append(steps, splitter{find: scanners[gpt2Pattern].match}.split)
	}
	return append(steps, func(e *encoder, s segment) { e.addWord(toAlphabet(e, s)) })
}

func addPrefixSpace(e *encoder, s segment) {
	if s.text[0] != ' ' {
		s = e.prepend(" ", s)
	}
	e.addWord(s)
}

// metaspaceConfig has the fields that the pre-tokeniser and the decoder share.
type metaspaceConfig struct {
	Replacement    string  `json:"replacement"`
	AddPrefixSpace *bool   `json:"add_prefix_space"` // older than PrependScheme
	PrependScheme  *string `json:"prepend_scheme"`
	Split          *bool   `json:"split"`
}

// scheme checks the fields, and returns which segments begin with a space: "always", "first" or "never".
func (c *metaspaceConfig) scheme() (string, error) {
	if _, err := oneCharacter("replacement", c.Replacement); err != nil {
		return "", err
	}
	scheme := valueOr(c.PrependScheme, "always")
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return "", fmt.Errorf("the prepend_scheme %q is not supported", scheme)
	}
	if !valueOr(c.AddPrefixSpace, true) {
		return "never", nil
	}
	return scheme, nil
}

func (c *metaspaceConfig) metaspace() (preTokenizer, error) {
	scheme, err := c.scheme()
	if err != nil {
		return nil, err
	}
	replacement, prefix := c.Replacement, []byte(c.Replacement)
	replaceSpaces := replacing(matchString(" "), replacement)
	divide := (*encoder).addWord
	if valueOr(c.Split, true) {
		divide = splitter{find: matchString(replacement), behaviour: mergedWithNext}.split
	}

	return func(e *encoder, s segment) {
		wanted := scheme == "always" || (scheme == "first" && s.alignments[0].start == 0)
		s = replaceSpaces(e, s)
		if wanted && !bytes.HasPrefix(s.text, prefix) {
			s = e.prepend(replacement, s)
		}
		divide(e, s)
	}, nil
}

func fixedLength(characters int) (preTokenizer, error) {
	if characters < 1 {
		return nil, fmt.Errorf("length is %d, expected at least 1", characters)
	}
	return func(e *encoder, s segment) {
		for start, end := 0, 0; start < len(s.text); start = end {
			for n := 0; n < characters && end < len(s.text); n++ {
				_, size := utf8.DecodeRune(s.text[end:])
				end += size
			}
			e.addWord(s.slice(start, end))
		}
	}, nil
}

// splitScripts starts a word wherever the script changes. Characters of no script join the word before them, and are lost
// if there is none.
func splitScripts(e *encoder, s segment) {
	var current *unicode.RangeTable
	start := 0
	for at, r := range string(s.text) {
		script := scriptOf(r, current)
		if script == nil || script == current {
			continue
		}
		if current != nil {
			e.addWord(s.slice(start, at))
		}
		start, current = at, script
	}
	if current != nil {
		e.addWord(s.slice(start, len(s.text)))
	}
}
