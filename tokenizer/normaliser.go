package tokenizer

import (
	"bytes"
	"fmt"
	"unicode"
)

// A normaliser rewrites a segment that is not empty.
type normaliser func(*encoder, segment) segment

type normaliserConfig struct {
	Type         string              `json:"type"`
	Members      []*normaliserConfig `json:"normalizers"`
	CleanText    *bool               `json:"clean_text"`
	SpaceChinese *bool               `json:"handle_chinese_chars"`
	StripAccents *bool               `json:"strip_accents"`
	Lowercase    *bool               `json:"lowercase"`
	StripLeft    bool                `json:"strip_left"`
	StripRight   bool                `json:"strip_right"`
	Prepend      string              `json:"prepend"`
	Pattern      patternConfig       `json:"pattern"`
	Content      string              `json:"content"`
	CharacterMap string              `json:"precompiled_charsmap"`
}

// plainNormalisers are those without settings.
var plainNormalisers = map[string]normaliser{
	"NFC":          nfc.normalise,
	"NFD":          nfd.normalise,
	"NFKC":         nfkc.normalise,
	"NFKD":         nfkd.normalise,
	"Lowercase":    lowercase,
	"StripAccents": dropping(isCombiningMark),
	"Nmt":          mapping(cleanNMT),
	"ByteLevel":    toAlphabet,
}

func (c *normaliserConfig) build() ([]normaliser, error) {
	if c == nil {
		return nil, nil
	}
	if plain, ok := plainNormalisers[c.Type]; ok {
		return []normaliser{plain}, nil
	}

	switch c.Type {
	case "Sequence":
		return buildSequence(c.Members, (*normaliserConfig).build)
	case "BertNormalizer":
		return c.bert(), nil
	case "Strip":
		return []normaliser{stripping(c.StripLeft, c.StripRight)}, nil
	case "Prepend":
		return []normaliser{prepending(c.Prepend)}, nil
	case "Replace":
		find, err := c.Pattern.build()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Type, err)
		}
		return []normaliser{replacing(find, c.Content)}, nil
	case "Precompiled":
		p, err := newPrecompiled(c.CharacterMap)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Type, err)
		}
		return []normaliser{p.normalise}, nil
	}
	return nil, unknownType(c.Type)
}

func (c *normaliserConfig) bert() []normaliser {
	var steps []normaliser
	lower := valueOr(c.Lowercase, true)
	if valueOr(c.CleanText, true) {
		steps = append(steps, mapping(cleanBERT))
	}
	if valueOr(c.SpaceChinese, true) {
		steps = append(steps, spaceIdeographs)
	}
	if valueOr(c.StripAccents, lower) {
		steps = append(steps, nfd.normalise, dropping(isNonspacingMark))
	}
	if lower {
		steps = append(steps, lowercase)
	}
	return steps
}

// dropped is what a mapping returns for a character that it removes.
const dropped = -1

func mapping(change func(rune) rune) normaliser {
	return func(e *encoder, s segment) segment {
		for r, from := range s.characters {
			if r = change(r); r != dropped {
				e.writeRune(r, from)
			}
		}
		return e.finish()
	}
}

// dropping removes a class of characters that has none of ASCII.
func dropping(inClass func(rune) bool) normaliser {
	return func(e *encoder, s segment) segment {
		if isASCII(s.text) {
			return s
		}
		for r, from := range s.characters {
			if r <= unicode.MaxASCII || !inClass(r) {
				e.writeRune(r, from)
			}
		}
		return e.finish()
	}
}

func cleanBERT(r rune) rune {
	switch {
	case r >= ' ' && r <= '~':
		return r
	case r == '\t' || r == '\n' || r == '\r':
		return ' '
	case r == unicode.ReplacementChar || isControl(r):
		return dropped
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

func cleanNMT(r rune) rune {
	switch r {
	case '\t', '\n', '\f', '\r', 0x1680, 0x200B, 0x200C, 0x200D, 0x200E, 0x200F, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD:
		return ' '
	case 0x7F, 0x8F, 0x9F:
		return dropped
	}
	if r > 0 && r < ' ' {
		return dropped
	}
	return r
}

func spaceIdeographs(e *encoder, s segment) segment {
	if isASCII(s.text) {
		return s
	}
	for r, from := range s.characters {
		if !unicode.Is(bertIdeographs, r) {
			e.writeRune(r, from)
			continue
		}
		e.writeRune(' ', from)
		e.writeRune(r, from)
		e.writeRune(' ', from)
	}
	return e.finish()
}

// lowercase maps each character by itself, so a final sigma gets no special form.
func lowercase(e *encoder, s segment) segment {
	for r, from := range s.characters {
		if r == 'İ' { // the only character whose lower case is two
			e.writeString("i\u0307", from)
		} else {
			e.writeRune(toLower(r), from)
		}
	}
	return e.finish()
}

func stripping(left, right bool) normaliser {
	return func(_ *encoder, s segment) segment {
		if left {
			s = s.slice(len(s.text)-len(bytes.TrimLeftFunc(s.text, unicode.IsSpace)), len(s.text))
		}
		if right {
			s = s.slice(0, len(bytes.TrimRightFunc(s.text, unicode.IsSpace)))
		}
		return s
	}
}

func prepending(prefix string) normaliser {
	return func(e *encoder, s segment) segment { return e.prepend(prefix, s) }
}

func replacing(find matcher, content string) normaliser {
	return func(e *encoder, s segment) segment { return e.replace(s, e.match(find, s), content) }
}
