package tokenizer

import (
	"slices"
	"sort"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// Python's library takes its character data from several sources, each with its own version of Unicode:
//
//	 8  BERT's control characters, accents and punctuation
//	 9  the normal forms, StripAccents and UnicodeScripts
//	16  regular expressions and word characters
//	17  lower case, Digits and grapheme clusters
//
// Go 1.26 has Unicode 15. This file limits or extends that to match, and bench/tokenising.py compares every character.
var (
	unicode8 = rangetable.Assigned("8.0.0")
	unicode9 = rangetable.Assigned("9.0.0")
)

// bertIdeographs are the CJK blocks around which BERT puts spaces. Python's library starts extension E 256 late.
var bertIdeographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4DBF, Stride: 1},
		{Lo: 0x4E00, Hi: 0x9FFF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFAFF, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1},
		{Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1},
		{Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(unicode8, r)
}

// The characters that the next three functions name have changed their category since.

func isNonspacingMark(r rune) bool {
	switch r {
	case 0x1734, 0x1171E:
		return true
	case 0x1885, 0x1886, 0xA9BD, 0x111C9:
		return false
	}
	return unicode.Is(unicode.Mn, r) && unicode.Is(unicode8, r)
}

func isCombiningMark(r rune) bool {
	switch r {
	case 0x1CF2, 0x1CF3:
		return true
	case 0x111C9:
		return false
	}
	return unicode.IsMark(r) && unicode.Is(unicode9, r)
}

// isPunctuation includes ASCII's symbols, such as $ and +.
func isPunctuation(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return r == 0x166D || r == 0x111C9 || (unicode.IsPunct(r) && unicode.Is(unicode8, r))
}

// wordClasses are what \w has besides letters, by Annex C of Unicode's Technical Standard 18.
var wordClasses = []*unicode.RangeTable{
	unicode.Nd, unicode.Pc, unicode.M, unicode.Nl, unicode.Other_Alphabetic, unicode.Join_Control,
}

func isWordCharacter(r rune) bool {
	r = inUnicode16(r)
	return unicode.IsLetter(r) || unicode.In(r, wordClasses...)
}

func isNumeric(r rune) bool {
	inUnicode17 := (r >= 0x11DE0 && r <= 0x11DE9) || (r >= 0x16FF4 && r <= 0x16FF6)
	return inUnicode17 || unicode.IsNumber(inUnicode16(r))
}

// scriptOf tries the likely script first. It counts kana as Han, and returns nil for a space or an unassigned character.
func scriptOf(r rune, likely *unicode.RangeTable) *unicode.RangeTable {
	switch {
	case r == ' ' || !unicode.Is(unicode9, r):
		return nil
	case r == 'ー' || unicode.In(r, unicode.Hiragana, unicode.Katakana):
		return unicode.Han
	case r == 0x0589 || r == 0x061C: // These, and the next two, have changed their script since.
		return unicode.Common
	case r == 0x0953 || r == 0x0954:
		return unicode.Devanagari
	case likely != nil && unicode.Is(likely, r):
		return likely
	}

	for _, script := range unicode.Scripts {
		if unicode.Is(script, r) {
			return script
		}
	}
	return nil
}

// A runeRange gives a value to the characters from first to last.
type runeRange struct{ first, last, value rune }

// findRange searches ranges that are in order.
func findRange(ranges []runeRange, r rune) (runeRange, bool) {
	if r < ranges[0].first {
		return runeRange{}, false
	}
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].first > r }) - 1
	return ranges[i], r <= ranges[i].last
}

func toLower(r rune) rune {
	if capitals, ok := findRange(newCapitals, r); ok {
		return capitals.value + r - capitals.first
	}
	return unicode.ToLower(r)
}

// newCapitals gained a lower case in Unicode 16 or 17. The value is the lower case of the first.
var newCapitals = []runeRange{
	{0x1C89, 0x1C89, 0x1C8A}, {0xA7CB, 0xA7CB, 0x0264}, {0xA7CC, 0xA7CC, 0xA7CD}, {0xA7CE, 0xA7CE, 0xA7CF},
	{0xA7D2, 0xA7D2, 0xA7D3}, {0xA7D4, 0xA7D4, 0xA7D5}, {0xA7DA, 0xA7DA, 0xA7DB}, {0xA7DC, 0xA7DC, 0x019B},
	{0x10D50, 0x10D65, 0x10D70}, {0x16EA0, 0x16EB8, 0x16EBB},
}

// inUnicode16 returns a character to which Go's tables give the general category that r has in Unicode 16.
func inUnicode16(r rune) rune {
	if added, ok := findRange(newCharacters, r); ok {
		return added.value
	}
	return r
}

// newCharacters got their category in Unicode 15.1 or 16. The value is the nearest older character of that category, so
// that a pattern's ranges most likely have both or neither.
var newCharacters = []runeRange{
	{0x0897, 0x0897, 0x0898}, {0x1B4E, 0x1B4F, 0x1B5A}, {0x1B7F, 0x1B7F, 0x1B7E}, {0x1C89, 0x1C89, 0x1C90},
	{0x1C8A, 0x1C8A, 0x1C88}, {0x2427, 0x2429, 0x2426}, {0x2FFC, 0x2FFF, 0x2FFB}, {0x31E4, 0x31E5, 0x31E3},
	{0x31EF, 0x31EF, 0x31E3}, {0xA7CB, 0xA7CC, 0xA7C9}, {0xA7CD, 0xA7CD, 0xA7CA}, {0xA7DA, 0xA7DA, 0xA7D8},
	{0xA7DB, 0xA7DB, 0xA7D9}, {0xA7DC, 0xA7DC, 0xA7D8}, {0x105C0, 0x105F3, 0x10600}, {0x10D40, 0x10D49, 0x10D39},
	{0x10D4A, 0x10D4D, 0x10D23}, {0x10D4E, 0x10D4E, 0x107BA}, {0x10D4F, 0x10D4F, 0x10D23}, {0x10D50, 0x10D65, 0x10CB2},
	{0x10D69, 0x10D6D, 0x10D27}, {0x10D6E, 0x10D6E, 0x10EAD}, {0x10D6F, 0x10D6F, 0x107BA}, {0x10D70, 0x10D85, 0x10CF2},
	{0x10D8E, 0x10D8F, 0xFFEC}, {0x10EC2, 0x10EC4, 0x10EB1}, {0x10EFC, 0x10EFC, 0x10EFD}, {0x11380, 0x11389, 0x11361},
	{0x1138B, 0x1138B, 0x11361}, {0x1138E, 0x1138E, 0x11361}, {0x11390, 0x113B5, 0x11361}, {0x113B7, 0x113B7, 0x11400},
	{0x113B8, 0x113BA, 0x11363}, {0x113BB, 0x113C0, 0x11374}, {0x113C2, 0x113C2, 0x11363}, {0x113C5, 0x113C5, 0x11363},
	{0x113C7, 0x113CA, 0x11363}, {0x113CC, 0x113CD, 0x11435}, {0x113CE, 0x113CE, 0x11374}, {0x113CF, 0x113CF, 0x11435},
	{0x113D0, 0x113D0, 0x11374}, {0x113D1, 0x113D1, 0x11400}, {0x113D2, 0x113D2, 0x11374}, {0x113D3, 0x113D3, 0x11400},
	{0x113D4, 0x113D5, 0x1144B}, {0x113D7, 0x113D8, 0x1144B}, {0x113E1, 0x113E2, 0x11438}, {0x116D0, 0x116E3, 0x116C9},
	{0x1171E, 0x1171E, 0x11720}, {0x11BC0, 0x11BE0, 0x11C00}, {0x11BE1, 0x11BE1, 0x11C41}, {0x11BF0, 0x11BF9, 0x11C50},
	{0x11F5A, 0x11F5A, 0x11F42}, {0x13460, 0x143FA, 0x13446}, {0x16100, 0x1611D, 0x16800}, {0x1611E, 0x16129, 0x16AF0},
	{0x1612A, 0x1612C, 0x16F51}, {0x1612D, 0x1612F, 0x16AF0}, {0x16130, 0x16139, 0x16A60}, {0x16D40, 0x16D42, 0x16B43},
	{0x16D43, 0x16D6A, 0x16B8F}, {0x16D6B, 0x16D6C, 0x16B43}, {0x16D6D, 0x16D6F, 0x16E97}, {0x16D70, 0x16D79, 0x16B59},
	{0x18CFF, 0x18CFF, 0x18D00}, {0x1CC00, 0x1CCEF, 0x1CF50}, {0x1CCF0, 0x1CCF9, 0x1D7CE}, {0x1CD00, 0x1CEB3, 0x1CF50},
	{0x1E5D0, 0x1E5ED, 0x1E4EA}, {0x1E5EE, 0x1E5EF, 0x1E4EF}, {0x1E5F0, 0x1E5F0, 0x1E4EA}, {0x1E5F1, 0x1E5FA, 0x1E4F9},
	{0x1E5FF, 0x1E5FF, 0x1E95E}, {0x1F8B2, 0x1F8BB, 0x1F8B1}, {0x1F8C0, 0x1F8C1, 0x1F8B1}, {0x1FA89, 0x1FA89, 0x1FA88},
	{0x1FA8F, 0x1FA8F, 0x1FA90}, {0x1FABE, 0x1FABE, 0x1FABD}, {0x1FAC6, 0x1FAC6, 0x1FAC5}, {0x1FADC, 0x1FADC, 0x1FADB},
	{0x1FADF, 0x1FADF, 0x1FAE0}, {0x1FAE9, 0x1FAE9, 0x1FAE8}, {0x1FBCB, 0x1FBEF, 0x1FBCA}, {0x2EBF0, 0x2EE5D, 0x2EBE0},
}

// forClustering returns a text of the same length in which package uniseg finds the grapheme clusters of Unicode 17.
func forClustering(text []byte) []byte {
	copied := false
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if changed, ok := findRange(newClusterBreaks, r); ok {
			if !copied {
				text, copied = slices.Clone(text), true
			}
			utf8.EncodeRune(text[at:], changed.value)
		}
		at += size
	}
	return text
}

// newClusterBreaks join a cluster differently than in Unicode 15; nearly all are new marks. The value is an older
// character with the same behaviour and as many bytes.
var newClusterBreaks = []runeRange{
	{0x0897, 0x0897, 0x20D0}, {0x1ACF, 0x1ADD, 0x20D0}, {0x1AE0, 0x1AEB, 0x20D0}, {0x10D69, 0x10D6D, 0x101FD},
	{0x10EFA, 0x10EFC, 0x101FD}, {0x113B8, 0x113C0, 0x101FD}, {0x113C2, 0x113C2, 0x101FD}, {0x113C5, 0x113C5, 0x101FD},
	{0x113C7, 0x113CA, 0x101FD}, {0x113CC, 0x113D0, 0x101FD}, {0x113D1, 0x113D1, 0x111C2}, {0x113D2, 0x113D2, 0x101FD},
	{0x113E1, 0x113E2, 0x101FD}, {0x11A3A, 0x11A3A, 0x10000}, {0x11B60, 0x11B67, 0x101FD}, {0x11F5A, 0x11F5A, 0x101FD},
	{0x1611E, 0x1612F, 0x101FD}, {0x1E5EE, 0x1E5EF, 0x101FD}, {0x1E6E3, 0x1E6E3, 0x101FD}, {0x1E6E6, 0x1E6E6, 0x101FD},
	{0x1E6EE, 0x1E6EF, 0x101FD}, {0x1E6F5, 0x1E6F5, 0x101FD},
}
