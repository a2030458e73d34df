package tokenizer

import (
	"cmp"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A normalForm is one of the four of Unicode's Annex 15. Package norm supplies only the data: its own algorithm keeps no
// alignments, inserts U+034F after 30 combining marks, and knows characters that Python's library leaves alone.
type normalForm struct {
	decomposition norm.Form
	composes      bool
}

var (
	nfd  = normalForm{norm.NFD, false}
	nfc  = normalForm{norm.NFD, true}
	nfkd = normalForm{norm.NFKD, false}
	nfkc = normalForm{norm.NFKD, true}
)

// Hangul syllables are composed by arithmetic, from a leading consonant, a vowel and perhaps a trailing consonant.
const (
	syllableBase = 0xAC00
	leadingBase  = 0x1100
	vowelBase    = 0x1161
	trailingBase = 0x11A7 // stands for none

	leadingCount  = 19
	vowelCount    = 21
	trailingCount = 28
	syllableCount = leadingCount * vowelCount * trailingCount
)

// firstMark is the lowest character that has a combining class or composes with the one before.
const firstMark = 0x300

func (f normalForm) normalise(e *encoder, s segment) segment {
	if isASCII(s.text) {
		return s
	}

	e.edits = e.edits[:0]
	for at := 0; at < len(s.text); {
		r, size := utf8.DecodeRune(s.text[at:])
		first := len(e.edits)
		e.edits = f.decompose(e.edits, r, s.text[at:at+size])
		e.edits[first].consumes = 1
		at += size
	}

	orderMarks(e.edits)
	if f.composes {
		e.edits = compose(e.edits)
	}
	return e.applyEdits(s)
}

func (f normalForm) decompose(edits []edit, r rune, encoded []byte) []edit {
	if r <= unicode.MaxASCII {
		return append(edits, edit{r: r})
	}
	if n := r - syllableBase; n >= 0 && n < syllableCount {
		edits = append(edits, edit{r: leadingBase + n/trailingCount/vowelCount})
		edits = append(edits, edit{r: vowelBase + n/trailingCount%vowelCount})
		if n%trailingCount != 0 {
			edits = append(edits, edit{r: trailingBase + n%trailingCount})
		}
		return edits
	}

	parts := f.decomposition.Properties(encoded).Decomposition()
	if parts == nil || !unicode.Is(unicode9, r) {
		return append(edits, edit{r: r})
	}
	for _, part := range string(parts) {
		edits = append(edits, edit{r: part})
	}
	return edits
}

func combiningClass(r rune) uint8 {
	if r < firstMark {
		return 0
	}
	class := norm.NFD.PropertiesString(string(r)).CCC()
	if class == 0 || !unicode.Is(unicode9, r) {
		return 0
	}
	return class
}

// orderMarks sorts each run of combining marks by class.
func orderMarks(edits []edit) {
	for start := 0; start < len(edits); start++ {
		end := start
		for end < len(edits) && combiningClass(edits[end].r) != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(edits[start:end], func(a, b edit) int {
				return cmp.Compare(combiningClass(a.r), combiningClass(b.r))
			})
		}
		start = end
	}
}

// compose joins each character to the last starter, in place, unless one between them blocks it.
func compose(edits []edit) []edit {
	out := edits[:0]
	starter := -1
	var lastClass uint8
	for _, next := range edits {
		class := combiningClass(next.r)
		if starter >= 0 && (starter == len(out)-1 || lastClass < class) {
			if r, ok := composePair(out[starter].r, next.r); ok {
				out[starter] = edit{r, out[starter].consumes + next.consumes}
				continue
			}
		}

		if class == 0 {
			starter = len(out)
		}
		lastClass = class
		out = append(out, next)
	}
	return out
}

func composePair(a, b rune) (rune, bool) {
	if b < firstMark {
		return 0, false
	}
	leading, vowel := a-leadingBase, b-vowelBase
	if leading >= 0 && leading < leadingCount && vowel >= 0 && vowel < vowelCount {
		return syllableBase + (leading*vowelCount+vowel)*trailingCount, true
	}
	syllable, trailing := a-syllableBase, b-trailingBase
	if syllable >= 0 && syllable < syllableCount && syllable%trailingCount == 0 && trailing > 0 && trailing < trailingCount {
		return a + trailing, true
	}
	r, ok := compositions()[pairKey(a, b)]
	return r, ok
}

// compositions holds the primary composites other than Hangul, by the pair that makes each.
var compositions = sync.OnceValue(func() map[uint64]rune {
	const end = 0x12000 // Unicode 9 has no composite above this.
	pairs := map[uint64]rune{}
	for r := range rune(end) {
		parts := norm.NFD.PropertiesString(string(r)).Decomposition()
		if parts == nil || !unicode.Is(unicode9, r) || norm.NFC.String(string(r)) != string(r) {
			continue
		}
		last, size := utf8.DecodeLastRune(parts)
		first, _ := utf8.DecodeRune(norm.NFC.Bytes(parts[:len(parts)-size]))
		pairs[pairKey(first, last)] = r
	}
	return pairs
})
